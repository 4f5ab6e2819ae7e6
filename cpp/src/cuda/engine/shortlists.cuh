// The queries that are open at one time, and their candidates.
#pragma once

#include "common/deciding.hpp"
#include "cuda/engine/codes.cuh"

namespace anne::cuda {

struct Candidate {
  float value;  // within the slot's margin of the similarity
  int32_t id;   // a position while tiles are screened; see Neighbours for after
};

struct Slot {
  int32_t query;     // -1 where the slot is closed
  int32_t position;  // of the query's code
  float offset;
  float margin;
  float floor;    // no row that the query needs has a similarity this low; infinite if closed
  int32_t count;  // goes past the capacity when candidates are lost
};

struct Shortlists {
  Slot* slots;  // closed ones fill the last tile
  int32_t size;
  int32_t capacity;
  Candidate* candidates;

  __device__ Candidate* of(int64_t slot) const { return candidates + slot * capacity; }
};

// What is asked. Without `rows`, query i is row i. Without `kmin`, each wants its top `kmax`.
struct Queries {
  int64_t count;
  const int32_t* rows;
  const int32_t* kmin;
  int32_t kmax;

  __device__ int32_t row(int32_t query) const { return rows ? rows[query] : query; }
  __device__ Need need(int32_t query) const { return need_of(kmin ? kmin[query] : kmax, kmax); }
};

// A warp's hold on one list. Lane l alone touches entries l, l + 32, ..., except in keep_if.
class WarpList {
 public:
  __device__ WarpList(Candidate* candidates, int32_t size) : candidates_(candidates), size_(size) {}

  __device__ int32_t size() const { return size_; }
  __device__ Candidate& operator[](int32_t i) const { return candidates_[i]; }

  template <class Test>
  __device__ int32_t count_if(Test test) const {
    int32_t count = 0;
    for (int32_t i = lane(); i < size_; i += kWarp) count += test(Candidate{candidates_[i]});
    return warp_count(count);
  }

  template <class Test>
  __device__ void keep_if(Test test) {
    int32_t kept = 0;
    for (int32_t i = lane(); i - lane() < size_; i += kWarp) {
      const Candidate candidate = i < size_ ? candidates_[i] : Candidate{};
      const bool keep = i < size_ && test(candidate);
      const int32_t place = take_place(keep, kept);
      __syncwarp();  // all have read before any writes
      if (keep) candidates_[place] = candidate;
    }
    __syncwarp();
    size_ = kept;
  }

 private:
  Candidate* candidates_;
  int32_t size_;
};

}  // namespace anne::cuda
