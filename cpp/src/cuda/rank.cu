#include "anne/rank.hpp"
#include "common/element.hpp"
#include "common/rank_order.hpp"
#include "cuda/stream.cuh"

namespace anne {
namespace cuda {
namespace {

// A warp per row. It walks down to the r-th channel, then lists those that are not behind it.
__global__ void write_signatures(Matrix features, int32_t r, int64_t* out) {
  const int64_t row = warp_in_grid();
  if (row >= features.rows) return;
  const auto channel = [&](int32_t c) { return Channel{rank_key(element(features, row, c)), c}; };

  Channel last{INT64_MAX, -1};
  for (int32_t rank = 0; rank < r; ++rank) {
    Channel best{INT64_MIN, INT32_MAX};
    for (int32_t c = lane(); c < features.columns; c += kWarp) {
      const Channel own = channel(c);
      if (outranks(last, own) && outranks(own, best)) best = own;
    }
    last.key = warp_max(best.key);
    last.index = warp_min(best.key == last.key ? best.index : INT32_MAX);
  }

  int32_t written = 0;
  for (int32_t c = lane(); c - lane() < features.columns; c += kWarp) {
    const bool is_in = c < features.columns && !outranks(last, channel(c));
    const int32_t place = take_place(is_in, written);
    if (is_in) out[row * r + place] = c;
  }
}

// A block per row.
__global__ void match_signatures(const int64_t* signatures, int64_t rows, int32_t r, bool* out) {
  const int64_t row = blockIdx.x;
  for (int64_t other = threadIdx.x; other < rows; other += kThreads) {
    int32_t same = 0;
    while (same < r && signatures[row * r + same] == signatures[other * r + same]) ++same;
    out[row * rows + other] = same == r;
  }
}

}  // namespace
}  // namespace cuda

void rank_signature(const CudaContext& context, const Matrix& features, int32_t r, int64_t* out) {
  using namespace cuda;
  Stream(context).launch(write_signatures, warp_each(features.rows), features, r, out);
}

void rank_match(const CudaContext& context, const Matrix& features, int32_t r, bool* out) {
  using namespace cuda;
  const Stream stream(context);
  const auto signatures = stream.scratch<int64_t>(features.rows * r);
  rank_signature(context, features, r, signatures.get());
  stream.launch(match_signatures, {features.rows}, signatures.get(), features.rows, r, out);
}

}  // namespace anne
