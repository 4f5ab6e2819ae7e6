#include "anne/knn.hpp"
#include "cuda/engine/neighbours.cuh"

namespace anne {
namespace cuda {
namespace {

// A warp per slot.
__global__ void write_neighbours(Batch batch, KnnResult result) {
  const int32_t query = Neighbours::query_of_warp(batch);
  if (query < 0) return;
  const int64_t k = batch.queries.kmax;
  Neighbours neighbours(batch, query);
  keep_best(neighbours, k);
  neighbours.write_sorted(result.similarity + query * k, result.index + query * k);
}

}  // namespace
}  // namespace cuda

void knn(const CudaContext& context, const KnnProblem& problem, const KnnResult& result) {
  using namespace cuda;
  const Stream stream(context);
  const Rows features(stream, problem.features, "features");
  std::optional<Rows> others;
  if (problem.queries) others.emplace(stream, *problem.queries, "queries");
  const Rows& query_rows = others ? *others : features;
  search(stream, features, query_rows, {query_rows.count(), nullptr, nullptr, problem.k}, !others,
         [&](const Batch& batch) {
           stream.launch(write_neighbours, warp_each(batch.lists.size), batch, result);
         });
}

}  // namespace anne
