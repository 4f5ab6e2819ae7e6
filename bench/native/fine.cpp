#include "anne/fine.hpp"

#include "harness.hpp"

namespace anne::bench {

const char* const kDefaultSize = "50000x512";

void measure(Harness& harness) {
  const Matrix& features = harness.features();
  const int64_t n = features.rows;
  // Class c holds the rows c, c + 10, c + 20, ...
  const auto classes = static_cast<int32_t>(n < 10 ? n : 10),
             size = static_cast<int32_t>(n / classes);
  const FineProblem problem{
      features, classes,
      harness.array(n, [=](int32_t i) { return i % size * classes + i / size % classes; }),
      harness.array(classes + 1, [=](int32_t label) { return label * size; })};
  const FineResult result{harness.array<float>(n),
                          harness.array<float>(classes * features.columns)};
  harness.time("fine", harness.one_read(),
               [&](const auto& context) { fine(context, problem, result); });
}

}  // namespace anne::bench
