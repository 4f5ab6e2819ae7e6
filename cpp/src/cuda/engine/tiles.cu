#include <algorithm>

#include "cuda/engine/tiles.cuh"

namespace anne::cuda {
namespace {

// Eight warps take 64×32 of a tile each: 64 sums a thread, which leaves room for two blocks on a
// multiprocessor, so that one multiplies while the other files its candidates.
constexpr int kTileThreads = 256;
constexpr int kWarpRows = 64, kWarpColumns = 32;
// A thread's sums cover 8 rows × 8 columns.
constexpr int kOwned = 8;
// Three stages of 2 × 128 × 32 halves are the 48 KB that every GPU gives a block unasked.
constexpr int kStages = 3;
// A chunk is 16 bytes: one copy, and one row of an 8×8 matrix.
constexpr int kChunks = kTileDepth / 8;
constexpr int kRowsPerCopy = kTileThreads / kChunks;
// Blocks that run together share this many tiles of rows, so that L2 serves most of their loads.
constexpr int kTileGroup = 16;

using Operand = uint4[kTile * kChunks];
using Sums = float[kWarpRows / 16][kWarpColumns / 8][4];

// Permutes a row's chunks, so that the same chunk of eight rows lies in eight different banks.
__device__ int chunk_at(int row, int chunk) {
  return row * kChunks + (chunk ^ (row / 2 % kChunks));
}

__device__ int warp_top() { return warp_in_block() % 2 * kWarpRows; }
__device__ int warp_left() { return warp_in_block() / 2 * kWarpColumns; }
// From a thread's first row and column.
__device__ constexpr int row_step(int i) { return 8 * i; }
__device__ constexpr int column_step(int j) { return j / 2 * 8 + j % 2; }
__device__ float& owned_sum(Sums& sums, int i, int j) {
  return sums[i / 2][j / 2][i % 2 * 2 + j % 2];
}

__device__ void copy_chunk(uint4* shared, const uint4* global) {
  if (has_sm80()) {
    start_copy(shared, global);
  } else {
    *shared = *global;
  }
}

__device__ void multiply_stage(const Operand& rows, const Operand& columns, Sums& sums) {
#pragma unroll
  for (int chunk = 0; chunk < kChunks; chunk += 2) {
    uint32_t b[kWarpColumns / 16][4];
#pragma unroll
    for (int n = 0; n < kWarpColumns / 16; ++n) {
      const int column = warp_left() + 16 * n + lane() / 16 * 8 + lane() % 8;
      load_matrices(b[n], &columns[chunk_at(column, chunk + lane() / 8 % 2)]);
    }
#pragma unroll
    for (int m = 0; m < kWarpRows / 16; ++m) {
      uint32_t a[4];
      load_matrices(a, &rows[chunk_at(warp_top() + 16 * m + lane() % 16, chunk + lane() / 16)]);
#pragma unroll
      for (int n = 0; n < kWarpColumns / 8; ++n) {
        const uint32_t b0 = b[n / 2][n % 2 * 2], b1 = b[n / 2][n % 2 * 2 + 1];
        if (has_sm80()) {
          multiply_16(sums[m][n], a, b0, b1);
        } else {
          multiply_8(sums[m][n], a[0], a[1], b0);
          multiply_8(sums[m][n], a[2], a[3], b1);
        }
      }
    }
  }
}

__device__ void multiply_tile(const CodesView& queries, const Slot* slots, const CodesView& columns,
                              int32_t left, Sums& sums) {
  __shared__ Operand row_stages[kStages], column_stages[kStages];

  // A thread copies one chunk of two rows and of two columns.
  const int row = static_cast<int>(threadIdx.x / kChunks), chunk = threadIdx.x % kChunks;
  const auto source = [chunk](const CodesView& codes, int64_t position) {
    return reinterpret_cast<const uint4*>(codes.halves + position * codes.depth) + chunk;
  };
  const uint4* row_source[] = {source(queries, slots[row].position),
                               source(queries, slots[row + kRowsPerCopy].position)};
  const uint4* column_source[] = {source(columns, left + row),
                                  source(columns, left + row + kRowsPerCopy)};
  const int steps = static_cast<int>(columns.depth / kTileDepth);
  const auto fetch = [&](int step) {
    if (step < steps) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int at = chunk_at(row + half * kRowsPerCopy, chunk);
        copy_chunk(&row_stages[step % kStages][at], row_source[half] + step * kChunks);
        copy_chunk(&column_stages[step % kStages][at], column_source[half] + step * kChunks);
      }
    }
    // Even an empty group, so that the wait below always counts the same.
    if (has_sm80()) close_copy_group();
  };

