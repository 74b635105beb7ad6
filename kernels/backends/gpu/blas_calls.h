// The routines of a vendor's BLAS and solver, as tables of functions. Each returns 0 for success.
//
// hipBLAS and hipSOLVER's "Dn" interface copy NVIDIA's signatures, and differ only in their
// enumerations. These routines are the same in ROCm 5, 6 and 7: the complex types changed their
// names but not their layout. TRMM is left out, since ROCm 6 gave it two more parameters.
#pragma once

#include <complex>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/shared_library.h"
#include "kernels/backends/gpu/driver.h"

namespace hetd::gpu {

using LibraryHandle = struct OpaqueLibrary*;

struct HandleCalls {
  int (*create)(LibraryHandle*) = nullptr;
  int (*destroy)(LibraryHandle) = nullptr;
  int (*set_stream)(LibraryHandle, StreamHandle) = nullptr;
  int (*set_atomics)(LibraryHandle, int allowed) = nullptr;  // Only a BLAS has it.
  int (*set_math)(LibraryHandle, int mode) = nullptr;        // Called only on cuBLAS.

  static constexpr int kDefaultMath = 0, kTf32Math = 3;
};

// Enumerations, the arrays indexed by a flag: cuBLAS counts from 0, and hipBLAS as CBLAS does.
struct BlasEnums {
  int transposed[2];
  int adjoint;
  int upper[2];
  int right_side[2];
  int unit_diagonal[2];
  int blas_unsupported;  // The statuses with which a call is declined.
  int solver_unsupported;
};

// Scalars are on the host. Arrays of addresses are on the device, and so is `info` unless noted.
template <typename T>
struct BlasCalls {
  using Real = decltype(std::real(T{}));

  int (*gemv)(LibraryHandle, int operation, int m, int n, const T* alpha, const T* a, int lda,
              const T* x, int incx, const T* beta, T* y, int incy) = nullptr;
  int (*gemm)(LibraryHandle, int operation_a, int operation_b, int m, int n, int k, const T* alpha,
              const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) = nullptr;
  int (*gemm_batched)(LibraryHandle, int operation_a, int operation_b, int m, int n, int k,
                      const T* alpha, const T* a, int lda, int64_t next_a, const T* b, int ldb,
                      int64_t next_b, const T* beta, T* c, int ldc, int64_t next_c,
                      int count) = nullptr;
  int (*syrk)(LibraryHandle, int fill, int operation, int n, int k, const T* alpha, const T* a,
              int lda, const T* beta, T* c, int ldc) = nullptr;
  // SYRK again, for a real type.
  int (*herk)(LibraryHandle, int fill, int operation, int n, int k, const Real* alpha, const T* a,
              int lda, const Real* beta, T* c, int ldc) = nullptr;
  int (*trsm)(LibraryHandle, int side, int fill, int operation, int diagonal, int m, int n,
              const T* alpha, const T* a, int lda, T* b, int ldb) = nullptr;
  int (*trsm_batched)(LibraryHandle, int side, int fill, int operation, int diagonal, int m, int n,
                      const T* alpha, const T* const* a, int lda, T* const* b, int ldb,
                      int count) = nullptr;

  // Null in a hipBLAS that was built without rocSOLVER.
  int (*getrf_batched)(LibraryHandle, int n, T* const* a, int lda, int* pivots, int* info,
                       int count) = nullptr;
  int (*geqrf_batched)(LibraryHandle, int m, int n, T* const* a, int lda, T* const* tau,
                       int* info_on_host, int count) = nullptr;
};

// cuSOLVER counts a workspace's `size` in elements and hipSOLVER in bytes, so that many elements
// suit both.
template <typename T>
struct SolverCalls {
  int (*getrf_work)(LibraryHandle, int m, int n, T* a, int lda, int* size) = nullptr;
  int (*getrf)(LibraryHandle, int m, int n, T* a, int lda, T* work, int* pivots,
               int* info) = nullptr;
  int (*potrf_work)(LibraryHandle, int fill, int n, T* a, int lda, int* size) = nullptr;
  int (*potrf)(LibraryHandle, int fill, int n, T* a, int lda, T* work, int size,
               int* info) = nullptr;
  int (*potrf_batched)(LibraryHandle, int fill, int n, T** a, int lda, int* info,
                       int count) = nullptr;
  int (*geqrf_work)(LibraryHandle, int m, int n, T* a, int lda, int* size) = nullptr;
  int (*geqrf)(LibraryHandle, int m, int n, T* a, int lda, T* tau, T* work, int size,
               int* info) = nullptr;
  // UNMQR, for a complex type.
  int (*ormqr_work)(LibraryHandle, int side, int operation, int m, int n, int k, const T* a,
                    int lda, const T* tau, const T* c, int ldc, int* size) = nullptr;
  int (*ormqr)(LibraryHandle, int side, int operation, int m, int n, int k, const T* a, int lda,
               const T* tau, T* c, int ldc, T* work, int size, int* info) = nullptr;
};

template <template <typename> typename Calls>
struct Library : HandleCalls {
  Calls<float> f32;
  Calls<double> f64;
  Calls<std::complex<float>> cf32;
  Calls<std::complex<double>> cf64;
};

// `suffix` follows the names that cuBLAS's first interface had too.
absl::StatusOr<Library<BlasCalls>> BindBlas(const SharedLibrary& file, const std::string& prefix,
                                            const std::string& suffix);
absl::StatusOr<Library<SolverCalls>> BindSolver(const SharedLibrary& file,
                                                const std::string& prefix);

}  // namespace hetd::gpu
