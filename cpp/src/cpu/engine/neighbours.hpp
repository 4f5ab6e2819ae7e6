#pragma once

#include <vector>

#include "cpu/rows.hpp"

namespace anne::cpu {

// A value that at least `rank` of the values exceed, close under the rank-th largest; or kNoFloor.
float value_below_rank(const Kernels& kernels, const float* values, int64_t count, int64_t rank);

// One query's candidates, each with an interval that holds its similarity. A similarity is worked
// out only when a decision hangs on it, and always by the same routine, so no answer depends on
// how tight the intervals were.
class Neighbours {
 public:
  Neighbours(const Rows& features, const Rows& queries, const Kernels& kernels);

  // Starts over for a query, with room for `count` candidates that the caller then sets.
  void reset(int64_t query_row, int64_t count);
  void set(int64_t i, int32_t row, float lower, float upper) {
    rows_[i] = row;
    lower_[i] = lower;
    upper_[i] = upper;
  }

  int64_t size() const { return size_; }
  int32_t row(int64_t i) const { return rows_[i]; }
  // Valid after sort_best.
  float similarity(int64_t i) const { return lower_[i]; }

  int64_t surely_above(float cut) const { return kernels_.count_above(lower_.data(), size_, cut); }
  int64_t possibly_above(float cut) const {
    return kernels_.count_above(upper_.data(), size_, cut);
  }
  // Whether at least `count` similarities exceed the cut.
  bool has_above(int64_t count, float cut);
  void keep_above(float cut);
  // Keeps the k most similar, the lower row first among equals, in no particular order.
  void keep_best(int64_t k);
  // The same, best first and with their similarities.
  void sort_best(int64_t k);

 private:
  // Makes exact every interval that reaches above `low` and down to `high`.
  void rescore_between(float low, float high);
  void drop_surely_below(float cut);
  // An integer that is lower for the better of two candidates, by their lower bounds.
  uint64_t order_key(int64_t i) const;
  void fill_order_keys();

  const Rows &features_, &queries_;
  const Kernels& kernels_;
  Buffer<double> query_;
  double query_inverse_length_ = 0;
  int64_t size_ = 0;
  std::vector<int32_t> rows_, doubtful_;
  std::vector<float> lower_, upper_;
  std::vector<uint64_t> keys_;
};

}  // namespace anne::cpu
