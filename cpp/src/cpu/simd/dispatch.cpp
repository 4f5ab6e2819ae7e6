// Picks an instruction set at run time.
#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "cpu/simd/kernels.hpp"

namespace anne {

std::vector<Simd> available_simd() {
  std::vector<Simd> available;
#ifdef ANNE_X86
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      available.push_back(Simd::kAvx512);
    }
    available.push_back(Simd::kAvx2);
  }
#endif
  available.push_back(Simd::kScalar);
  return available;
}

std::string simd_name(Simd simd) {
  return simd == Simd::kAvx512 ? "avx512" : simd == Simd::kAvx2 ? "avx2" : "scalar";
}

Simd default_simd() {
  const std::vector<Simd> available = available_simd();
  const char* forced = std::getenv("ANNE_SIMD");
  if (forced == nullptr || *forced == '\0') return available.front();
  std::string names;
  for (Simd simd : available) {
    if (simd_name(simd) == forced) return simd;
    names += (names.empty() ? "" : ", ") + simd_name(simd);
  }
  throw std::invalid_argument("ANNE_SIMD is '" + std::string(forced) +
                              "', but this CPU and build offer only: " + names);
}

const cpu::Kernels& cpu::kernels_for(Simd simd) {
  const std::vector<Simd> available = available_simd();
  if (std::ranges::find(available, simd) == available.end()) {
    throw std::invalid_argument("this CPU lacks " + simd_name(simd));
  }
#ifdef ANNE_X86
  if (simd == Simd::kAvx512) return kAvx512Kernels;
  if (simd == Simd::kAvx2) return kAvx2Kernels;
#endif
  return kScalarKernels;
}

}  // namespace anne
