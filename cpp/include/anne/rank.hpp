// These run inside a training step, so they never check values or wait for a device: NaN ranks
// last.
#pragma once

#include "anne/context.hpp"
#include "anne/matrix.hpp"

namespace anne {

// Writes each row's r largest channels, ascending. Among equal values the lower channel goes first.
void rank_signature(const CpuContext& context, const Matrix& features, int32_t r, int64_t* out);
void rank_signature(const CudaContext& context, const Matrix& features, int32_t r, int64_t* out);

// Writes rows × rows flags: whether the two rows have the same signature.
void rank_match(const CpuContext& context, const Matrix& features, int32_t r, bool* out);
void rank_match(const CudaContext& context, const Matrix& features, int32_t r, bool* out);

}  // namespace anne
