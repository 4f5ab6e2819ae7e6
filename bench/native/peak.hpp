// What the CPU can do at best, on all threads, measured now.
#pragma once

#include "anne/context.hpp"

namespace anne::bench {

// Multiply-adds a second, in registers.
double int8_peak(const CpuContext& context);
double float_peak(const CpuContext& context);
// Bytes a second, from a buffer of this size.
double read_peak(const CpuContext& context, int64_t bytes);

}  // namespace anne::bench
