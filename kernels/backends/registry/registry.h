// Every back end of this build.
#pragma once

#include <vector>

#include "kernels/backends/backend.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/backends/gpu/cuda.h"
#include "kernels/backends/gpu/hip.h"
#include "kernels/backends/level_zero/backend.h"
#include "kernels/backends/opencl/backend.h"

namespace hetd::backends {

// In the order that their devices are listed.
inline std::vector<Backend> AllBackends() {
  return {cpu::CpuBackend(), gpu::CudaBackend(), gpu::HipBackend(), level_zero::LevelZeroBackend(),
          opencl::OpenClBackend()};
}

}  // namespace hetd::backends
