// Reads a matrix of any float type and strides.
#pragma once

#include <cmath>
#include <cstring>

#include "anne/matrix.hpp"
#include "common/portable.hpp"

namespace anne {

struct Float16 {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

ANNE_SHARED float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

ANNE_SHARED double widen(double value) { return value; }

ANNE_SHARED float widen(float value) { return value; }

ANNE_SHARED float widen(BFloat16 value) { return float_from_bits(uint32_t{value.bits} << 16); }

ANNE_SHARED float widen(Float16 value) {
  const uint32_t rest = value.bits & 0x7FFFu;
  const uint32_t exponent_shift = rest >= 0x7C00u ? 0x70000000u : 0x38000000u;
  const float magnitude = rest < 0x400u ? static_cast<float>(rest) * 0x1p-24f
                                        : float_from_bits((rest << 13) + exponent_shift);
  return value.bits & 0x8000u ? -magnitude : magnitude;
}

// A power of two that brings a row's largest magnitude near 1. It changes no direction, and keeps
// any float64 row from overflowing or vanishing.
ANNE_SHARED double taming_scale(double largest) {
  return ldexp(1.0, -ilogb(fmin(fmax(largest, 0x1p-1000), 0x1p1000)));
}

// Calls visit(data) with the matrix's data as a pointer to its element type.
template <class Visit>
ANNE_GENERIC auto with_elements(const Matrix& matrix, Visit visit) {
  switch (matrix.dtype) {
    case DType::kFloat16:
      return visit(static_cast<const Float16*>(matrix.data));
    case DType::kBFloat16:
      return visit(static_cast<const BFloat16*>(matrix.data));
    case DType::kFloat32:
      return visit(static_cast<const float*>(matrix.data));
    default:
      return visit(static_cast<const double*>(matrix.data));
  }
}

static ANNE_GENERIC double element(const Matrix& matrix, int64_t row, int64_t column) {
  const int64_t at = row * matrix.row_stride + column * matrix.column_stride;
  return with_elements(matrix, [at](const auto* data) { return double{widen(data[at])}; });
}

}  // namespace anne
