#pragma once

#include "anne/context.hpp"
#include "anne/matrix.hpp"

namespace anne {

// With no two groups: infinity, the mean of all values, NaN.
struct OtsuResult {
  double threshold;
  double low_mean;
  double high_mean;
};

// The lowest of 0, 0.001, ..., 1 that maximises the variance between the values below it and the
// rest. `values` has one column. Throws std::invalid_argument for a value outside [0, 1].
void otsu(const CpuContext& context, const Matrix& values, OtsuResult* result);
void otsu(const CudaContext& context, const Matrix& values, OtsuResult* result);

}  // namespace anne
