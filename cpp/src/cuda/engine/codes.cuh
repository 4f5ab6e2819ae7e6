// Rows in half precision, with a bound on what that loses.
//
// The bound is that of cpu/engine/codes.hpp, with one centre and no rotation: halves have three
// more bits than int8 and their own exponents. A query's margin is its weight times the largest
// weight of any row, so that a tile needs no weights.
#pragma once

#include "cuda/rows.cuh"

namespace anne::cuda {

// A tile's side, and the channels that it takes at a time.
inline constexpr int kTile = 128;
inline constexpr int kTileDepth = 32;
// Residuals are at most 2 long. Scaled by this, few channels are too small for a normal half.
inline constexpr float kCodeScale = 4096;
// Covers float32 rounding in the offsets and in the sums and comparisons that use them.
inline constexpr float kSlack = 3e-6f;

// Rows are spread over the positions evenly, so that any run of positions is a fair sample of
// them, even where they came sorted by class. Padding fills the last tile.
struct CodesView {
  int64_t depth;  // channels, padded with zeros
  int32_t tiles;
  uint16_t* halves;
  float* offset;  // by position; -infinity for padding
  float* weight;  // by position
  float* largest_weight;
  int32_t* row_at;
  int32_t* position_of;
};

// The mean of a sample of the unit-length rows.
Scratch<float> find_centre(const Stream& stream, const Rows& rows);

class Codes {
 public:
  Codes(const Stream& stream, const Rows& rows, const float* centre);

  const CodesView& view() const { return view_; }

 private:
  Scratch<uint16_t> halves_;
  Scratch<float> offset_, weight_, largest_weight_;
  Scratch<int32_t> row_at_, position_of_;
  CodesView view_;
};

}  // namespace anne::cuda
