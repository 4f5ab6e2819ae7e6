#include "cpu/engine/neighbours.hpp"

#include <bit>

#include "common/vote.hpp"

namespace anne::cpu {
namespace {

// Bisects for low < high such that at least `rank` values exceed low and fewer exceed high.
// Counting is vectorised and free of branches, which beats a selection algorithm several times
// over.
std::pair<float, float> bracket_rank(const Kernels& kernels, const float* values, int64_t count,
                                     int64_t rank) {
  float low = kNoFloor, high = -kNoFloor;
  int64_t above_low = count, above_high = 0;
  while (above_low - above_high > 2 + rank / 32 && high - low > 4e-6f) {
    const float middle = (low + high) / 2;
    const int64_t above = kernels.count_above(values, count, middle);
    (above >= rank ? low : high) = middle;
    (above >= rank ? above_low : above_high) = above;
  }
  return {low, high};
}

// Maps the bits of a float to an integer that falls as the float rises, and back.
uint32_t descending(uint32_t bits) { return bits >> 31 ? bits : bits ^ 0x7FFFFFFFu; }

}  // namespace

float value_below_rank(const Kernels& kernels, const float* values, int64_t count, int64_t rank) {
  return count < rank ? kNoFloor : bracket_rank(kernels, values, count, rank).first;
}

Neighbours::Neighbours(const Rows& features, const Rows& queries, const Kernels& kernels)
    : features_(features), queries_(queries), kernels_(kernels), query_(queries.d()) {}

void Neighbours::reset(int64_t query_row, int64_t count) {
  queries_.widen(query_row, query_.data());
  query_inverse_length_ = queries_.inverse_length(query_row);
  size_ = count;
  if (count <= std::ssize(rows_)) return;
  rows_.resize(count);
  doubtful_.resize(count);
  lower_.resize(count);
  upper_.resize(count);
}

void Neighbours::rescore_between(float low, float high) {
  int64_t count = 0;
  for (int64_t i = 0; i < size_; ++i) {
    doubtful_[count] = static_cast<int32_t>(i);
    count += (upper_[i] > low) & (lower_[i] <= high) & (lower_[i] < upper_[i]);
  }
  for (int64_t next = 0; next < count; ++next) {
    const int32_t i = doubtful_[next];
    double similarity = 0;
    if (query_inverse_length_ > 0) {
      if (next + 1 < count) features_.prefetch(rows_[doubtful_[next + 1]]);
      similarity = features_.project(rows_[i], query_.data()) * query_inverse_length_;
    }
    // Adding zero turns -0 into 0, so that the two tie.
    lower_[i] = upper_[i] = static_cast<float>(similarity) + 0.0f;
  }
}

void Neighbours::drop_surely_below(float cut) {
  int64_t kept = 0;
  for (int64_t i = 0; i < size_; ++i) {
    const float upper = upper_[i];
    set(kept, rows_[i], lower_[i], upper);
    kept += upper > cut;
  }
  size_ = kept;
}

bool Neighbours::has_above(int64_t count, float cut) {
  if (surely_above(cut) >= count) return true;
  if (possibly_above(cut) < count) return false;
  rescore_between(cut, cut);
  return surely_above(cut) >= count;
}

void Neighbours::keep_above(float cut) {
  rescore_between(cut, cut);
  drop_surely_below(cut);
}

uint64_t Neighbours::order_key(int64_t i) const {
  return uint64_t{descending(std::bit_cast<uint32_t>(lower_[i]))} << 32 |
         static_cast<uint32_t>(rows_[i]);
}

void Neighbours::fill_order_keys() {
  keys_.resize(size_);
  for (int64_t i = 0; i < size_; ++i) keys_[i] = order_key(i);
}

void Neighbours::keep_best(int64_t k) {
  if (size_ <= k) return;
  drop_surely_below(value_below_rank(kernels_, lower_.data(), size_, k));
  if (size_ == k) return;
  // At most k reach above `safe`, so one whose whole interval does is among the best.
  const float safe = bracket_rank(kernels_, upper_.data(), size_, k + 1).second;
  rescore_between(kNoFloor, safe);
  fill_order_keys();
  std::ranges::nth_element(keys_, keys_.begin() + k);
  const uint64_t first_left_out = keys_[k];
  int64_t kept = 0;
  for (int64_t i = 0; i < size_; ++i) {
    const bool keep = order_key(i) < first_left_out;
    set(kept, rows_[i], lower_[i], upper_[i]);
    kept += keep;
  }
  size_ = kept;
}

void Neighbours::sort_best(int64_t k) {
  keep_best(k);
  rescore_between(kNoFloor, -kNoFloor);
  fill_order_keys();
  std::ranges::sort(keys_);
  for (int64_t i = 0; i < size_; ++i) {
    const auto similarity = std::bit_cast<float>(descending(static_cast<uint32_t>(keys_[i] >> 32)));
    set(i, static_cast<int32_t>(keys_[i]), similarity, similarity);
  }
}

}  // namespace anne::cpu
