#include "anne/fine.hpp"

#include <numeric>
#include <span>

#include "common/power_iteration.hpp"
#include "cpu/rows.hpp"

namespace anne {
namespace {

struct OneThread {
  static int64_t first() { return 0; }
  static int64_t stride() { return 1; }
  static double sum(double value) { return value; }
  static double max(double value) { return value; }
};

// The Gram matrix is never formed: a few passes over the rows cost less than it would.
void multiply_by_gram(const cpu::Rows& features, std::span<const int32_t> members,
                      const double* vector, double* product) {
  std::fill_n(product, features.d(), 0.0);
  for (size_t i = 0; i < members.size(); ++i) {
    if (i + 2 < members.size()) features.prefetch(members[i + 2]);
    features.add_to(members[i], features.project(members[i], vector), product);
  }
}

}  // namespace

void fine(const CpuContext& context, const FineProblem& problem, const FineResult& result) {
  cpu::Workers workers(context);
  const cpu::Rows features(problem.features, "features", cpu::kernels_for(context.simd), workers);
  const int64_t d = features.d();
  const auto members_of = [&](int32_t label) {
    return std::span(problem.members + problem.class_start[label],
                     problem.members + problem.class_start[label + 1]);
  };
  std::vector<int32_t> largest_first(problem.classes);
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::sort(largest_first, std::greater{},
                    [&](int32_t label) { return members_of(label).size(); });

  workers.for_each(problem.classes, [&](int64_t task, int worker) {
    const int32_t label = largest_first[task];
    const cpu::Buffer<double> storage(PowerIteration::kVectors * d);
    const PowerIteration iteration(storage.data(), d);
    iteration.start(OneThread{});
    for (int step = 0; step < kMaxPowerSteps; ++step) {
      workers.check(worker);
      multiply_by_gram(features, members_of(label), iteration.probe(), iteration.probe_product());
      if (iteration.step(OneThread{})) break;
    }
    iteration.write_direction(OneThread{}, result.direction + label * d);
    for (int32_t row : members_of(label)) {
      const double alignment = features.project(row, iteration.estimate());
      result.score[row] = static_cast<float>(alignment * alignment);
    }
  });
}

}  // namespace anne
