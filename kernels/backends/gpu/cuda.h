// The CUDA back end: the loader for NVIDIA's driver, NVRTC, cuBLAS and cuSOLVER.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/backends/backend.h"
#include "kernels/backends/gpu/compiler.h"
#include "kernels/backends/gpu/libraries.h"
#include "kernels/backends/gpu/platform.h"

namespace hetd::gpu {

backends::Backend CudaBackend();

// The loader's search, $CUDA_HOME, $CUDA_PATH and /usr/local/cuda.
Folders CudaFolders();

// NotFound, saying what to install, on a node without a GPU, its driver or a toolkit.
absl::StatusOr<Vendor> OpenCuda(const Folders& folders = CudaFolders());

// The newest, on any node. Targets are such as "sm_90".
absl::StatusOr<Compiler> OpenNvrtc(const Folders& folders = CudaFolders());

}  // namespace hetd::gpu
