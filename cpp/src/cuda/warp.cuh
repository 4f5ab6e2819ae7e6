// Operations of a whole warp. Every lane must call them, and gets the same result.
#pragma once

#include <cuda_runtime.h>

#include "cuda/ptx.cuh"

namespace anne::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFFu;
// The size of a block, unless a kernel says otherwise.
inline constexpr int kThreads = 128;
inline constexpr int kWarps = kThreads / kWarp;

__device__ inline int lane() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ inline int warp_in_block() { return static_cast<int>(threadIdx.x / kWarp); }
__device__ inline int64_t thread_in_grid() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ inline int64_t warp_in_grid() { return thread_in_grid() / kWarp; }

// The tree is fixed, so a sum of floats repeats from run to run.
template <class T, class Combine>
__device__ T warp_reduce(T value, Combine combine) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <class T>
__device__ T warp_sum(T value) {
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ T warp_min(T value) {
  return warp_reduce(value, [](T a, T b) { return a < b ? a : b; });
}

template <class T>
__device__ T warp_max(T value) {
  return warp_reduce(value, [](T a, T b) { return a > b ? a : b; });
}

__device__ inline int32_t warp_count(int32_t value) {
  return has_sm80() ? add_across_warp(value) : warp_sum(value);
}

// Gives the lanes that ask consecutive places from `next` on, in lane order, and advances it.
__device__ inline int32_t take_place(bool asks, int32_t& next) {
  const unsigned asking = __ballot_sync(kAllLanes, asks);
  const int32_t place = next + __popc(asking & ((1u << lane()) - 1));
  next += __popc(asking);
  return place;
}

}  // namespace anne::cuda
