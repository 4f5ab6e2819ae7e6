#include "anne/knn.hpp"

#include "harness.hpp"

namespace anne::bench {

const char* const kDefaultSize = "50000x512";

void measure(Harness& harness) {
  const Matrix& features = harness.features();
  const int64_t n = features.rows;
  const auto k = static_cast<int32_t>(n > 200 ? 200 : n - 1);
  const KnnResult result{harness.array<float>(n * k), harness.array<int64_t>(n * k)};
  harness.time("knn", harness.unordered_pairs(),
               [&](const auto& context) { knn(context, {features, std::nullopt, k}, result); });
}

}  // namespace anne::bench
