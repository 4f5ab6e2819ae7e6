#include "anne/rank.hpp"
#include "harness.hpp"

namespace anne::bench {

const char* const kDefaultSize = "4096x512";

void measure(Harness& harness) {
  const Matrix& features = harness.features();
  const int64_t n = features.rows;
  const auto r = static_cast<int32_t>(features.columns < 5 ? features.columns : 5);
  bool* out = harness.array<bool>(n * n);
  harness.time("rank_match", {"pairs", static_cast<double>(n * n), Bound::kMemory, 1},
               [&](const auto& context) { rank_match(context, features, r, out); });
}

}  // namespace anne::bench
