#pragma once

#include "anne/context.hpp"
#include "anne/matrix.hpp"

namespace anne {

// Writes a.rows × b.rows similarities, row-major. A zero vector has similarity 0 to everything.
void cosine_similarity(const CpuContext& context, const Matrix& a, const Matrix& b, float* out);
void cosine_similarity(const CudaContext& context, const Matrix& a, const Matrix& b, float* out);

}  // namespace anne
