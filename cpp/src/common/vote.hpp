// The radii of the adaptive range vote, and who wins it.
#pragma once

#include "common/portable.hpp"

namespace anne {

// Steps 0 to 198 are the radii 0.99 to -0.99. At the last step, radius -1, everyone votes.
inline constexpr int kLastStep = 199;
// Below every similarity, and below every bound on one.
inline constexpr float kNoFloor = -4.0f;

ANNE_SHARED float radius_of(int step) { return static_cast<float>(99 - step) / 100.0f; }

// The similarity that a voter must exceed.
ANNE_SHARED float cut_of(int step) { return step < kLastStep ? radius_of(step) : kNoFloor; }

// The first step whose cut `enough` accepts, else the last. It must accept all later cuts too.
template <class Enough>
ANNE_GENERIC int first_step(Enough enough) {
  int low = 0, high = kLastStep;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (enough(cut_of(middle))) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// One class's part in a vote, which weighs votes / divisor.
struct Tally {
  int32_t label;
  int32_t votes;
  int32_t divisor;

  ANNE_SHARED double weight() const { return static_cast<double>(votes) / divisor; }
};

// Among the leaders the row's own label wins, else the lowest.
ANNE_SHARED bool beats(const Tally& a, const Tally& b, int32_t own_label) {
  const int64_t lead = int64_t{a.votes} * b.divisor - int64_t{b.votes} * a.divisor;
  if (lead != 0) return lead > 0;
  return b.label != own_label && (a.label == own_label || a.label < b.label);
}

}  // namespace anne
