#pragma once

#include <cstdint>

namespace anne {

// Rows are indexed by 32 bits inside the kernels, with room for padding.
inline constexpr int64_t kMaxRows = int64_t{1} << 30;
// Keeps a sum of int8 products within 32 bits.
inline constexpr int64_t kMaxColumns = 65536;

enum class DType : int32_t { kFloat16, kBFloat16, kFloat32, kFloat64 };

// A borrowed, read-only matrix. Strides count elements, and may be zero or negative.
struct Matrix {
  const void* data = nullptr;
  DType dtype = DType::kFloat32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// Dense class numbers, one per row, each in [0, classes).
struct Labels {
  const int32_t* of_row = nullptr;
  int32_t classes = 0;
};

}  // namespace anne
