#include "common/errors.hpp"
#include "cuda/rows.cuh"

namespace anne::cuda {
namespace {

__global__ void measure_rows(Matrix matrix, RowScale* scales, uint32_t* first_bad_row) {
  const int64_t row = warp_in_grid();
  if (row >= matrix.rows) return;
  double taming = 1;
  if (matrix.dtype == DType::kFloat64) {
    double largest = 0;
    for (int64_t c = lane(); c < matrix.columns; c += kWarp) {
      largest = fmax(largest, fabs(element(matrix, row, c)));
    }
    taming = taming_scale(warp_max(largest));
  }
  double square = 0;
  for (int64_t c = lane(); c < matrix.columns; c += kWarp) {
    const double value = element(matrix, row, c) * taming;
    square += value * value;
  }
  square = warp_sum(square);
  if (lane() != 0) return;
  scales[row] = {taming, square > 0 ? 1 / sqrt(square) : 0};
  if (!(square < INFINITY)) atomicMin(first_bad_row, static_cast<uint32_t>(row));
}

}  // namespace

Rows::Rows(const Stream& stream, const Matrix& matrix, const char* name)
    : matrix_(matrix), scales_(stream.scratch<RowScale>(matrix.rows)) {
  const FirstBadRow bad(stream);
  stream.launch(measure_rows, warp_each(matrix.rows), matrix, scales_.get(), bad.get());
  if (const int32_t row = bad.read(); row >= 0) throw_not_finite(name, row);
}

}  // namespace anne::cuda
