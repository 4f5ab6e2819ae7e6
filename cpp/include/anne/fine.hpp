#pragma once

#include "anne/context.hpp"
#include "anne/matrix.hpp"

namespace anne {

struct FineProblem {
  Matrix features;
  int32_t classes = 0;
  // Class c's rows are members[class_start[c]] up to members[class_start[c + 1]].
  const int32_t* members = nullptr;
  const int32_t* class_start = nullptr;
};

struct FineResult {
  float* score = nullptr;      // one per row
  float* direction = nullptr;  // classes × columns, row-major
};

// Per class, the dominant eigenvector v of the Gram matrix of its unit-length rows, with its
// largest entry positive. A row f scores <v, f>².
void fine(const CpuContext& context, const FineProblem& problem, const FineResult& result);
void fine(const CudaContext& context, const FineProblem& problem, const FineResult& result);

}  // namespace anne
