// What a warp's lanes compute together, with the fragment layouts of the PTX ISA.
#include <cuda_runtime.h>

#include <array>

namespace emulator {
namespace {

const auto kHalves = [] {
  std::array<float, 1 << 16> values{};
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float magnitude = exponent == 31  ? NAN
                            : exponent == 0 ? std::ldexp(static_cast<float>(fraction), -24)
                                            : std::ldexp(1024.0f + fraction, exponent - 25);
    values[bits] = bits >> 15 ? -magnitude : magnitude;
  }
  return values;
}();

// The worse of the ways that hardware may round.
float truncated(double value) {
  return static_cast<float>(std::bit_cast<double>(std::bit_cast<uint64_t>(value) >> 29 << 29));
}

void require_whole_warp(unsigned mask) {
  if (mask != 0xFFFFFFFFu) fail("only whole warps are emulated");
}

}  // namespace

uint64_t shuffle(unsigned mask, uint64_t value, int source_lane) {
  struct Shuffle {
    uint64_t value, result;
    int source;
  } own{value, 0, source_lane % kLanes};
  require_whole_warp(mask);
  sync_warp(&own, [](void* const(&lanes)[kLanes]) {
    for (void* operands : lanes) {
      auto* lane = static_cast<Shuffle*>(operands);
      lane->result = static_cast<Shuffle*>(lanes[lane->source])->value;
    }
  });
  return own.result;
}

uint32_t add_across_warp(unsigned mask, uint32_t value) {
  require_whole_warp(mask);
  sync_warp(&value, [](void* const(&lanes)[kLanes]) {
    uint32_t sum = 0;
    for (void* lane : lanes) sum += *static_cast<uint32_t*>(lane);
    for (void* lane : lanes) *static_cast<uint32_t*>(lane) = sum;
  });
  return value;
}

void combine_matrix_loads(void* const (&operands)[kLanes]) {
  const auto at = [&](int lane) { return static_cast<MatrixLoad*>(operands[lane]); };
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      at(lane)->out[matrix] = at(8 * matrix + lane / 4)->row[lane % 4];
    }
  }
}

void combine_multiplies(void* const (&operands)[kLanes]) {
  const auto at = [&](int lane) { return static_cast<Multiply*>(operands[lane]); };
  const int depth = at(0)->depth;
  float a[16][16], b[16][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int group = lane / 4, in_group = lane % 4;
    const auto half = [](const uint32_t* words, int i) {
      return kHalves[words[i / 2] >> (i % 2 * 16) & 0xFFFF];
    };
    for (int i = 0; i < depth / 2; ++i) {
      a[group + (i & 2) * 4][2 * in_group + (i & 1) + (i & 4) * 2] = half(at(lane)->a, i);
    }
    for (int i = 0; i < depth / 4; ++i) {
      b[2 * in_group + (i & 1) + (i & 2) * 4][group] = half(at(lane)->b, i);
    }
  }
  for (int row = 0; row < 16; ++row) {
    float products[8] = {};
    for (int k = 0; k < depth; ++k) {
      for (int column = 0; column < 8; ++column) products[column] += a[row][k] * b[k][column];
    }
    for (int column = 0; column < 8; ++column) {
      float& sum = at(row % 8 * 4 + column / 2)->sums[row / 8 * 2 + column % 2];
      sum = truncated(double{sum} + products[column]);
    }
  }
}

}  // namespace emulator
