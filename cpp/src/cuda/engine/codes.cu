#include <numeric>

#include "cuda/engine/codes.cuh"

namespace anne::cuda {
namespace {

// A warp per channel.
__global__ void average_sample(RowsView rows, float* centre) {
  constexpr int kSamples = 256;
  const int64_t c = warp_in_grid();
  if (c >= rows.matrix.columns) return;
  double sum = 0;
  for (int i = lane(); i < kSamples; i += kWarp) {
    sum += rows.unit(static_cast<int64_t>(uniform_hash(i) * rows.matrix.rows), c);
  }
  sum = warp_sum(sum);
  if (lane() == 0) centre[c] = static_cast<float>(sum / kSamples);
}

// Subnormals become zero, so nothing hangs on how a tensor core treats them.
__device__ Float16 nearest_half(float value) {
  const uint32_t bits = __float_as_uint(value), magnitude = bits & 0x7FFFFFFFu;
  if (magnitude < 0x38800000u) return {0};
  return {
      static_cast<uint16_t>((bits >> 16 & 0x8000u) | (magnitude - 0x38000000u + 0x1000u) >> 13)};
}

// A warp per position.
__global__ void encode(RowsView rows, const float* centre, int64_t spread, CodesView codes) {
  const int64_t position = warp_in_grid();
  const bool is_row = position < rows.matrix.rows;
  const int64_t row = position * spread % rows.matrix.rows;
  double offset = 0, squared_length = 0, squared_error = 0;
  for (int64_t c = lane(); c < codes.depth; c += kWarp) {
    Float16 code{0};
    if (is_row && c < rows.matrix.columns) {
      const double value = rows.unit(row, c), middle = centre[c], residual = value - middle;
      code = nearest_half(static_cast<float>(residual) * kCodeScale);
      const double error = residual - widen(code) / kCodeScale;
      offset += (value - middle / 2) * middle;
      squared_length += residual * residual;
      squared_error += error * error;
    }
    codes.halves[position * codes.depth + c] = code.bits;
  }
  offset = warp_sum(offset);
  const double error = sqrt(warp_sum(squared_error));
  const double length = sqrt(warp_sum(squared_length)) + error;
  if (lane() != 0) return;

  constexpr double kUsualError = 2e-4;
  // NVIDIA does not specify how a tensor core rounds its float32 sum. This allows every term to
  // lose two units in the last place of the largest sum possible.
  const double summing_error = static_cast<double>(codes.depth) * 0x1p-22;
  const auto weight = static_cast<float>(
      sqrt((kUsualError + summing_error) * length * length + error * error / kUsualError));
  codes.offset[position] = is_row ? static_cast<float>(offset) : -INFINITY;
  codes.weight[position] = weight;
  if (!is_row) return;
  codes.row_at[position] = static_cast<int32_t>(row);
  codes.position_of[row] = static_cast<int32_t>(position);
  // Floats that are not negative sort as their bits do.
  atomicMax(reinterpret_cast<uint32_t*>(codes.largest_weight), __float_as_uint(weight));
}

// Steps of the golden section visit the rows most evenly; coprime ones visit each once.
int64_t spread_for(int64_t rows) {
  auto step = static_cast<int64_t>(0.6180339887 * static_cast<double>(rows));
  while (std::gcd(step, rows) != 1) ++step;
  return step;
}

}  // namespace

Scratch<float> find_centre(const Stream& stream, const Rows& rows) {
  Scratch<float> centre = stream.scratch<float>(rows.d());
  stream.launch(average_sample, warp_each(rows.d()), rows.view(), centre.get());
  return centre;
}

Codes::Codes(const Stream& stream, const Rows& rows, const float* centre) {
  const int64_t size = round_up(rows.count(), kTile), depth = round_up(rows.d(), kTileDepth);
  halves_ = stream.scratch<uint16_t>(size * depth);
  offset_ = stream.scratch<float>(size);
  weight_ = stream.scratch<float>(size);
  largest_weight_ = stream.filled<float>(1);
  row_at_ = stream.scratch<int32_t>(rows.count());
  position_of_ = stream.scratch<int32_t>(rows.count());
  view_ = {depth,         static_cast<int32_t>(size / kTile),
           halves_.get(), offset_.get(),
           weight_.get(), largest_weight_.get(),
           row_at_.get(), position_of_.get()};
  stream.launch(encode, warp_each(size), rows.view(), centre, spread_for(rows.count()), view_);
}

}  // namespace anne::cuda
