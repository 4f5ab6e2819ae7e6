// Every entry of the dense matrix is an answer, so there is nothing to screen: it is computed in
// float32, which a tensor core's unspecified rounding could not be shown to match.
#include "anne/cosine_similarity.hpp"
#include "cuda/rows.cuh"

namespace anne {
namespace cuda {
namespace {

// 16×16 threads take 4×4 entries each.
constexpr int kSide = 64, kThreadsAcross = 16, kOwned = kSide / kThreadsAcross;
constexpr int kDenseThreads = kThreadsAcross * kThreadsAcross;
constexpr int kDepth = 32;

// The extra column keeps a warp that writes one row out of a single bank.
using Stage = float[kDepth][kSide + 1];

// A warp per row.
__global__ void normalise(RowsView rows, float* out) {
  const int64_t row = warp_in_grid(), d = rows.matrix.columns;
  if (row >= rows.matrix.rows) return;
  for (int64_t c = lane(); c < d; c += kWarp)
    out[row * d + c] = static_cast<float>(rows.unit(row, c));
}

struct UnitRows {
  const float* values;
  int64_t count;
};

__device__ void load_stage(UnitRows rows, int64_t d, int64_t top, int64_t start, Stage& stage) {
  const int64_t c = start + lane();
  for (int i = warp_in_block(); i < kSide; i += kDenseThreads / kWarp) {
    stage[lane()][i] = top + i < rows.count && c < d ? rows.values[(top + i) * d + c] : 0;
  }
}

__global__ void __launch_bounds__(kDenseThreads)
    multiply_dense(UnitRows a, UnitRows b, int64_t d, float* out) {
  __shared__ Stage a_stage, b_stage;
  const int64_t across = divide_up(b.count, kSide);
  const int64_t top = blockIdx.x / across * kSide, left = blockIdx.x % across * kSide;
  const int y = static_cast<int>(threadIdx.x / kThreadsAcross), x = threadIdx.x % kThreadsAcross;

  // Each stage's sum starts from what the total lost in rounding (Kahan), so the error does not
  // grow with d.
  float totals[kOwned][kOwned] = {}, sums[kOwned][kOwned] = {};
  for (int64_t start = 0; start < d; start += kDepth) {
    load_stage(a, d, top, start, a_stage);
    load_stage(b, d, left, start, b_stage);
    __syncthreads();
#pragma unroll 4
    for (int c = 0; c < kDepth; ++c) {
      for (int i = 0; i < kOwned; ++i) {
        for (int j = 0; j < kOwned; ++j) {
          sums[i][j] += a_stage[c][y + i * kThreadsAcross] * b_stage[c][x + j * kThreadsAcross];
        }
      }
    }
    __syncthreads();
    for (int i = 0; i < kOwned; ++i) {
      for (int j = 0; j < kOwned; ++j) {
        const float total = totals[i][j] + sums[i][j];
        sums[i][j] -= total - totals[i][j];
        totals[i][j] = total;
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
#pragma unroll
    for (int j = 0; j < kOwned; ++j) {
      const int64_t row = top + y + i * kThreadsAcross, column = left + x + j * kThreadsAcross;
      if (row >= a.count || column >= b.count) continue;
      out[row * b.count + column] = fminf(fmaxf(totals[i][j], -1), 1);
    }
  }
}

Scratch<float> unit_copy(const Stream& stream, const Matrix& matrix, const char* name) {
  const Rows rows(stream, matrix, name);
  Scratch<float> copy = stream.scratch<float>(rows.count() * rows.d());
  stream.launch(normalise, warp_each(rows.count()), rows.view(), copy.get());
  return copy;
}

}  // namespace
}  // namespace cuda

void cosine_similarity(const CudaContext& context, const Matrix& a, const Matrix& b, float* out) {
  using namespace cuda;
  const Stream stream(context);
  const Scratch<float> unit_a = unit_copy(stream, a, "a"), unit_b = unit_copy(stream, b, "b");
  stream.launch(multiply_dense,
                {divide_up(a.rows, kSide) * divide_up(b.rows, kSide), kDenseThreads},
                UnitRows{unit_a.get(), a.rows}, UnitRows{unit_b.get(), b.rows}, a.columns, out);
}

}  // namespace anne
