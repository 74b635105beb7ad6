#include "tests/bench/cuda_peer.h"

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/gpu/cuda.h"
#include "kernels/backends/gpu/cuda_abi.h"

namespace hetd::bench {
namespace {

// cublasPointerMode_t.
constexpr int kScalarsOnHost = 0;
constexpr int kScalarsOnDevice = 1;

constexpr int kFillLower = 0;  // cublasFillMode_t.

absl::Status LibraryStatus(int code, const char* action) {
  if (code == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(action, " failed with error ", code));
}

absl::Status StartLibrary(const gpu::HandleCalls& library, gpu::StreamHandle stream,
                          gpu::LibraryHandle& handle) {
  HETD_RETURN_IF_ERROR(LibraryStatus(library.create(&handle), "making a library's handle"));
  return LibraryStatus(library.set_stream(handle, stream), "setting a library's stream");
}

}  // namespace

absl::StatusOr<std::unique_ptr<CudaPeer>> CudaPeer::Open() {
  HETD_ASSIGN_OR_RETURN(gpu::Vendor vendor, gpu::OpenCuda());
  auto peer = absl::WrapUnique(new CudaPeer(std::move(vendor)));
  if (const absl::Status status = peer->Bind(); !status.ok()) {
    return absl::FailedPreconditionError(status.message());
  }
  HETD_RETURN_IF_ERROR(peer->Start());
  return peer;
}

absl::Status CudaPeer::Bind() {
  const gpu::Folders& folders = gpu::CudaFolders();
  HETD_ASSIGN_OR_RETURN(const SharedLibrary driver, gpu::OpenFirst(folders, {"libcuda.so.1"}));
  HETD_ASSIGN_OR_RETURN(const SharedLibrary blas,
                        gpu::OpenFirst(folders, vendor_.libraries->names().blas_sonames));
  HETD_ASSIGN_OR_RETURN(const SharedLibrary solver,
                        gpu::OpenFirst(folders, vendor_.libraries->names().solver_sonames));
  absl::Status status = vendor_.libraries->blas().status();
  status.Update(vendor_.libraries->solver().status());
  status.Update(driver.Bind("cuDeviceGetAttribute", attribute_));
  status.Update(driver.Bind("cuMemAllocHost_v2", allocate_pinned_));
  status.Update(driver.Bind("cuMemFreeHost", free_pinned_));
  status.Update(driver.Bind("cuMemcpyAsync", copy_));
  status.Update(driver.Bind("cuStreamSynchronize", synchronize_));
  status.Update(blas.Bind("cublasSetPointerMode_v2", set_pointer_mode_));
  status.Update(blas.Bind("cublasDaxpy_v2", axpy_));
  status.Update(blas.Bind("cublasDdot_v2", dot_));
  status.Update(solver.Bind("cusolverDnDpotrf_bufferSize", potrf_work_));
  status.Update(solver.Bind("cusolverDnDpotrf", potrf_));
  status.Update(solver.Bind("cusolverDnDSgesv_bufferSize", gesv_work_));
  status.Update(solver.Bind("cusolverDnDSgesv", gesv_));
  return status;
}

absl::Status CudaPeer::Start() {
  const gpu::Driver& driver = vendor_.driver;
  int device = 0;
  void* context = nullptr;
  HETD_RETURN_IF_ERROR(Check(driver.device_at(&device, 0), "cuDeviceGet"));
  int mode = 0;
  attribute_(&mode, gpu::cuda::kComputeModeAttribute, device);
  if (mode == gpu::cuda::kExclusiveProcessMode) {
    return absl::FailedPreconditionError(
        "the GPU is in exclusive-process mode, and hetd and its peer each need a context");
  }
  HETD_RETURN_IF_ERROR(Check(driver.retain(device, &context), "making a context"));
  HETD_RETURN_IF_ERROR(Check(driver.make_current(device, context), "cuCtxSetCurrent"));
  HETD_RETURN_IF_ERROR(
      Check(driver.create_stream(&stream_, gpu::kStreamNonBlocking, 0), "making a stream"));
  HETD_RETURN_IF_ERROR(StartLibrary(*vendor_.libraries->blas(), stream_, blas_));
  return StartLibrary(*vendor_.libraries->solver(), stream_, solver_);
}

absl::Status CudaPeer::Axpy(int n, double alpha, const double* x, double* y) const {
  set_pointer_mode_(blas_, kScalarsOnHost);
  return LibraryStatus(axpy_(blas_, n, &alpha, x, 1, y, 1), "cublasDaxpy");
}

absl::Status CudaPeer::Dot(int n, const double* x, const double* y, double* result) const {
  set_pointer_mode_(blas_, kScalarsOnDevice);
  return LibraryStatus(dot_(blas_, n, x, 1, y, 1, result), "cublasDdot");
}

absl::StatusOr<CudaPeer::System> CudaPeer::Prepare(Routine routine, int n) const {
  System system{routine, n};
  HETD_ASSIGN_OR_RETURN(system.a, OnDevice<double>(int64_t{n} * n));
  HETD_ASSIGN_OR_RETURN(system.b, OnDevice<double>(n));
  HETD_ASSIGN_OR_RETURN(system.column, OnDevice<double>(n));
  HETD_ASSIGN_OR_RETURN(system.info_and_pivots, OnDevice<int>(1 + n));
  double* const a = system.a.get();
  int elements = 0, code = 0;
  if (routine == Routine::kMixedSolve) {
    code = gesv_work_(solver_, n, 1, a, n, &system.info_and_pivots[1], system.b.get(), n,
                      system.column.get(), n, nullptr, &system.work_size);
  } else {
    code = routine == Routine::kLu
               ? vendor_.libraries->solver()->f64.getrf_work(solver_, n, n, a, n, &elements)
               : potrf_work_(solver_, kFillLower, n, a, n, &elements);
    system.work_size = elements;
  }
  HETD_RETURN_IF_ERROR(LibraryStatus(code, "sizing cuSOLVER's workspace"));
  const size_t doubles = system.work_size / (routine == Routine::kMixedSolve ? sizeof(double) : 1);
  HETD_ASSIGN_OR_RETURN(system.work, OnDevice<double>(static_cast<int64_t>(doubles) + 1));
  return system;
}

absl::Status CudaPeer::Solve(const System& system) const {
  const int n = system.n;
  double *const a = system.a.get(), *const column = system.column.get(),
                *const work = system.work.get();
  int* const info = system.info_and_pivots.get();
  if (system.routine == Routine::kLu) {
    return LibraryStatus(vendor_.libraries->solver()->f64.getrf(
                             solver_, n, n, a, n, work, reinterpret_cast<int*>(column), info),
                         "cusolverDnDgetrf");
  }
  if (system.routine == Routine::kCholesky) {
    return LibraryStatus(
        potrf_(solver_, kFillLower, n, a, n, work, static_cast<int>(system.work_size), info),
        "cusolverDnDpotrf");
  }
  int iterations = 0;
  return LibraryStatus(gesv_(solver_, n, 1, a, n, info + 1, system.b.get(), n, column, n, work,
                             system.work_size, &iterations, info),
                       "cusolverDnDSgesv");
}

}  // namespace hetd::bench
