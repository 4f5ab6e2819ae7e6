#include "anne/otsu.hpp"

#include "harness.hpp"

namespace anne::bench {

const char* const kDefaultSize = "1000000x1";

void measure(Harness& harness) {
  const Matrix& features = harness.features();
  const int64_t n = features.rows;
  // The input gives only the size: its values need not lie in [0, 1].
  const Matrix values{
      harness.array(n, [](int32_t i) { return static_cast<float>(i * 40503u % 65536) / 65536; }),
      DType::kFloat32, n, 1, 1};
  OtsuResult* result = harness.array<OtsuResult>(1);
  harness.time("otsu", {"values", static_cast<double>(n), Bound::kMemory, sizeof(float)},
               [&](const auto& context) { otsu(context, values, result); });
}

}  // namespace anne::bench
