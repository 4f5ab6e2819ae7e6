// The host's side of a call: checked launches, copies and scratch, all on the caller's stream.
#pragma once

#include <stdexcept>
#include <string>

#include "anne/context.hpp"
#include "common/portable.hpp"
#include "cuda/warp.cuh"

namespace anne::cuda {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that the next call does not report it again
  throw std::runtime_error(std::string("CUDA failed while ") + doing + ": " +
                           cudaGetErrorString(status));
}

template <class T>
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(std::shared_ptr<void> memory) : memory_(std::move(memory)) {}

  T* get() const { return static_cast<T*>(memory_.get()); }

 private:
  std::shared_ptr<void> memory_;
};

struct Grid {
  int64_t blocks;
  int threads = kThreads;
};

inline Grid thread_each(int64_t items) { return {divide_up(items, kThreads)}; }
inline Grid warp_each(int64_t items) { return {divide_up(items, kWarps)}; }

class Stream {
 public:
  explicit Stream(const CudaContext& context)
      : context_(context), stream_(static_cast<cudaStream_t>(context.stream)) {
    check(cudaSetDevice(context.device), "selecting the device");
  }

  const CudaContext& context() const { return context_; }

  template <class T>
  Scratch<T> scratch(int64_t count) const {
    return Scratch<T>(context_.allocate((count > 0 ? count : 1) * int64_t{sizeof(T)}));
  }

  // Scratch with every byte set.
  template <class T>
  Scratch<T> filled(int64_t count, int byte = 0) const {
    Scratch<T> memory = scratch<T>(count);
    check(cudaMemsetAsync(memory.get(), byte, count * sizeof(T), stream_), "clearing memory");
    return memory;
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), Grid grid, Arguments... arguments) const {
    if (grid.blocks == 0) return;
    if (grid.blocks > INT32_MAX) throw std::invalid_argument("the result is too large for a GPU");
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
    config.blockDim = dim3(static_cast<unsigned>(grid.threads));
    config.stream = stream_;
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
  }

  // The share of the call that the next wait reports as done.
  void advance_to(double share) const { done_ = share > done_ ? share : done_; }

  void wait() const {
    check(cudaStreamSynchronize(stream_), "running a kernel");
    if (context_.poll) context_.poll(done_);
  }

  // Waits for everything queued so far.
  template <class T>
  T read(const Scratch<T>& memory) const {
    T value;
    check(cudaMemcpyAsync(&value, memory.get(), sizeof value, cudaMemcpyDeviceToHost, stream_),
          "reading a result");
    wait();
    return value;
  }

 private:
  const CudaContext& context_;
  cudaStream_t stream_;
  mutable double done_ = 0;
};

// The lowest row that a kernel objects to, by atomicMin.
class FirstBadRow {
 public:
  explicit FirstBadRow(const Stream& stream)
      : stream_(stream), row_(stream.filled<uint32_t>(1, 0xFF)) {}

  uint32_t* get() const { return row_.get(); }
  // Negative if there is none.
  int32_t read() const { return static_cast<int32_t>(stream_.read(row_)); }

 private:
  const Stream& stream_;
  Scratch<uint32_t> row_;
};

}  // namespace anne::cuda
