#pragma once

#include "common/element.hpp"
#include "cuda/stream.cuh"

namespace anne::cuda {

// A row times `taming`, then times `inverse_length`, has unit length or is zero.
struct RowScale {
  double taming;
  double inverse_length;
};

// A finite matrix as kernels see it. It is read where it lies, in float64.
struct RowsView {
  Matrix matrix;
  const RowScale* scales;

  // Calls visit(tamed), where tamed(c) is a channel of the row.
  template <class Visit>
  __device__ auto with_row(int64_t row, Visit visit) const {
    const double taming = scales[row].taming;
    const int64_t step = matrix.column_stride;
    return with_elements(matrix, [&](const auto* data) {
      data += row * matrix.row_stride;
      return visit([=](int64_t c) {
        const double value = widen(data[c * step]);
        return sizeof(*data) == sizeof(double) ? value * taming : value;
      });
    });
  }

  __device__ double unit(int64_t row, int64_t c) const {
    return with_row(row, [c](auto tamed) { return tamed(c); }) * scales[row].inverse_length;
  }

  // By a whole warp: the unit-length row times a vector, given as a function of the channel.
  template <class Vector>
  __device__ double project(int64_t row, Vector vector) const {
    const double part = with_row(row, [&](auto tamed) {
      double sum = 0;
      for (int64_t c = lane(); c < matrix.columns; c += kWarp) sum = fma(tamed(c), vector(c), sum);
      return sum;
    });
    return warp_sum(part) * scales[row].inverse_length;
  }
};

class Rows {
 public:
  // Waits for the device. `name` is the argument to blame for NaN or infinity.
  Rows(const Stream& stream, const Matrix& matrix, const char* name);

  int64_t count() const { return matrix_.rows; }
  int64_t d() const { return matrix_.columns; }
  RowsView view() const { return {matrix_, scales_.get()}; }

 private:
  Matrix matrix_;
  Scratch<RowScale> scales_;
};

}  // namespace anne::cuda
