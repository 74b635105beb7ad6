// hetd's declarations for CUDA, against the toolkit's headers.

#include "kernels/backends/gpu/cuda_abi.h"

#include <cstddef>

#include "kernels/backends/gpu/compiler.h"
#include "kernels/backends/gpu/cuda.h"
#include "tests/conformance/abi.h"
#include "tests/support/status_matchers.h"

#if __has_include(<cusolverDn.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <cusolverDn.h>
#include <nvrtc.h>
#endif

namespace hetd::gpu {
namespace {

#if __has_include(<cusolverDn.h>)

using conformance::Convention;

// clang-format off
TEST(CudaAbiTest, FunctionsAreAsInTheHeaders) {
#define HETD_CHECK(name, cuda, hip, parameters) HETD_EXPECT_SAME_CALL(Driver::name, cuda)
  HETD_GPU_FUNCTIONS(HETD_CHECK)
#undef HETD_CHECK
#define HETD_CHECK(name, parameters) HETD_EXPECT_SAME_CALL(cuda::Api::name, name)
  HETD_CUDA_FUNCTIONS(HETD_CHECK)
#undef HETD_CHECK
#define HETD_CHECK(name, cuda, hip, parameters) \
  HETD_EXPECT_SAME_CALL(Compiler::Api::name, nvrtc##cuda)
  HETD_COMPILER_FUNCTIONS(HETD_CHECK)
#undef HETD_CHECK
  HETD_EXPECT_SAME_CALL(Driver::parameter, cuFuncGetParamInfo)
}

TEST(CudaAbiTest, LibrariesAreAsInTheHeaders) {
  HETD_EXPECT_SAME_CALL(HandleCalls::create, cublasCreate_v2)
  HETD_EXPECT_SAME_CALL(HandleCalls::create, cusolverDnCreate)
  HETD_EXPECT_SAME_CALL(HandleCalls::destroy, cublasDestroy_v2)
  HETD_EXPECT_SAME_CALL(HandleCalls::destroy, cusolverDnDestroy)
  HETD_EXPECT_SAME_CALL(HandleCalls::set_stream, cublasSetStream_v2)
  HETD_EXPECT_SAME_CALL(HandleCalls::set_stream, cusolverDnSetStream)
  HETD_EXPECT_SAME_CALL(HandleCalls::set_atomics, cublasSetAtomicsMode)
  HETD_EXPECT_SAME_CALL(HandleCalls::set_math, cublasSetMathMode)
#define HETD_CHECK(T, letter, herk_name, ormqr_name)                                            \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::gemv, cublas##letter##gemv_v2)                            \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::gemm, cublas##letter##gemm_v2)                            \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::gemm_batched, cublas##letter##gemmStridedBatched)         \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::syrk, cublas##letter##syrk_v2)                            \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::herk, cublas##letter##herk_name##_v2)                     \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::trsm, cublas##letter##trsm_v2)                            \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::trsm_batched, cublas##letter##trsmBatched)                \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::getrf_batched, cublas##letter##getrfBatched)              \
  HETD_EXPECT_SAME_CALL(BlasCalls<T>::geqrf_batched, cublas##letter##geqrfBatched)              \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::getrf_work, cusolverDn##letter##getrf_bufferSize)       \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::getrf, cusolverDn##letter##getrf)                       \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::potrf_work, cusolverDn##letter##potrf_bufferSize)       \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::potrf, cusolverDn##letter##potrf)                       \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::potrf_batched, cusolverDn##letter##potrfBatched)        \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::geqrf_work, cusolverDn##letter##geqrf_bufferSize)       \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::geqrf, cusolverDn##letter##geqrf)                       \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::ormqr_work, cusolverDn##letter##ormqr_name##_bufferSize) \
  HETD_EXPECT_SAME_CALL(SolverCalls<T>::ormqr, cusolverDn##letter##ormqr_name)
  HETD_CHECK(float, S, syrk, ormqr)
  HETD_CHECK(double, D, syrk, ormqr)
  HETD_CHECK(std::complex<float>, C, herk, unmqr)
  HETD_CHECK(std::complex<double>, Z, herk, unmqr)
#undef HETD_CHECK
}  // clang-format on

// Opening them needs no GPU.
TEST(CudaAbiTest, TheRealLibrariesHaveEveryRoutine) {
  const auto blas = OpenFirst(CudaFolders(), {"libcublas.so.13", "libcublas.so.12"});
  const auto solver = OpenFirst(CudaFolders(), {"libcusolver.so.12", "libcusolver.so.11"});
  if (!blas.ok() || !solver.ok()) GTEST_SKIP() << blas.status() << "; " << solver.status();
  EXPECT_OK(BindSolver(*solver, "cusolverDn"));
  ASSERT_OK_AND_ASSIGN(const auto calls, BindBlas(*blas, "cublas", "_v2"));
  EXPECT_TRUE(calls.set_atomics && calls.cf64.getrf_batched && calls.cf64.geqrf_batched);
}

TEST(CudaAbiTest, ConstantsAreAsInTheHeaders) {
  using cuda::Copy3d;
  constexpr size_t kTo = offsetof(Copy3d, to);
  const BlasEnums& blas = cuda::kBlasEnums;
  conformance::ExpectEqual({
      {kSuccess, CUDA_SUCCESS},
      {kInvalidValue, CUDA_ERROR_INVALID_VALUE},
      {kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
      {kNoDevice, CUDA_ERROR_NO_DEVICE},
      {kUncorrectableEcc, CUDA_ERROR_ECC_UNCORRECTABLE},
      {kOperatingSystem, CUDA_ERROR_OPERATING_SYSTEM},
      {kNotFound, CUDA_ERROR_NOT_FOUND},
      {kNotReady, CUDA_ERROR_NOT_READY},
      {kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS},
      {kLaunchOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES},
      {kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT},
      {kAssert, CUDA_ERROR_ASSERT},
      {kHardwareStackError, CUDA_ERROR_HARDWARE_STACK_ERROR},
      {kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED},
      {kDeviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE},
      {kNotPermitted, CUDA_ERROR_NOT_PERMITTED},
      {cuda::kUnknown, CUDA_ERROR_UNKNOWN},
      {cuda::kComputeModeAttribute, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE},
      {cuda::kProhibitedMode, CU_COMPUTEMODE_PROHIBITED},
      {cuda::kExclusiveProcessMode, CU_COMPUTEMODE_EXCLUSIVE_PROCESS},
      {sizeof(cuda::Uuid), sizeof(CUuuid)},
      {cuda::kStubLibrary, CUDA_ERROR_STUB_LIBRARY},
      {cuda::kSystemNotReady, CUDA_ERROR_SYSTEM_NOT_READY},
      {cuda::kDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH},
      {kPinForAllDevices, CU_MEMHOSTREGISTER_PORTABLE},
      {kPinMapped, CU_MEMHOSTREGISTER_DEVICEMAP},
      {kPinReadOnly, CU_MEMHOSTREGISTER_READ_ONLY},
      {kStreamNonBlocking, CU_STREAM_NON_BLOCKING},
      {kEventBlocking, CU_EVENT_BLOCKING_SYNC},
      {kEventUntimed, CU_EVENT_DISABLE_TIMING},
      {kLargestGroupAttribute, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
      {kLaunchBuffer, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT},
      {kLaunchBufferSize, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT},
      {cuda::kLaunchEnd, CU_LAUNCH_PARAM_END_AS_INT},
      {cuda::kComputeMajorAttribute, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {cuda::kComputeMinorAttribute, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {cuda::kUsesHostAddressesAttribute,
       CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM},
      {cuda::kUnifiedMemoryType, CU_MEMORYTYPE_UNIFIED},
      {Compiler::kCompilationError, NVRTC_ERROR_COMPILATION},
      {blas.transposed[0], CUBLAS_OP_N},
      {blas.transposed[1], CUBLAS_OP_T},
      {blas.upper[0], CUBLAS_FILL_MODE_LOWER},
      {blas.upper[1], CUBLAS_FILL_MODE_UPPER},
      {blas.right_side[0], CUBLAS_SIDE_LEFT},
      {blas.right_side[1], CUBLAS_SIDE_RIGHT},
      {blas.adjoint, CUBLAS_OP_C},
      {blas.unit_diagonal[0], CUBLAS_DIAG_NON_UNIT},
      {blas.unit_diagonal[1], CUBLAS_DIAG_UNIT},
      {blas.blas_unsupported, CUBLAS_STATUS_NOT_SUPPORTED},
      {blas.solver_unsupported, CUSOLVER_STATUS_NOT_SUPPORTED},
      {0, CUBLAS_ATOMICS_NOT_ALLOWED},
      {HandleCalls::kDefaultMath, CUBLAS_DEFAULT_MATH},
      {HandleCalls::kTf32Math, CUBLAS_TF32_TENSOR_OP_MATH},
      {sizeof(Copy3d), sizeof(CUDA_MEMCPY3D)},
      {offsetof(Copy3d::End, type), offsetof(CUDA_MEMCPY3D, srcMemoryType)},
      {offsetof(Copy3d::End, address), offsetof(CUDA_MEMCPY3D, srcDevice)},
      {offsetof(Copy3d::End, pitch), offsetof(CUDA_MEMCPY3D, srcPitch)},
      {offsetof(Copy3d::End, height), offsetof(CUDA_MEMCPY3D, srcHeight)},
      {kTo + offsetof(Copy3d::End, type), offsetof(CUDA_MEMCPY3D, dstMemoryType)},
      {kTo + offsetof(Copy3d::End, address), offsetof(CUDA_MEMCPY3D, dstDevice)},
      {kTo + offsetof(Copy3d::End, pitch), offsetof(CUDA_MEMCPY3D, dstPitch)},
      {offsetof(Copy3d, width), offsetof(CUDA_MEMCPY3D, WidthInBytes)},
      {offsetof(Copy3d, height), offsetof(CUDA_MEMCPY3D, Height)},
      {offsetof(Copy3d, depth), offsetof(CUDA_MEMCPY3D, Depth)},
  });
}

#else

TEST(CudaAbiTest, IsAsInTheHeaders) { GTEST_SKIP() << "the CUDA toolkit is not installed"; }

#endif

}  // namespace
}  // namespace hetd::gpu
