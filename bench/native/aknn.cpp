#include "anne/aknn.hpp"

#include "harness.hpp"

namespace anne::bench {

const char* const kDefaultSize = "50000x512";

void measure(Harness& harness) {
  const Matrix& features = harness.features();
  const int64_t n = features.rows;
  const AknnProblem problem{
      .features = features,
      .labels = {harness.array(n, [](int32_t i) { return i % 10; }), 10},
      .judged = n,
      .rows = harness.array(n, [](int32_t i) { return i; }),
      .kmin = harness.array(n, [](int32_t) { return 40; }),
  };
  const AknnResult result{harness.array<int32_t>(n), harness.array<int32_t>(n),
                          harness.array<float>(n), harness.array<float>(n)};
  harness.time("aknn", harness.unordered_pairs(),
               [&](const auto& context) { aknn(context, problem, result); });
}

}  // namespace anne::bench
