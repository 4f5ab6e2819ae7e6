#include "anne/aknn.hpp"
#include "cuda/engine/neighbours.cuh"

namespace anne {
namespace cuda {
namespace {

// A warp counts this many consecutive classes at a time, so that any number of classes fits.
constexpr int kWindow = 512;

__global__ void count_classes(Labels labels, int64_t rows, int32_t* sizes) {
  if (thread_in_grid() < rows) atomicAdd(&sizes[labels.of_row[thread_in_grid()]], 1);
}

__device__ Tally warp_leader(Tally leader, int32_t own_label) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    const Tally other{__shfl_xor_sync(kAllLanes, leader.label, distance),
                      __shfl_xor_sync(kAllLanes, leader.votes, distance),
                      __shfl_xor_sync(kAllLanes, leader.divisor, distance)};
    if (beats(other, leader, own_label)) leader = other;
  }
  return leader;
}

// A warp per slot. Without `sizes`, every vote weighs 1.
__global__ void judge(Batch batch, Labels labels, const int32_t* sizes, AknnResult result) {
  __shared__ int32_t windows[kWarps][kWindow];
  const int32_t query = Neighbours::query_of_warp(batch);
  if (query < 0) return;
  Neighbours voters(batch, query);
  const int step = keep_voters(voters, batch.queries.kmin[query], batch.queries.kmax);

  const int32_t own_label = labels.of_row[batch.queries.row(query)];
  int32_t* votes = windows[warp_in_block()];
  Tally leader{own_label, 0, 1};
  double total = 0, own_weight = 0;
  for (int32_t first = 0, next; first < labels.classes; first = warp_min(next)) {
    const int32_t width = min(kWindow, labels.classes - first);
    for (int32_t i = lane(); i < width; i += kWarp) votes[i] = 0;
    __syncwarp();
    next = labels.classes;
    for (int32_t i = lane(); i < voters.size(); i += kWarp) {
      const int32_t label = labels.of_row[voters.row(i)];
      if (label >= first + width) {
        next = min(next, label);
      } else if (label >= first) {
        atomicAdd(&votes[label - first], 1);
      }
    }
    __syncwarp();
    for (int32_t i = lane(); i < width; i += kWarp) {
      if (votes[i] == 0) continue;
      const Tally tally{first + i, votes[i], sizes ? sizes[first + i] : 1};
      total += tally.weight();
      if (tally.label == own_label) own_weight = tally.weight();
      if (beats(tally, leader, own_label)) leader = tally;
    }
  }
  leader = warp_leader(leader, own_label);
  total = warp_sum(total);
  own_weight = warp_sum(own_weight);

  if (lane() != 0) return;
  result.predicted[query] = leader.label;
  result.k[query] = voters.size();
  result.radius[query] = radius_of(step);
  result.support[query] = voters.size() > 0 ? static_cast<float>(own_weight / total) : 1;
}

}  // namespace
}  // namespace cuda

void aknn(const CudaContext& context, const AknnProblem& problem, const AknnResult& result) {
  using namespace cuda;
  const Stream stream(context);
  const Rows features(stream, problem.features, "features");
  Scratch<int32_t> sizes;
  if (problem.balance) {
    sizes = stream.filled<int32_t>(problem.labels.classes);
    stream.launch(count_classes, thread_each(features.count()), problem.labels, features.count(),
                  sizes.get());
  }
  search(stream, features, features, {problem.judged, problem.rows, problem.kmin, problem.kmax},
         !problem.include_self, [&](const Batch& batch) {
           stream.launch(judge, warp_each(batch.lists.size), batch, problem.labels, sizes.get(),
                         result);
         });
}

}  // namespace anne
