#pragma once

#include <vector>

#include "cpu/rows.hpp"

namespace anne::cpu {

// Rough K-means centres of the unit-length rows. They only make the search faster: any centres
// give the same answers.
class Centres {
 public:
  static constexpr int kMost = 64;

  Centres(const Rows& rows, const Kernels& kernels, Workers& workers);

  int count() const { return count_; }
  const float* operator[](int centre) const { return &values_[centre * d_]; }
  float product(int a, int b) const { return products_[a * count_ + b]; }
  float squared_distance(int a, int b) const {
    return product(a, a) + product(b, b) - 2 * product(a, b);
  }

  // Writes the products of kDenseRows rows with every centre, kMost to a row.
  void multiply(const float* unit_rows, float* out) const;
  // The centre nearest to the row that has these products.
  int nearest(const float* products) const;

 private:
  void seed(const Rows& rows, const std::vector<int64_t>& sample, Workers& workers);
  void move_to_means(const std::vector<float>& unit_rows, int64_t row_count);
  void derive_tables();

  const Kernels& kernels_;
  int64_t d_;
  int count_ = 0;
  std::vector<float> values_, strips_, products_;
};

}  // namespace anne::cpu
