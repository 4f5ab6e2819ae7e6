// Stands in for cpp/src/cuda/ptx.cuh, which says what each instruction does. Memory is touched
// here, in instrumented code, and with the alignment that the instruction needs.
#pragma once

#include <cuda_runtime.h>

namespace anne::cuda {

inline bool has_sm80() { return emulator::is_sm80; }

inline void require_sm80() {
  if (!has_sm80()) emulator::fail("an instruction that sm_75 lacks");
}

inline void load_matrices(uint32_t (&out)[4], const void* row) {
  const uint4 words = *static_cast<const uint4*>(row);
  emulator::MatrixLoad load{{words.x, words.y, words.z, words.w}, {}};
  emulator::sync_warp(&load, emulator::combine_matrix_loads);
  std::copy_n(load.out, 4, out);
}

inline void multiply(float (&sums)[4], emulator::Multiply operands) {
  for (int i = 0; i < 4; ++i) operands.sums[i] = sums[i];
  emulator::sync_warp(&operands, emulator::combine_multiplies);
  for (int i = 0; i < 4; ++i) sums[i] = operands.sums[i];
}

inline void multiply_8(float (&sums)[4], uint32_t a0, uint32_t a1, uint32_t b) {
  multiply(sums, {8, {a0, a1}, {b}, {}});
}

inline void multiply_16(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  require_sm80();
  multiply(sums, {16, {a[0], a[1], a[2], a[3]}, {b0, b1}, {}});
}

// The destination turns to NaN at once, which shows up a reader on either side of the copy.
inline void start_copy(uint4* shared, const uint4* global) {
  require_sm80();
  const uint4 words = *global;
  *shared = {~0u, ~0u, ~0u, ~0u};
  emulator::start_copy(shared, &words);
}

inline void close_copy_group() {
  require_sm80();
  emulator::close_copy_group();
}

template <int kPending>
void await_copies() {
  require_sm80();
  emulator::await_copies(kPending);
}

inline int32_t add_across_warp(int32_t value) {
  require_sm80();
  return static_cast<int32_t>(emulator::add_across_warp(0xFFFFFFFFu, value));
}

}  // namespace anne::cuda
