// All classes step together. A block multiplies one chunk of a class's rows, and the class's block
// then adds the chunks in order: no atomics on floats, so results repeat.
#include "anne/fine.hpp"
#include "common/power_iteration.hpp"
#include "cuda/rows.cuh"

namespace anne {
namespace cuda {
namespace {

constexpr int kChunk = 128;
// Asking whether all have converged stalls the device, so it is not done at every step.
constexpr int kStepsPerCheck = 4;

struct WholeBlock {
  __device__ static int64_t first() { return threadIdx.x; }
  __device__ static int64_t stride() { return kThreads; }
  __device__ static double sum(double value) {
    return reduce(value, [](double a, double b) { return a + b; });
  }
  __device__ static double max(double value) {
    return reduce(value, [](double a, double b) { return fmax(a, b); });
  }

  template <class Combine>
  __device__ static double reduce(double value, Combine combine) {
    __shared__ double of_warp[kWarps];
    value = warp_reduce(value, combine);
    if (lane() == 0) of_warp[warp_in_block()] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < kWarps; ++warp) value = combine(value, of_warp[warp]);
    __syncthreads();
    return value;
  }
};

struct Chunk {
  int32_t label;
  const int32_t* rows;
  int32_t size;  // zero or less for a spare chunk
};

struct State {
  RowsView features;
  FineProblem problem;
  double* vectors;
  double* chunk_products;
  int32_t* converged;  // by class
  int32_t* converged_count;

  __device__ int64_t d() const { return features.matrix.columns; }
  __device__ PowerIteration iteration(int64_t label) const {
    return {vectors + label * PowerIteration::kVectors * d(), d()};
  }
  __device__ int32_t class_size(int32_t label) const {
    return problem.class_start[label + 1] - problem.class_start[label];
  }
  // Allowing each class one spare chunk makes a table of running sums unnecessary.
  __device__ int64_t first_chunk(int32_t label) const {
    return problem.class_start[label] / kChunk + int64_t{label};
  }

  __device__ Chunk chunk_of_block() const {
    int32_t label = 0;
    for (int32_t end = problem.classes; end - label > 1;) {
      const int32_t middle = label + (end - label) / 2;
      if (first_chunk(middle) <= blockIdx.x) {
        label = middle;
      } else {
        end = middle;
      }
    }
    const auto skipped = static_cast<int32_t>(blockIdx.x - first_chunk(label)) * kChunk;
    const int32_t size = min(kChunk, class_size(label) - skipped);
    return {label, problem.members + problem.class_start[label] + (size > 0 ? skipped : 0), size};
  }
};

__global__ void start_classes(State state) { state.iteration(blockIdx.x).start(WholeBlock{}); }

__global__ void multiply_chunks(State state) {
  __shared__ double projections[kChunk];
  const Chunk chunk = state.chunk_of_block();
  if (chunk.size <= 0 || state.converged[chunk.label]) return;
  const double* probe = state.iteration(chunk.label).probe();
  for (int i = warp_in_block(); i < chunk.size; i += kWarps) {
    const double projection =
        state.features.project(chunk.rows[i], [=](int64_t c) { return probe[c]; });
    if (lane() == 0) projections[i] = projection;
  }
  __syncthreads();
  for (int64_t c = threadIdx.x; c < state.d(); c += kThreads) {
    double sum = 0;
    for (int i = 0; i < chunk.size; ++i)
      sum += projections[i] * state.features.unit(chunk.rows[i], c);
    state.chunk_products[blockIdx.x * state.d() + c] = sum;
  }
}

__global__ void step_classes(State state) {
  const auto label = static_cast<int32_t>(blockIdx.x);
  if (state.converged[label]) return;
  const PowerIteration iteration = state.iteration(label);
  const double* products = state.chunk_products + state.first_chunk(label) * state.d();
  const int64_t chunks = divide_up(state.class_size(label), kChunk);
  for (int64_t c = threadIdx.x; c < state.d(); c += kThreads) {
    double sum = 0;
    for (int64_t chunk = 0; chunk < chunks; ++chunk) sum += products[chunk * state.d() + c];
    iteration.probe_product()[c] = sum;
  }
  if (iteration.step(WholeBlock{}) && threadIdx.x == 0) {
    state.converged[label] = 1;
    atomicAdd(state.converged_count, 1);
  }
}

__global__ void write_directions(State state, float* direction) {
  state.iteration(blockIdx.x).write_direction(WholeBlock{}, direction + blockIdx.x * state.d());
}

__global__ void score_chunks(State state, float* score) {
  const Chunk chunk = state.chunk_of_block();
  const double* direction = state.iteration(chunk.label).estimate();
  for (int i = warp_in_block(); i < chunk.size; i += kWarps) {
    const double alignment =
        state.features.project(chunk.rows[i], [=](int64_t c) { return direction[c]; });
    if (lane() == 0) score[chunk.rows[i]] = static_cast<float>(alignment * alignment);
  }
}

}  // namespace
}  // namespace cuda

void fine(const CudaContext& context, const FineProblem& problem, const FineResult& result) {
  using namespace cuda;
  const Stream stream(context);
  const Rows features(stream, problem.features, "features");
  const Grid classes{problem.classes}, chunks{features.count() / kChunk + problem.classes};
  const auto vectors =
      stream.scratch<double>(classes.blocks * PowerIteration::kVectors * features.d());
  const auto chunk_products = stream.scratch<double>(chunks.blocks * features.d());
  const auto converged = stream.filled<int32_t>(problem.classes);
  const auto converged_count = stream.filled<int32_t>(1);
  const State state{features.view(),      problem,         vectors.get(),
                    chunk_products.get(), converged.get(), converged_count.get()};

  stream.launch(start_classes, classes, state);
  for (int step = 1; step <= kMaxPowerSteps; ++step) {
    stream.launch(multiply_chunks, chunks, state);
    stream.launch(step_classes, classes, state);
    if (step % kStepsPerCheck == 0 && stream.read(converged_count) == problem.classes) break;
  }
  stream.launch(write_directions, classes, state, result.direction);
  stream.launch(score_chunks, chunks, state, result.score);
}

}  // namespace anne
