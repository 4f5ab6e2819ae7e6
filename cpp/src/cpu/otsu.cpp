#include "anne/otsu.hpp"

#include "common/element.hpp"
#include "common/errors.hpp"
#include "common/otsu_histogram.hpp"

namespace anne {

// One thread: a million values take a few milliseconds.
void otsu(const CpuContext&, const Matrix& values, OtsuResult* result) {
  OtsuHistogram histogram{};
  const double unit = otsu_unit(values.rows);
  for (int64_t row = 0; row < values.rows; ++row) {
    const double value = element(values, row, 0);
    if (!(value >= 0 && value <= 1)) throw_outside_unit_interval(row);
    const int bin = otsu_bin(value);
    ++histogram.count[bin];
    histogram.sum[bin] += static_cast<int64_t>(value * unit);
  }
  *result = best_split(histogram, values.rows);
}

}  // namespace anne
