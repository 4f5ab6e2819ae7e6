#include "anne/cosine_similarity.hpp"

#include "common/portable.hpp"
#include "cpu/rows.hpp"

namespace anne {

using cpu::kDenseRows, cpu::kPanel, cpu::kStrip;

void cosine_similarity(const CpuContext& context, const Matrix& a, const Matrix& b, float* out) {
  const cpu::Kernels& kernels = cpu::kernels_for(context.simd);
  cpu::Workers workers(context);
  const cpu::Rows rows(a, "a", kernels, workers), columns(b, "b", kernels, workers);
  const int64_t d = a.columns;

  // A task packs 512 KB of columns, which stay in L2, and repays that over up to 2,048 rows.
  const int64_t width = std::min(round_up((1 << 17) / d, kStrip), round_up(b.rows + 1, kStrip));
  constexpr int64_t kHeight = 2048;
  const int64_t across = divide_up(b.rows, width);

  workers.for_each(across * divide_up(a.rows, kHeight), [&](int64_t task, int worker) {
    const int64_t left = task % across * width, right = std::min(b.rows, left + width);
    const int64_t top = task / across * kHeight, bottom = std::min(a.rows, top + kHeight);
    const cpu::Buffer<float> strips(width * d), unit_rows(kDenseRows * d);
    std::fill_n(strips.data(), width * d, 0.0f);
    std::fill_n(unit_rows.data(), kDenseRows * d, 0.0f);
    for (int64_t j = 0; j < right - left; ++j) {
      columns.unit(left + j, unit_rows.data());
      cpu::set_lane(&strips[j / kPanel * kPanel * d], j % kPanel, unit_rows.data(), d);
    }

    float tile[kDenseRows * kStrip];
    for (int64_t row = top; row < bottom; row += kDenseRows) {
      workers.check(worker);
      const int64_t height = std::min<int64_t>(kDenseRows, bottom - row);
      for (int64_t i = 0; i < height; ++i) rows.unit(row + i, &unit_rows[i * d]);
      for (int64_t column = left; column < right; column += kStrip) {
        kernels.dense(unit_rows.data(), &strips[(column - left) * d], d, tile);
        for (float& value : tile) value = std::min(std::max(value, -1.0f), 1.0f);
        for (int64_t i = 0; i < height; ++i) {
          std::copy_n(tile + i * kStrip, std::min<int64_t>(kStrip, right - column),
                      out + (row + i) * b.rows + column);
        }
      }
    }
  });
}

}  // namespace anne
