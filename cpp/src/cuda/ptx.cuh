// The only inline PTX. The emulator under tests/ replaces this one file.
#pragma once

#include <cstdint>

namespace anne::cuda {

// Whether the code is being compiled for sm_80 or later. sm_75 lacks cp.async, redux and m16n8k16.
__device__ constexpr bool has_sm80() {
#if __CUDA_ARCH__ >= 800
  return true;
#else
  return false;
#endif
}

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Lane 8m + r names row r of the m-th 8×8 matrix of halves: 16 aligned bytes of shared memory.
// Lane 4r + w receives word w of row r of each matrix.
__device__ inline void load_matrices(uint32_t (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(shared_address(row))
               : "memory");
}

// sums (16×8) += a (16×8) × the transpose of b (8×8), with halves in and floats out. Lane 4g + t
// holds columns 2t and 2t + 1 of row g of each, and for a and sums then those of row g + 8.
__device__ inline void multiply_8(float (&sums)[4], uint32_t a0, uint32_t a1, uint32_t b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a0), "r"(a1), "r"(b));
}

// What follows needs sm_80.
#if __CUDA_ARCH__ >= 800
#define ANNE_SM80(...) __VA_ARGS__
#else
#define ANNE_SM80(...) __trap()
#endif

// The same over 16 channels: a[2], a[3] and b1 hold the second eight.
__device__ inline void multiply_16(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                   uint32_t b1) {
  ANNE_SM80(asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};" : "+f"(sums[0]),
      "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]),
      "r"(b0), "r"(b1)));
}

__device__ inline void start_copy(uint4* shared, const uint4* global) {
  ANNE_SM80(asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
                         "l"(__cvta_generic_to_global(global)) : "memory"));
}

__device__ inline void close_copy_group() {
  ANNE_SM80(asm volatile("cp.async.commit_group;" :: : "memory"));
}

// Waits for this thread's copies, except those of its latest kPending groups.
template <int kPending>
__device__ inline void await_copies() {
  ANNE_SM80(asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory"));
}

__device__ inline int32_t add_across_warp(int32_t value) {
  ANNE_SM80(value = __reduce_add_sync(0xFFFFFFFFu, value));
  return value;
}

#undef ANNE_SM80

}  // namespace anne::cuda
