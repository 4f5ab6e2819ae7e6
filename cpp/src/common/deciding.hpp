// Exact decisions from inexact similarities.
//
// A list of `Neighbours` holds an interval for each candidate's similarity. A similarity is worked
// out only when a decision hangs on it, and always by the same routine, so no answer depends on
// how tight the intervals were. A back end supplies:
//
//   size()
//   surely_above(cut), possibly_above(cut)  how many lower or upper ends exceed the cut
//   rescore_between(low, high)              makes exact each interval that meets (low, high]
//   drop_surely_below(cut)                  drops those whose upper end does not exceed the cut
//   keep_first(k)                           keeps the k lowest order keys of the lower ends
#pragma once

#include <cstring>

#include "common/element.hpp"
#include "common/vote.hpp"

namespace anne {

// An integer that is lower for the more similar of two rows, and among equals for the lower row.
ANNE_SHARED uint64_t order_key(float similarity, int32_t row) {
  uint32_t bits;
  memcpy(&bits, &similarity, sizeof bits);
  return uint64_t{bits >> 31 ? bits : bits ^ 0x7FFFFFFFu} << 32 | static_cast<uint32_t>(row);
}

ANNE_SHARED float similarity_in(uint64_t key) {
  const auto bits = static_cast<uint32_t>(key >> 32);
  return float_from_bits(bits >> 31 ? bits : bits ^ 0x7FFFFFFFu);
}

// At least `rank` values exceed `low`, and fewer exceed `high`.
struct Bracket {
  float low, high;
};

// Counting is parallel and free of branches, so bisection beats a selection algorithm. With fewer
// than `rank` values, `low` is kNoFloor.
template <class CountAbove>
ANNE_GENERIC Bracket bracket_rank(CountAbove count_above, int64_t size, int64_t rank) {
  Bracket bracket{kNoFloor, -kNoFloor};
  int64_t above_low = size, above_high = 0;
  while (size >= rank && above_low - above_high > 2 + rank / 32 &&
         bracket.high - bracket.low > 1e-6f) {
    const float middle = (bracket.low + bracket.high) / 2;
    const int64_t above = count_above(middle);
    if (above >= rank) {
      bracket.low = middle;
      above_low = above;
    } else {
      bracket.high = middle;
      above_high = above;
    }
  }
  return bracket;
}

// A query needs the rows within the first radius that holds `rank` of them, but no more than its
// `limit` most similar. With limit == rank that is a plain top-k.
struct Need {
  int32_t rank;
  int32_t limit;
};

ANNE_SHARED Need need_of(int32_t kmin, int32_t kmax) { return {kmin, kmax > kmin ? kmax : kmin}; }

// A similarity that every needed row exceeds, going by the candidates seen so far.
template <class SurelyAbove>
ANNE_GENERIC float safe_floor(SurelyAbove surely_above, int64_t size, Need need) {
  const float by_limit = bracket_rank(surely_above, size, need.limit).low;
  if (need.rank == need.limit) return by_limit;
  const float by_radius =
      cut_of(first_step([&](float cut) { return surely_above(cut) >= need.rank; }));
  return by_radius > by_limit ? by_radius : by_limit;
}

// Keeps the k most similar, the lower row first among equals, in no particular order.
template <class Neighbours>
ANNE_GENERIC void keep_best(Neighbours& list, int64_t k) {
  if (list.size() <= k) return;
  const auto surely = [&](float cut) { return list.surely_above(cut); };
  const auto possibly = [&](float cut) { return list.possibly_above(cut); };
  list.drop_surely_below(bracket_rank(surely, list.size(), k).low);
  if (list.size() == k) return;
  // At most k reach above `high`, so one whose whole interval does is among the best.
  list.rescore_between(kNoFloor, bracket_rank(possibly, list.size(), k + 1).high);
  list.keep_first(k);
}

// Keeps the voters, and returns the step of their radius.
template <class Neighbours>
ANNE_GENERIC int keep_voters(Neighbours& list, int32_t kmin, int32_t kmax) {
  int step = first_step([&](float cut) { return list.possibly_above(cut) >= kmin; });
  for (; step < kLastStep && list.surely_above(cut_of(step)) < kmin; ++step) {
    list.rescore_between(cut_of(step), cut_of(step));
    if (list.surely_above(cut_of(step)) >= kmin) break;
  }
  if (list.surely_above(cut_of(step)) < kmax) {
    list.rescore_between(cut_of(step), cut_of(step));
    list.drop_surely_below(cut_of(step));
  }
  keep_best(list, kmax);
  return step;
}

}  // namespace anne
