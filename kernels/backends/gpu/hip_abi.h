// What hip_runtime_api.h and hipblas.h declare beyond what CUDA shares. It is the same in ROCm 5, 6
// and 7, and tests hold it against the headers that are installed.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/backends/gpu/driver.h"
#include "kernels/backends/gpu/libraries.h"

// As X(result, name, parameters).
#define HETD_HIP_FUNCTIONS(X)                                              \
  X(const char*, hipGetErrorName, (Code))                                  \
  X(Code, hipGetDeviceProperties, (void*, int))                            \
  X(Code, hipDeviceEnablePeerAccess, (int, unsigned))                      \
  X(Code, hipSetDevice, (int))                                             \
  X(Code, hipMemcpyAsync, (void*, const void*, size_t, int, StreamHandle)) \
  X(Code, hipMemcpy2DAsync, (void*, size_t, const void*, size_t, size_t, size_t, int, StreamHandle))

namespace hetd::gpu::hip {

inline constexpr Code kInvalidDevice = 101;

inline constexpr int kCopyByAddresses = 4;
inline constexpr uintptr_t kLaunchEnd = 3;

// hipDeviceProp_t changes between releases. Each is smaller than this, and starts with the name.
inline constexpr size_t kPropertiesBytes = 8192;
inline constexpr size_t kNameBytes = 256;

inline constexpr BlasEnums kBlasEnums = {.transposed = {111, 112},
                                         .adjoint = 113,
                                         .upper = {122, 121},
                                         .right_side = {141, 142},
                                         .unit_diagonal = {131, 132},
                                         .blas_unsupported = 7,
                                         .solver_unsupported = 7};

struct Api {
#define HETD_DECLARE(result, name, parameters) result(*name) parameters = nullptr;
  // NOLINTNEXTLINE(readability-identifier-naming): HIP's names.
  HETD_HIP_FUNCTIONS(HETD_DECLARE)
#undef HETD_DECLARE
};

}  // namespace hetd::gpu::hip
