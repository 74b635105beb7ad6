// What cuda.h and cublas_api.h declare beyond what HIP shares. Tests hold it against them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/backends/gpu/driver.h"
#include "kernels/backends/gpu/libraries.h"

// As X(name, parameters). Each returns a Code.
#define HETD_CUDA_FUNCTIONS(X)                                 \
  X(cuDriverGetVersion, (int*))                                \
  X(cuGetErrorName, (Code, const char**))                      \
  X(cuDeviceGetAttribute, (int*, int, int))                    \
  X(cuDeviceGetUuid_v2, (cuda::Uuid*, int))                    \
  X(cuDevicePrimaryCtxRetain, (void**, int))                   \
  X(cuDevicePrimaryCtxRelease_v2, (int))                       \
  X(cuDevicePrimaryCtxReset_v2, (int))                         \
  X(cuCtxEnablePeerAccess, (void*, unsigned))                  \
  X(cuCtxSetCurrent, (void*))                                  \
  X(cuMemcpyAsync, (void*, const void*, size_t, StreamHandle)) \
  X(cuMemcpy3DAsync_v2, (const cuda::Copy3d*, StreamHandle))

namespace hetd::gpu::cuda {

inline constexpr Code kStubLibrary = 34;
inline constexpr Code kSystemNotReady = 802;
inline constexpr Code kDriverMismatch = 803;
inline constexpr Code kUnknown = 999;

inline constexpr int kComputeModeAttribute = 20;
inline constexpr int kProhibitedMode = 2;
inline constexpr int kExclusiveProcessMode = 3;
inline constexpr int kComputeMajorAttribute = 75;
inline constexpr int kComputeMinorAttribute = 76;
inline constexpr int kUsesHostAddressesAttribute = 91;
inline constexpr int kUnifiedMemoryType = 4;
inline constexpr uintptr_t kLaunchEnd = 0;

inline constexpr BlasEnums kBlasEnums = {.transposed = {0, 1},
                                         .adjoint = 2,
                                         .upper = {0, 1},
                                         .right_side = {0, 1},
                                         .unit_diagonal = {0, 1},
                                         .blas_unsupported = 15,
                                         .solver_unsupported = 9};

struct Uuid {
  char bytes[16];
};

// CUDA_MEMCPY3D.
struct Copy3d {
  struct End {
    size_t x = 0, y = 0, z = 0, level = 0;
    int type = kUnifiedMemoryType;
    const void* host = nullptr;
    const void* address = nullptr;
    void* array = nullptr;
    void* reserved = nullptr;
    size_t pitch = 0;
    size_t height = 0;
  };
  End from;
  End to;
  size_t width = 0;
  size_t height = 0;
  size_t depth = 1;
};

struct Api {
#define HETD_DECLARE(name, parameters) Code(*name) parameters = nullptr;
  // NOLINTNEXTLINE(readability-identifier-naming): CUDA's names.
  HETD_CUDA_FUNCTIONS(HETD_DECLARE)
#undef HETD_DECLARE
};

}  // namespace hetd::gpu::cuda
