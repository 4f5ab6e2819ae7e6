#include "cuda/stream.cuh"

namespace anne {
namespace {

__global__ void nothing() {}

}  // namespace

std::string cuda_obstacle(int device) {
  cudaFuncAttributes attributes;
  cudaError_t status = cudaSetDevice(device);
  // This loads the module, and so fails where it has no code for the device.
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, nothing);
  if (status == cudaSuccess) return "";
  cudaGetLastError();

  const std::string cause = cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) cuda::check(status, "loading the kernels");
  if (status == cudaErrorInsufficientDriver || status == cudaErrorUnsupportedPtxVersion) {
    return cause + ". Install an NVIDIA driver for CUDA " + std::to_string(CUDART_VERSION / 1000) +
           ", or reinstall anne-learn with an nvcc that is no newer than the driver";
  }
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    return cause + ". Reinstall anne-learn with CUDAARCHS=native; the GPU must be sm_75 or later";
  }
  return cause + ". Check that nvidia-smi shows the GPU";
}

}  // namespace anne
