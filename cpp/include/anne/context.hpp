// Every kernel takes a context first, and the context's type picks the back end.
//
// Kernels throw std::invalid_argument for NaN or infinity in their input. Shapes, limits and
// indices are the caller's to check. Results go to memory that the caller owns.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace anne {

enum class Simd { kScalar, kAvx2, kAvx512 };

// The instruction sets that this CPU has, best first.
std::vector<Simd> available_simd();
// The one that ANNE_SIMD names, else the best. Throws if the CPU lacks it.
Simd default_simd();
std::string simd_name(Simd simd);
// The number of cores that this process may run on.
int available_cores();

struct CpuContext {
  int threads = available_cores();
  Simd simd = default_simd();
  // Called on the calling thread about ten times a second. It cancels the kernel by throwing.
  std::function<void()> poll = {};
};

}  // namespace anne
