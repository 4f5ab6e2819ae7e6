#pragma once

#include "anne/context.hpp"
#include "anne/matrix.hpp"

namespace anne {

inline constexpr int32_t kNoLimit = INT32_MAX;

struct AknnProblem {
  Matrix features;
  Labels labels;
  int64_t judged = 0;
  const int32_t* rows = nullptr;  // the row behind each of the `judged` verdicts
  const int32_t* kmin = nullptr;  // one per verdict, at least 1
  int32_t kmax = kNoLimit;
  bool include_self = false;
  bool balance = false;
};

// One entry per verdict. A row is clean where `predicted` is its own label.
struct AknnResult {
  int32_t* predicted = nullptr;
  int32_t* k = nullptr;
  float* radius = nullptr;
  float* support = nullptr;
};

// The adaptive range vote. A row's radius is the first of 0.99, 0.98, ... that at least `kmin`
// rows exceed in cosine similarity, and all of those vote.
void aknn(const CpuContext& context, const AknnProblem& problem, const AknnResult& result);
void aknn(const CudaContext& context, const AknnProblem& problem, const AknnResult& result);

}  // namespace anne
