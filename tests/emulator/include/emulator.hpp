// Runs CUDA kernels on the host: blocks one after another, with a fibre for each thread.
//
// A warp runs as far as it can before the next one starts, and a lane until it needs the others,
// so a missing barrier lets one run ahead. ANNE_EMULATE, read at each launch, holds an
// architecture (sm75 or sm80) and the order of blocks, warps and lanes (forward, backward or
// shuffled). With "fail" in it, every launch is refused.
#pragma once

#include <cstdint>
#include <functional>

namespace emulator {

inline constexpr int kLanes = 32;

struct Index {
  unsigned x;
};

// Of the fibre that is running.
extern Index thread_index, block_index, block_size;
extern bool is_sm80;

// Returns false if the launch is refused. Aborts on what would hang or be undefined on a GPU.
bool launch(unsigned blocks, unsigned threads, const std::function<void()>& kernel);

void sync_block();

// Waits for the whole warp, whose lanes must all pass the same `combine`. The last to arrive calls
// it with every lane's `operands`.
using Combine = void (*)(void* const (&operands)[kLanes]);
void sync_warp(void* operands = nullptr, Combine combine = nullptr);

uint64_t shuffle(unsigned mask, uint64_t value, int source_lane);
uint32_t add_across_warp(unsigned mask, uint32_t value);

[[noreturn]] void fail(const char* why);

// A copy into shared memory lands as late as it may: when it is awaited.
void start_copy(void* shared, const void* global);
void close_copy_group();
void await_copies(int pending_groups);

struct MatrixLoad {
  uint32_t row[4];
  uint32_t out[4];
};

struct Multiply {
  int depth;
  uint32_t a[4], b[2];
  float sums[4];
};

void combine_matrix_loads(void* const (&operands)[kLanes]);
void combine_multiplies(void* const (&operands)[kLanes]);

}  // namespace emulator
