// What each kernel's program shares:
//
//   bench_KERNEL [ROWSxCOLUMNS | FILE.npy] [--gpu] [Google Benchmark's flags]
#pragma once

#include <memory>
#include <variant>

#include "anne/context.hpp"
#include "input.hpp"

namespace anne::bench {

// Which peak a kernel's work is held against.
enum class Bound { kInt8, kFloat, kMemory };

struct Work {
  const char* unit;  // what is counted, such as pairs
  double count;
  Bound bound;
  double cost;  // of each, in multiply-adds or bytes
};

// Owns a kernel's arrays, on the CPU or the GPU, and times it.
class Harness {
 public:
  Harness(Input input, bool on_gpu);

  const Matrix& features() const { return features_; }
  // The least that a search of the features for themselves must multiply, unless it can skip tiles.
  Work unordered_pairs() const {
    return {"pairs", static_cast<double>(features_.rows * (features_.rows - 1) / 2), Bound::kInt8,
            static_cast<double>(features_.columns)};
  }
  Work one_read() const {
    return {"rows", static_cast<double>(features_.rows), Bound::kMemory, row_bytes_};
  }

  template <class T>
  T* array(int64_t count) {
    return static_cast<T*>(place(nullptr, count * sizeof(T)));
  }

  // An array whose entry i is value(i).
  template <class Value>
  auto array(int64_t count, Value value) {
    std::vector<decltype(value(0))> values;
    for (int64_t i = 0; i < count; ++i) values.push_back(value(static_cast<int32_t>(i)));
    return static_cast<decltype(values.data())>(place(values.data(), count * sizeof(values[0])));
  }

  // kernel(context) runs it once.
  template <class Kernel>
  void time(const char* name, const Work& work, Kernel kernel) {
    run(name, work, [&] { std::visit(kernel, context_); });
  }

 private:
  void* place(const void* contents, size_t bytes);
  void run(const char* name, const Work& work, const std::function<void()>& once);

#ifdef ANNE_CUDA_TARGETS
  std::variant<CpuContext, CudaContext> context_;
#else
  std::variant<CpuContext> context_;
#endif
  std::vector<std::shared_ptr<void>> arrays_;
  Matrix features_;
  double row_bytes_;
};

// Each program defines these two.
extern const char* const kDefaultSize;
void measure(Harness& harness);

}  // namespace anne::bench
