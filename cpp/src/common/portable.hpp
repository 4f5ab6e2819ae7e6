// The headers of this folder hold the rules that every back end must agree on.
#pragma once

#include <cstdint>

// ANNE_GENERIC marks templates over their caller's code, which under nvcc is device code.
#ifdef __CUDACC__
#define ANNE_SHARED __host__ __device__ inline
#define ANNE_GENERIC __device__ inline
#else
#define ANNE_SHARED inline
#define ANNE_GENERIC inline
#endif

namespace anne {

ANNE_SHARED constexpr int64_t divide_up(int64_t value, int64_t step) {
  return (value + step - 1) / step;
}

ANNE_SHARED constexpr int64_t round_up(int64_t value, int64_t step) {
  return divide_up(value, step) * step;
}

// A fixed pseudo-random number in [0, 1) for each key (SplitMix64), the same on every platform.
ANNE_SHARED double uniform_hash(uint64_t key) {
  key = (key + 1) * 0x9E3779B97F4A7C15u;
  key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9u;
  key = (key ^ (key >> 27)) * 0x94D049BB133111EBu;
  return static_cast<double>((key ^ (key >> 31)) >> 11) * 0x1p-53;
}

}  // namespace anne
