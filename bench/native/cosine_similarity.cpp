#include "anne/cosine_similarity.hpp"

#include "harness.hpp"

namespace anne::bench {

const char* const kDefaultSize = "10000x512";

void measure(Harness& harness) {
  const Matrix& features = harness.features();
  const int64_t n = features.rows;
  Matrix first_rows = features;
  first_rows.rows = n < 4000 ? n : 4000;
  float* out = harness.array<float>(first_rows.rows * n);
  const Work work{"pairs", static_cast<double>(first_rows.rows * n), Bound::kFloat,
                  static_cast<double>(features.columns)};
  harness.time("cosine_similarity", work,
               [&](const auto& context) { cosine_similarity(context, first_rows, features, out); });
}

}  // namespace anne::bench
