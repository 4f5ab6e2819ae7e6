#include "harness.hpp"

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "peak.hpp"

#ifdef ANNE_CUDA_TARGETS
#include <cuda_runtime_api.h>
#endif

namespace anne::bench {

#ifdef ANNE_CUDA_TARGETS
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

std::shared_ptr<void> allocate_on_gpu(int64_t bytes) {
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, bytes, nullptr));
  return {memory, [](void* unused) { cudaFreeAsync(unused, nullptr); }};
}

CudaContext open_gpu() {
  if (const std::string cause = cuda_obstacle(0); !cause.empty()) throw std::runtime_error(cause);
  // The pool keeps what is freed, as torch's allocator does.
  cudaMemPool_t pool;
  uint64_t everything = UINT64_MAX;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything));
  return {.allocate = allocate_on_gpu};
}

}  // namespace
#endif

Harness::Harness(Input input, bool on_gpu) : features_(input.layout) {
#ifdef ANNE_CUDA_TARGETS
  if (on_gpu) context_ = open_gpu();
#else
  if (on_gpu) throw std::invalid_argument("--gpu needs a build with CUDA");
#endif
  features_.data = place(input.bytes.data(), input.bytes.size());
  row_bytes_ = static_cast<double>(std::ssize(input.bytes) / features_.rows);
}

void* Harness::place(const void* contents, size_t bytes) {
#ifdef ANNE_CUDA_TARGETS
  if (context_.index() == 1) {
    void* array = arrays_.emplace_back(allocate_on_gpu(bytes)).get();
    if (contents) check(cudaMemcpy(array, contents, bytes, cudaMemcpyHostToDevice));
    return array;
  }
#endif
  void* array = arrays_.emplace_back(std::shared_ptr<char[]>(new char[bytes]())).get();
  return contents ? std::memcpy(array, contents, bytes) : array;
}

void Harness::run(const char* name, const Work& work, const std::function<void()>& once) {
  const CpuContext* cpu = std::get_if<CpuContext>(&context_);
  const double peak = !cpu                         ? 0
                      : work.bound == Bound::kInt8 ? int8_peak(*cpu)
                      : work.bound == Bound::kFloat
                          ? float_peak(*cpu)
                          : read_peak(*cpu, static_cast<int64_t>(work.count * work.cost));
  const std::string title = std::string(name) + "/" + (cpu ? simd_name(cpu->simd) : "cuda") + "/" +
                            std::to_string(features_.rows) + "x" +
                            std::to_string(features_.columns);
  const auto loop = [&](benchmark::State& state) {
    const auto start = std::chrono::steady_clock::now();
    for (auto _ : state) {
      once();
#ifdef ANNE_CUDA_TARGETS
      if (!cpu) check(cudaDeviceSynchronize());
#endif
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    const double rate = work.count * static_cast<double>(state.iterations()) / seconds.count();
    state.counters[std::string(work.unit) + "/s"] = rate;
    if (peak > 0) state.counters["percent_of_peak"] = 100 * rate * work.cost / peak;
  };
  benchmark::RegisterBenchmark(title.c_str(), loop)->UseRealTime()->Unit(benchmark::kMillisecond);
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace anne::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  std::string input = anne::bench::kDefaultSize;
  bool on_gpu = false;
  for (int i = 1; i < argc; ++i) {
    if (std::strcmp(argv[i], "--gpu") == 0) {
      on_gpu = true;
    } else {
      input = argv[i];
    }
  }
  anne::bench::Harness harness(anne::bench::read_input(input), on_gpu);
  anne::bench::measure(harness);
} catch (const std::exception& error) {
  std::fprintf(stderr, "Error: %s\n", error.what());
  return 1;
}
