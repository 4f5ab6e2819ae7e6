#pragma once

#include "cuda/engine/search.cuh"

namespace anne::cuda {

// One query's candidates in the hands of a warp, with the operations that common/deciding.hpp asks
// for. A candidate's id is its row, with all bits flipped once its value is exact.
class Neighbours {
 public:
  // The query of this warp's slot, or -1.
  __device__ static int32_t query_of_warp(const Batch& batch) {
    return warp_in_grid() < batch.lists.size ? batch.lists.slots[warp_in_grid()].query : -1;
  }

  __device__ Neighbours(const Batch& batch, int32_t query)
      : batch_(batch),
        list_(batch.lists.of(warp_in_grid()), batch.lists.slots[warp_in_grid()].count),
        margin_(batch.lists.slots[warp_in_grid()].margin),
        query_row_(batch.queries.row(query)) {
    for (int32_t i = lane(); i < size(); i += kWarp) list_[i].id = batch.row_at[list_[i].id];
  }

  __device__ int32_t size() const { return list_.size(); }
  __device__ int32_t row(int32_t i) const { return row_of(list_[i]); }

  __device__ int32_t surely_above(float cut) const {
    return list_.count_if([&](Candidate c) { return lower(c) > cut; });
  }

  __device__ int32_t possibly_above(float cut) const {
    return list_.count_if([&](Candidate c) { return upper(c) > cut; });
  }

  __device__ void rescore_between(float low, float high) {
    for (int32_t i = lane(); i - lane() < size(); i += kWarp) {
      const Candidate own = i < size() ? list_[i] : Candidate{0, -1};
      const bool doubtful = own.id >= 0 && upper(own) > low && lower(own) <= high;
      for (unsigned lanes = __ballot_sync(kAllLanes, doubtful); lanes != 0; lanes &= lanes - 1) {
        const int owner = __ffs(static_cast<int>(lanes)) - 1;
        const float exact = similarity_to(__shfl_sync(kAllLanes, own.id, owner));
        if (lane() == owner) list_[i] = {exact, ~own.id};
      }
    }
  }

  __device__ void drop_surely_below(float cut) {
    list_.keep_if([&](Candidate c) { return upper(c) > cut; });
  }

  // Keys are distinct, so bisection finds one with exactly k at or below it.
  __device__ void keep_first(int64_t k) {
    uint64_t low = UINT64_MAX, high = 0, middle;
    for (int32_t i = lane(); i < size(); i += kWarp) {
      const uint64_t own = key(list_[i]);
      low = own < low ? own : low;
      high = own > high ? own : high;
    }
    low = warp_min(low);
    high = warp_max(high);
    const auto is_kept = [&](Candidate c) { return key(c) <= middle; };
    while (true) {
      middle = low + (high - low) / 2;
      const int32_t count = list_.count_if(is_kept);
      if (count == k || low >= high) break;
      if (count < k) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    list_.keep_if(is_kept);
  }

  // Writes every candidate's exact similarity and row, best first.
  __device__ void write_sorted(float* similarity, int64_t* index) {
    rescore_between(kNoFloor, -kNoFloor);
    // A bitonic network whose comparisons all point one way, so that it needs no padding.
    for (int64_t run = 2; run / 2 < size(); run *= 2) {
      order_pairs(static_cast<int32_t>(run - 1));
      for (auto gap = static_cast<int32_t>(run / 4); gap > 0; gap /= 2) order_pairs(gap);
    }
    __syncwarp();
    for (int32_t i = lane(); i < size(); i += kWarp) {
      similarity[i] = list_[i].value;
      index[i] = row(i);
    }
  }

 private:
  __device__ static int32_t row_of(Candidate c) { return c.id < 0 ? ~c.id : c.id; }
  __device__ float lower(Candidate c) const { return c.id < 0 ? c.value : c.value - margin_; }
  __device__ float upper(Candidate c) const { return c.id < 0 ? c.value : c.value + margin_; }
  __device__ uint64_t key(Candidate c) const { return order_key(lower(c), row_of(c)); }

  __device__ float similarity_to(int32_t other) const {
    const RowsView& queries = batch_.query_rows;
    const double product = queries.with_row(
        query_row_, [&](auto query) { return batch_.features.project(other, query); });
    const auto similarity = static_cast<float>(product * queries.scales[query_row_].inverse_length);
    return similarity == 0 ? 0.0f : similarity;  // -0 must tie with 0
  }

  // Puts each entry i in order with entry i ^ flip.
  __device__ void order_pairs(int32_t flip) {
    __syncwarp();
    for (int32_t i = lane(); i < size(); i += kWarp) {
      const int32_t j = i ^ flip;
      if (j < i || j >= size()) continue;
      const Candidate first = list_[i], second = list_[j];
      if (key(second) < key(first)) {
        list_[i] = second;
        list_[j] = first;
      }
    }
  }

  const Batch& batch_;
  WarpList list_;
  float margin_;
  int32_t query_row_;
};

}  // namespace anne::cuda
