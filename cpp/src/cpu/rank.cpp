#include "anne/rank.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "common/element.hpp"
#include "common/rank_order.hpp"
#include "cpu/workers.hpp"

namespace anne {

void rank_signature(const CpuContext& context, const Matrix& features, int32_t r, int64_t* out) {
  const int64_t d = features.columns;
  cpu::Workers workers(context);
  workers.for_ranges(features.rows, cpu::rows_per_task(d), [&](int64_t begin, int64_t end, int) {
    std::vector<Channel> channels(d);
    for (int64_t row = begin; row < end; ++row) {
      with_elements(features, [&](const auto* data) {
        data += row * features.row_stride;
        for (int32_t c = 0; c < d; ++c) {
          channels[c] = {rank_key(widen(data[c * features.column_stride])), c};
        }
      });
      std::partial_sort(channels.begin(), channels.begin() + r, channels.end(),
                        [](const Channel& a, const Channel& b) { return outranks(a, b); });
      for (int32_t i = 0; i < r; ++i) out[row * r + i] = channels[i].index;
      std::sort(out + row * r, out + (row + 1) * r);
    }
  });
}

void rank_match(const CpuContext& context, const Matrix& features, int32_t r, bool* out) {
  const int64_t n = features.rows;
  std::vector<int64_t> signatures(n * r);
  rank_signature(context, features, r, signatures.data());
  const auto signature = [&](int32_t row) { return std::span(&signatures[int64_t{row} * r], r); };

  // Numbering the distinct signatures leaves one comparison for each pair.
  std::vector<int32_t> order(n), group(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::ranges::lexicographical_compare, signature);
  for (int64_t i = 1; i < n; ++i) {
    const bool same = std::ranges::equal(signature(order[i]), signature(order[i - 1]));
    group[order[i]] = group[order[i - 1]] + !same;
  }
  cpu::Workers workers(context);
  workers.for_ranges(n, cpu::rows_per_task(n / 8), [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      std::ranges::transform(group, out + row * n,
                             [own = group[row]](int32_t g) { return g == own; });
    }
  });
}

}  // namespace anne
