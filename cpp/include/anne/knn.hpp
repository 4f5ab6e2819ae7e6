#pragma once

#include <optional>

#include "anne/context.hpp"
#include "anne/matrix.hpp"

namespace anne {

struct KnnProblem {
  Matrix features;
  // Without queries, each row of `features` is one, and is not its own neighbour.
  std::optional<Matrix> queries;
  int32_t k = 1;  // at most the number of candidates
};

// Row-major, k entries per query, best first.
struct KnnResult {
  float* similarity = nullptr;
  int64_t* index = nullptr;
};

// The k rows of highest cosine similarity. Among equals the lower index goes first.
void knn(const CpuContext& context, const KnnProblem& problem, const KnnResult& result);
void knn(const CudaContext& context, const KnnProblem& problem, const KnnResult& result);

}  // namespace anne
