// Otsu's search over a histogram whose bins lie between the thresholds that it tries.
#pragma once

#include <cmath>

#include "anne/otsu.hpp"
#include "common/portable.hpp"

namespace anne {

inline constexpr int kOtsuSteps = 1000;
inline constexpr int kOtsuBins = kOtsuSteps + 1;

// Sums are fixed-point integers, so that the order of adding never shows in a result.
struct OtsuHistogram {
  unsigned long long count[kOtsuBins];
  unsigned long long sum[kOtsuBins];
};

// The fixed-point value of 1: the largest power of two at which all values sum within 63 bits.
ANNE_SHARED double otsu_unit(int64_t values) {
  double unit = 0x1p62;
  for (; values > 0; values /= 2) unit /= 2;
  return unit;
}

ANNE_SHARED double otsu_threshold(int bin) { return static_cast<double>(bin) / kOtsuSteps; }

// The last threshold that a value in [0, 1] reaches.
ANNE_SHARED int otsu_bin(double value) {
  const int nearest = static_cast<int>(value * kOtsuSteps + 0.5);
  return nearest - (value < otsu_threshold(nearest));
}

ANNE_SHARED OtsuResult best_split(const OtsuHistogram& histogram, int64_t values) {
  const double unit = otsu_unit(values);
  const auto mean = [unit](unsigned long long sum, unsigned long long count) {
    return static_cast<double>(sum) / unit / static_cast<double>(count);
  };
  const auto count = static_cast<unsigned long long>(values);
  unsigned long long sum = 0, low_sum = 0, low_count = 0;
  for (int bin = 0; bin < kOtsuBins; ++bin) sum += histogram.sum[bin];

  OtsuResult best{INFINITY, count > 0 ? mean(sum, count) : NAN, NAN};
  double best_variance = -1;
  for (int bin = 1; bin < kOtsuBins; ++bin) {
    low_sum += histogram.sum[bin - 1];
    low_count += histogram.count[bin - 1];
    if (low_count == 0 || low_count == count) continue;
    const double low = mean(low_sum, low_count), high = mean(sum - low_sum, count - low_count);
    const double variance =
        static_cast<double>(low_count * (count - low_count)) * (high - low) * (high - low);
    // Rounding must not break a tie in favour of the higher threshold.
    if (variance > best_variance * (1 + 1e-12)) {
      best_variance = variance;
      best = {otsu_threshold(bin), low, high};
    }
  }
  return best;
}

}  // namespace anne
