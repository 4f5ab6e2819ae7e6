// The part of CUDA that the kernels use, on the emulator.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "emulator.hpp"

#define __global__
#define __device__
#define __launch_bounds__(...)
// One block runs at a time, and AddressSanitizer guards the ends of a static.
#define __shared__ static
#define CUDART_VERSION 13000

inline const emulator::Index& threadIdx = emulator::thread_index;
inline const emulator::Index& blockIdx = emulator::block_index;
inline const emulator::Index& blockDim = emulator::block_size;

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

using std::min;

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

// Fibres change only at barriers, so every operation is atomic.
template <class T>
T atomicAdd(T* at, T value) {
  return std::exchange(*at, *at + value);
}

template <class T>
T atomicMin(T* at, T value) {
  return std::exchange(*at, T{std::min(*at, value)});
}

template <class T>
T atomicMax(T* at, T value) {
  return std::exchange(*at, T{std::max(*at, value)});
}

template <class T>
T atomicCAS(T* at, T expected, T value) {
  return std::exchange(*at, T{*at == expected ? value : *at});
}

inline void __syncthreads() { emulator::sync_block(); }
inline void __syncwarp() { emulator::sync_warp(); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source) {
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  return std::bit_cast<T>(
      static_cast<Bits>(emulator::shuffle(mask, std::bit_cast<Bits>(value), source)));
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x) ^ distance);
}

inline unsigned __ballot_sync(unsigned mask, bool value) {
  return emulator::add_across_warp(mask, unsigned{value} << threadIdx.x % emulator::kLanes);
}

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidConfiguration,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorUnsupportedPtxVersion,
  cudaErrorNoKernelImageForDevice,
  cudaErrorInvalidDeviceFunction,
};
enum cudaMemcpyKind { cudaMemcpyDeviceToHost };
using cudaStream_t = void*;
using dim3 = emulator::Index;
struct cudaFuncAttributes {};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline const char* cudaGetErrorString(cudaError_t) { return "the emulator refused"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, void (*)()) { return cudaSuccess; }

inline cudaError_t cudaMemsetAsync(void* at, int byte, size_t size, cudaStream_t) {
  std::memset(at, byte, size);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind,
                                   cudaStream_t) {
  std::memcpy(to, from, size);
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  const bool ran =
      emulator::launch(config->gridDim.x, config->blockDim.x, [&] { kernel(arguments...); });
  return ran ? cudaSuccess : cudaErrorInvalidConfiguration;
}