  for (int step = 0; step < kStages - 1; ++step) fetch(step);
  for (int step = 0; step < steps; ++step) {
    if (has_sm80()) await_copies<kStages - 2>();
    // Everyone's copies for this step have landed, and everyone has left the stage of the last.
    __syncthreads();
    fetch(step + kStages - 1);
    multiply_stage(row_stages[step % kStages], column_stages[step % kStages], sums);
  }
}

// Offers a thread's estimates to the slots of its rows or, if kMirrored, of its columns. All places
// are reserved before any is used, so that the atomics overlap.
template <bool kMirrored>
__device__ void offer(const Shortlists& lists, bool exclude_self, int32_t first_slot,
                      int32_t first_position, Sums& sums) {
  const auto slot_step = [](int i) { return kMirrored ? column_step(i) : row_step(i); };
  const auto position_step = [](int j) { return kMirrored ? row_step(j) : column_step(j); };
  const auto estimate = [&](int i, int j) {
    return kMirrored ? owned_sum(sums, j, i) : owned_sum(sums, i, j);
  };

  Slot* slots = lists.slots + first_slot;
  uint64_t wanted = 0;
  int32_t place[kOwned];
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    Slot& slot = slots[slot_step(i)];
    const float threshold = slot.floor - slot.margin;
    const int32_t self_step = exclude_self ? slot.position - first_position : -1;
    unsigned bits = 0;
#pragma unroll
    for (int j = 0; j < kOwned; ++j) {
      if (estimate(i, j) > threshold && position_step(j) != self_step) bits |= 1u << j;
    }
    place[i] = bits ? atomicAdd(&slot.count, __popc(bits)) : 0;
    wanted |= uint64_t{bits} << (kOwned * i);
  }
  if (wanted == 0) return;
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    const auto bits = static_cast<unsigned>(wanted >> (kOwned * i)) & 0xFFu;
    if (bits == 0 || place[i] + __popc(bits) > lists.capacity) continue;
    Candidate* out = lists.of(first_slot + slot_step(i)) + place[i];
#pragma unroll
    for (int j = 0; j < kOwned; ++j) {
      if (!(bits >> j & 1)) continue;
      // Two stores: a wide one would need each sum moved next to its position, and so spill.
      out->value = estimate(i, j);
      out++->id = first_position + position_step(j);
    }
  }
}

#if __CUDA_ARCH__ >= 800
constexpr int kBlocksPerProcessor = 2;
#else
constexpr int kBlocksPerProcessor = 1;  // sm_75 has shared memory for one
#endif

__global__ void __launch_bounds__(kTileThreads, kBlocksPerProcessor)
    screen(CodesView queries, CodesView columns, Shortlists lists, TileRange range) {
  const int32_t block = static_cast<int32_t>(blockIdx.x), per_group = kTileGroup * range.steps;
  const int32_t row_tile = block / per_group * kTileGroup + block % kTileGroup;
  const int32_t step = range.first_step + block % per_group / kTileGroup;
  if (row_tile >= divide_up(lists.size, kTile)) return;
  // Opposite tiles of an even ring would meet twice.
  if (range.symmetric && 2 * step == columns.tiles && row_tile >= step) return;
  const int32_t top = row_tile * kTile;
  const int32_t left = (range.symmetric ? (row_tile + step) % columns.tiles : step) * kTile;

  Sums sums = {};
  multiply_tile(queries, lists.slots + top, columns, left, sums);

  const int32_t row = top + warp_top() + lane() / 4, column = left + warp_left() + lane() % 4 * 2;
  const Slot* row_slots = lists.slots + row;
  const float* column_offsets = columns.offset + column;
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
#pragma unroll
    for (int j = 0; j < kOwned; ++j) {
      float& sum = owned_sum(sums, i, j);
      sum = sum * (1 / (kCodeScale * kCodeScale)) + column_offsets[column_step(j)] +
            row_slots[row_step(i)].offset;
    }
  }
  offer<false>(lists, range.exclude_self, row, column, sums);
  if (range.symmetric && step > 0) offer<true>(lists, false, column, row, sums);
}

}  // namespace

void screen_tiles(const Stream& stream, const CodesView& queries, const CodesView& columns,
                  const Shortlists& lists, TileRange range) {
  const int64_t row_tiles = round_up(divide_up(lists.size, kTile), kTileGroup);
  const int64_t most_blocks =
      std::min<int64_t>(1 << 22, divide_up(stream.context().launch_work, columns.depth));
  const auto most_steps = static_cast<int32_t>(divide_up(most_blocks, row_tiles));
  for (int32_t left = range.steps; left > 0; left -= range.steps) {
    range.steps = std::min(left, most_steps);
    stream.launch(screen, {row_tiles * range.steps, kTileThreads}, queries, columns, lists, range);
    range.first_step += range.steps;
    if (range.steps == most_steps) stream.wait();
  }
}

}  // namespace anne::cuda
