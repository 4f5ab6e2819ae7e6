#include "anne/rank.hpp"
#include "harness.hpp"

namespace anne::bench {

const char* const kDefaultSize = "50000x512";

void measure(Harness& harness) {
  const Matrix& features = harness.features();
  const int64_t n = features.rows;
  const auto r = static_cast<int32_t>(features.columns < 5 ? features.columns : 5);
  int64_t* out = harness.array<int64_t>(n * r);
  harness.time("rank_signature", harness.one_read(),
               [&](const auto& context) { rank_signature(context, features, r, out); });
}

}  // namespace anne::bench
