#include "anne/rank.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "common/element.hpp"
#include "common/rank_order.hpp"
#include "cpu/workers.hpp"

namespace anne {

namespace {

// Keeps the best channels so far in a heap with the worst on top. Most channels fail one
// comparison with that, and cost nothing more.
template <class Element>
void find_best(const Element* row, int64_t stride, int32_t d, std::vector<Channel>& best) {
  const auto value = [=](int32_t c) { return widen(row[c * stride]); };
  const auto order = [](const Channel& a, const Channel& b) { return outranks(a, b); };
  int32_t c = 0;
  for (; c < std::ssize(best); ++c) best[c] = {rank_key(value(c)), c};
  std::ranges::make_heap(best, order);
  for (auto worst = value(best[0].index); c < d; ++c) {
    if (value(c) <= worst) continue;  // false for NaN on either side, which the keys then settle
    const Channel channel{rank_key(value(c)), c};
    if (!outranks(channel, best[0])) continue;
    std::ranges::pop_heap(best, order);
    best.back() = channel;
    std::ranges::push_heap(best, order);
    worst = value(best[0].index);
  }
}

}  // namespace

void rank_signature(const CpuContext& context, const Matrix& features, int32_t r, int64_t* out) {
  const auto d = static_cast<int32_t>(features.columns);
  cpu::Workers workers(context);
  workers.for_ranges(features.rows, cpu::rows_per_task(d), [&](int64_t begin, int64_t end, int) {
    std::vector<Channel> best(r);
    for (int64_t row = begin; row < end; ++row) {
      with_elements(features, [&](const auto* data) {
        find_best(data + row * features.row_stride, features.column_stride, d, best);
      });
      std::ranges::transform(best, out + row * r, &Channel::index);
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
