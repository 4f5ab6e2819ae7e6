#pragma once

#include "cuda/engine/shortlists.cuh"

namespace anne::cuda {

// Every tile of slots meets `steps` tiles of columns, from `first_step` on. A step is the columns'
// tile; or, where slot i is position i (`symmetric`), its distance round a ring from the slots'
// own tile. Half the ring then covers all pairs, and each tile serves its rows and its columns.
struct TileRange {
  int32_t first_step;
  int32_t steps;
  bool symmetric;
  bool exclude_self;
};

// Estimates similarities on tensor cores, and appends each pair that may exceed a slot's floor.
void screen_tiles(const Stream& stream, const CodesView& queries, const CodesView& columns,
                  const Shortlists& lists, TileRange range);

}  // namespace anne::cuda
