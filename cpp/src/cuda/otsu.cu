#include "anne/otsu.hpp"
#include "common/element.hpp"
#include "common/errors.hpp"
#include "common/otsu_histogram.hpp"
#include "cuda/stream.cuh"

namespace anne {
namespace cuda {
namespace {

// Enough to repay clearing and adding a block's own histogram.
constexpr int kValuesPerBlock = 4096;

__global__ void fill_histogram(Matrix values, OtsuHistogram* total, uint32_t* first_bad_row) {
  __shared__ OtsuHistogram own;
  for (unsigned bin = threadIdx.x; bin < kOtsuBins; bin += kThreads)
    own.count[bin] = own.sum[bin] = 0;
  __syncthreads();

  const double unit = otsu_unit(values.rows);
  for (unsigned i = threadIdx.x; i < kValuesPerBlock; i += kThreads) {
    const int64_t row = int64_t{blockIdx.x} * kValuesPerBlock + i;
    if (row >= values.rows) break;
    const double value = element(values, row, 0);
    if (value >= 0 && value <= 1) {
      const int bin = otsu_bin(value);
      atomicAdd(&own.count[bin], 1ull);
      atomicAdd(&own.sum[bin], static_cast<unsigned long long>(value * unit));
    } else {
      atomicMin(first_bad_row, static_cast<uint32_t>(row));
    }
  }
  __syncthreads();

  for (unsigned bin = threadIdx.x; bin < kOtsuBins; bin += kThreads) {
    if (own.count[bin] == 0) continue;
    atomicAdd(&total->count[bin], own.count[bin]);
    atomicAdd(&total->sum[bin], own.sum[bin]);
  }
}

__global__ void split_histogram(const OtsuHistogram* histogram, int64_t values,
                                OtsuResult* result) {
  *result = best_split(*histogram, values);
}

}  // namespace
}  // namespace cuda

void otsu(const CudaContext& context, const Matrix& values, OtsuResult* result) {
  using namespace cuda;
  const Stream stream(context);
  const auto histogram = stream.filled<OtsuHistogram>(1);
  const FirstBadRow bad(stream);
  stream.launch(fill_histogram, {divide_up(values.rows, kValuesPerBlock)}, values, histogram.get(),
                bad.get());
  if (const int32_t row = bad.read(); row >= 0) throw_outside_unit_interval(row);
  stream.launch(split_histogram, {1, 1}, histogram.get(), values.rows, result);
}

}  // namespace anne
