// cuBLAS and cuSOLVER in this process, as a program that links them would use them.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/backends/gpu/platform.h"
#include "tests/bench/dense_problem.h"

namespace hetd::bench {

// On the first GPU, from one thread. Operations are queued on one stream, and Finish waits for
// them.
class CudaPeer {
 public:
  template <typename T>
  using Array = std::shared_ptr<T[]>;

  // NotFound on a node without an NVIDIA GPU, and not for a GPU that lacks a library.
  static absl::StatusOr<std::unique_ptr<CudaPeer>> Open();

  template <typename T>
  absl::StatusOr<Array<T>> OnDevice(int64_t count) const {
    return Allocate<T>(count, vendor_.driver.allocate, vendor_.driver.deallocate);
  }
  template <typename T>
  absl::StatusOr<Array<T>> Pinned(int64_t count) const {
    return Allocate<T>(count, allocate_pinned_, free_pinned_);
  }

  // Pins ordinary memory, until the result is destroyed.
  absl::StatusOr<std::shared_ptr<void>> Pin(double* data, int64_t count) const {
    constexpr unsigned kAsHetdDoes = gpu::kPinForAllDevices | gpu::kPinMapped;
    absl::Status status =
        Check(vendor_.driver.pin(data, count * sizeof(double), kAsHetdDoes), "pinning");
    if (!status.ok()) return status;
    return std::shared_ptr<void>(data, vendor_.driver.unpin);
  }

  template <typename T>
  absl::Status Copy(const T* from, T* to, int64_t count) const {
    return Check(copy_(to, from, count * sizeof(T), stream_), "cuMemcpyAsync");
  }
  absl::Status Axpy(int n, double alpha, const double* x, double* y) const;
  // The result stays on the device.
  absl::Status Dot(int n, const double* x, const double* y, double* result) const;

  // On the device, for LU, Cholesky or the mixed solve. `column` is as in DenseProblem::Check.
  struct System {
    Routine routine;
    int n;
    Array<double> a, b, column;
    Array<int> info_and_pivots;
    Array<double> work{};
    size_t work_size = 0;  // In the routine's own unit.
  };
  absl::StatusOr<System> Prepare(Routine routine, int n) const;
  absl::Status Solve(const System& system) const;

  absl::Status Finish() const { return Check(synchronize_(stream_), "cuStreamSynchronize"); }

 private:
  using Handle = gpu::LibraryHandle;

  explicit CudaPeer(gpu::Vendor vendor) : vendor_(std::move(vendor)) {}
  absl::Status Bind();
  absl::Status Start();
  absl::Status Check(gpu::Code code, const char* action) const {
    return vendor_.driver.ToStatus(code, action);
  }

  template <typename T>
  absl::StatusOr<Array<T>> Allocate(int64_t count, gpu::Code (*allocate)(void**, size_t),
                                    gpu::Code (*release)(void*)) const {
    void* address = nullptr;
    absl::Status status = Check(allocate(&address, count * sizeof(T)), "allocating memory");
    if (!status.ok()) return status;
    return Array<T>(static_cast<T*>(address), release);
  }

  const gpu::Vendor vendor_;
  gpu::StreamHandle stream_ = nullptr;
  Handle blas_ = nullptr;
  Handle solver_ = nullptr;

  // What the back end has no use for.
  gpu::Code (*attribute_)(int*, int key, int device) = nullptr;
  gpu::Code (*allocate_pinned_)(void**, size_t) = nullptr;
  gpu::Code (*free_pinned_)(void*) = nullptr;
  gpu::Code (*copy_)(void*, const void*, size_t, gpu::StreamHandle) = nullptr;
  gpu::Code (*synchronize_)(gpu::StreamHandle) = nullptr;
  int (*set_pointer_mode_)(Handle, int) = nullptr;
  int (*axpy_)(Handle, int, const double*, const double*, int, double*, int) = nullptr;
  int (*dot_)(Handle, int, const double*, int, const double*, int, double*) = nullptr;
  int (*potrf_work_)(Handle, int uplo, int n, double* a, int lda, int* elements) = nullptr;
  int (*potrf_)(Handle, int uplo, int n, double* a, int lda, double* work, int elements,
                int* info) = nullptr;
  int (*gesv_work_)(Handle, int n, int nrhs, double* a, int lda, int* pivots, double* b, int ldb,
                    double* x, int ldx, void* work, size_t* bytes) = nullptr;
  int (*gesv_)(Handle, int n, int nrhs, double* a, int lda, int* pivots, double* b, int ldb,
               double* x, int ldx, void* work, size_t bytes, int* iterations, int* info) = nullptr;
};

}  // namespace hetd::bench
