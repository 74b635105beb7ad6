// What cuBLAS and hipBLAS export. library.h says how a call is checked and carried out.
#include <complex>
#include <span>
#include <vector>

#include "tests/doubles/gpu/library.h"

namespace hetd::doubles::blas {
namespace {

using enum Outcome;

template <typename... T>
bool AreScalars(const LibraryHandle& handle, const T*... scalars) {
  return !handle.has_scalars_on_device && (IsOnHost(handle, scalars) && ...);
}

// What is stored of a matrix that has this shape after the operation.
template <typename T>
Operand<T> Before(Operation operation, const T* data, int rows, int cols, int stride,
                  int64_t next = 0) {
  if (operation != Operation::kNone) std::swap(rows, cols);
  return {data, rows, cols, stride, next};
}

// A copy with 11 bits of each part. The rest is cut off, which is the worst that tensor cores do.
template <typename T>
Matrix<T> InTf32(Matrix<T> x, std::vector<T>& room) {
  room.resize(x.rows * x.cols);
  for (int64_t i = 0; i < std::ssize(room); ++i) room[i] = x(i % x.rows, i / x.rows);
  for (RealOf<T>& part : std::span(reinterpret_cast<RealOf<T>*>(room.data()),
                                   room.size() * sizeof(T) / sizeof(RealOf<T>))) {
    part = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(part)) & ~0x1fffU);
  }
  return {room.data(), x.rows, x.cols, 1, x.rows};
}

template <typename T>
Outcome Gemm(const LibraryHandle& handle, int operation_a, int operation_b, int m, int n, int k,
             const T* alpha, const T* a, int lda, int64_t next_a, const T* b, int ldb,
             int64_t next_b, const T* beta, T* c, int ldc, int64_t next_c, int count) {
  const auto on_a = OperationOf(handle, operation_a), on_b = OperationOf(handle, operation_b);
  if (!on_a || !on_b || !AreScalars(handle, alpha, beta) || (count > 1 && next_c == 0)) {
    return kInvalidValue;
  }
  return Enqueue(
      handle, count,
      [on_a, on_b, alpha = *alpha, beta = *beta, uses_tf32 = handle.uses_tf32](
          Matrix<T> x, Matrix<T> y, Matrix<T> z) {
        std::vector<T> short_x, short_y;
        if (uses_tf32 && sizeof(RealOf<T>) == 4) {
          x = InTf32(x, short_x);
          y = InTf32(y, short_y);
        }
        Multiply(alpha, x.After(*on_a), y.After(*on_b), beta, z);
      },
      Before(*on_a, a, m, k, lda, next_a), Before(*on_b, b, k, n, ldb, next_b),
      Operand<T>{c, m, n, ldc, next_c});
}

// Here m and n are those of a as it is stored.
template <typename T>
Outcome Gemv(const LibraryHandle& handle, int operation, int m, int n, const T* alpha, const T* a,
             int lda, const T* x, int incx, const T* beta, T* y, int incy) {
  const auto on_a = OperationOf(handle, operation);
  if (!on_a || !AreScalars(handle, alpha, beta)) return kInvalidValue;
  const bool is_plain = on_a == Operation::kNone;
  return Enqueue(
      handle, 1,
      [on_a, alpha = *alpha, beta = *beta](Matrix<T> matrix, Matrix<T> from, Matrix<T> to) {
        Multiply(alpha, matrix.After(*on_a), from.Transposed(), beta, to.Transposed());
      },
      Operand<T>{a, m, n, lda}, Operand<T>{x, 1, is_plain ? n : m, incx},
      Operand<T>{y, 1, is_plain ? m : n, incy});
}

// It is HERK if the scalars are of another type than the elements.
template <typename T, typename Scalar>
Outcome Syrk(const LibraryHandle& handle, int fill, int operation, int n, int k,
             const Scalar* alpha, const T* a, int lda, const Scalar* beta, T* c, int ldc) {
  constexpr bool kHermitian = !std::is_same_v<T, Scalar>;
  const auto upper = kUpper.Of(handle, fill);
  const auto on_a = OperationOf(handle, operation);
  if (!upper || !on_a || !AreScalars(handle, alpha, beta) ||
      (kIsComplex<T> && on_a == (kHermitian ? Operation::kTranspose : Operation::kAdjoint))) {
    return kInvalidValue;
  }
  return Enqueue(
      handle, 1,
      [upper, on_a, alpha = T(*alpha), beta = T(*beta)](Matrix<T> x, Matrix<T> z) {
        UpdateTriangle(*upper, kHermitian, alpha, x.After(*on_a), beta, z);
      },
      Before(*on_a, a, n, k, lda), Operand<T>{c, n, n, ldc});
}

// The triangle's order is filled in here.
template <typename T>
Outcome Trsm(const LibraryHandle& handle, int side, int fill, int operation, int diagonal,
             const T* alpha, Operand<T> a, Operand<T> b, int count) {
  const auto right = kRight.Of(handle, side), upper = kUpper.Of(handle, fill);
  const auto unit = kUnit.Of(handle, diagonal);
  const auto on_a = OperationOf(handle, operation);
  if (!right || !upper || !on_a || !unit || !AreScalars(handle, alpha)) return kInvalidValue;
  if (*alpha != T(1)) return kNotSupported;
  a.rows = a.cols = *right ? b.cols : b.rows;
  return Enqueue(
      handle, count,
      [=](Matrix<T> t, Matrix<T> x) {
        // x t = b is tᵀ xᵀ = bᵀ.
        const bool flips = (on_a != Operation::kNone) != *right;
        Substitute(*upper != flips, *unit, t.After(*on_a).Transposed(*right), x.Transposed(*right));
      },
      a, b);
}

template <typename T>
Outcome GetrfBatched(const LibraryHandle& handle, int n, T* const* a, int lda, int* pivots,
                     int* info, int count) {
  const auto results = Operand<int>::Column(info, 1);
  return Enqueue(
      handle, count,
      [pivoting = pivots != nullptr](Matrix<T> lu, Matrix<int> rows, Matrix<int> result) {
        result(0, 0) = FactorLu(lu, pivoting ? rows.data : nullptr);
      },
      Operand<T>::Listed(a, n, n, lda),
      pivots != nullptr ? Operand<int>::Column(pivots, n) : results, results);
}

template <typename T>
Outcome GeqrfBatched(const LibraryHandle& handle, int m, int n, T* const* a, int lda, T* const* tau,
                     int* info, int count) {
  if (!IsOnHost(handle, info)) return kInvalidValue;
  *info = 0;
  return Enqueue(handle, count, FactorQr<T>, Operand<T>::Listed(a, m, n, lda),
                 Operand<T>::Listed(tau, std::min(m, n), 1, std::min(m, n)));
}

// Nothing here uses them.
Outcome SetAtomics(const LibraryHandle&, int mode) {
  return mode == 0 || mode == 1 ? kSuccess : kInvalidValue;
}

// These two are for the benchmarks' peer, and take only what that gives them.
Outcome Axpy(const LibraryHandle& handle, int n, const double* alpha, const double* x, double* y) {
  if (!AreScalars(handle, alpha)) return kInvalidValue;
  return Enqueue(
      handle, 1,
      [alpha = *alpha](Matrix<double> from, Matrix<double> to) {
        for (int64_t i = 0; i < to.rows; ++i) to(i, 0) += alpha * from(i, 0);
      },
      Operand<double>::Column(x, n), Operand<double>::Column(y, n));
}

Outcome Dot(const LibraryHandle& handle, int n, const double* x, const double* y, double* result) {
  using M = Matrix<double>;
  if (!handle.has_scalars_on_device) return kInvalidValue;
  return Enqueue(
      handle, 1, [](M a, M b, M c) { Multiply(1.0, a.Transposed(), b, 0.0, c); },
      Operand<double>::Column(x, n), Operand<double>::Column(y, n),
      Operand<double>::Column(result, 1));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the vendors' names.
// clang-format off
#define HETD_BLAS(name, suffix, ...)                           \
  HETD_ROUTINE(Cuda, kBlas, cublas##name##suffix, __VA_ARGS__) \
  HETD_ROUTINE(Hip, kBlas, hipblas##name, __VA_ARGS__)

HETD_EXPORT_HANDLE_CALLS(Cuda, kBlas, cublas, _v2)
HETD_EXPORT_HANDLE_CALLS(Hip, kBlas, hipblas, )
HETD_BLAS(SetAtomicsMode, , (void* id, int mode), SetAtomics(handle, mode))
HETD_ROUTINE(Cuda, kBlas, cublasSetMathMode, (void* id, int mode),
             mode == 0 || mode == 3 ? Set(handle.uses_tf32, mode == 3) : kInvalidValue)

#define HETD_SYRK(name, T, Scalar)                                                                 \
  HETD_BLAS(name, _v2,                                                                             \
            (void* id, int fill, int operation, int n, int k, const Scalar* alpha, const T* a,     \
             int lda, const Scalar* beta, T* c, int ldc),                                          \
            Syrk(handle, fill, operation, n, k, alpha, a, lda, beta, c, ldc))

#define HETD_BLAS_CALLS(letter, T)                                                                 \
  HETD_SYRK(letter##syrk, T, T)                                                                    \
  HETD_BLAS(letter##gemv, _v2,                                                                     \
            (void* id, int operation, int m, int n, const T* alpha, const T* a, int lda,           \
             const T* x, int incx, const T* beta, T* y, int incy),                                 \
            Gemv(handle, operation, m, n, alpha, a, lda, x, incx, beta, y, incy))                  \
  HETD_BLAS(letter##gemm, _v2,                                                                     \
            (void* id, int on_a, int on_b, int m, int n, int k, const T* alpha, const T* a,        \
             int lda, const T* b, int ldb, const T* beta, T* c, int ldc),                          \
            Gemm(handle, on_a, on_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1))    \
  HETD_BLAS(letter##gemmStridedBatched, ,                                                          \
            (void* id, int on_a, int on_b, int m, int n, int k, const T* alpha, const T* a,        \
             int lda, int64_t next_a, const T* b, int ldb, int64_t next_b, const T* beta, T* c,    \
             int ldc, int64_t next_c, int count),                                                  \
            Gemm(handle, on_a, on_b, m, n, k, alpha, a, lda, next_a, b, ldb, next_b, beta, c, ldc, \
                 next_c, count))                                                                   \
  HETD_BLAS(letter##trsm, _v2,                                                                     \
            (void* id, int side, int fill, int operation, int diagonal, int m, int n,              \
             const T* alpha, const T* a, int lda, T* b, int ldb),                                  \
            Trsm<T>(handle, side, fill, operation, diagonal, alpha, {a, 0, 0, lda},                \
                    {b, m, n, ldb}, 1))                                                            \
  HETD_BLAS(letter##trsmBatched, ,                                                                 \
            (void* id, int side, int fill, int operation, int diagonal, int m, int n,              \
             const T* alpha, const T* const* a, int lda, T* const* b, int ldb, int count),         \
            Trsm(handle, side, fill, operation, diagonal, alpha, Operand<T>::Listed(a, 0, 0, lda), \
                 Operand<T>::Listed(b, m, n, ldb), count))                                         \
  HETD_BLAS(letter##getrfBatched, ,                                                                \
            (void* id, int n, T* const* a, int lda, int* pivots, int* info, int count),            \
            GetrfBatched(handle, n, a, lda, pivots, info, count))                                  \
  HETD_BLAS(letter##geqrfBatched, ,                                                                \
            (void* id, int m, int n, T* const* a, int lda, T* const* tau, int* info, int count),   \
            GeqrfBatched(handle, m, n, a, lda, tau, info, count))
HETD_BLAS_CALLS(S, float)
HETD_BLAS_CALLS(D, double)
HETD_BLAS_CALLS(C, std::complex<float>)
HETD_BLAS_CALLS(Z, std::complex<double>)
HETD_SYRK(Cherk, std::complex<float>, float)
HETD_SYRK(Zherk, std::complex<double>, double)

HETD_ROUTINE(Cuda, kBlas, cublasSetPointerMode_v2, (void* id, int mode),
             Set(handle.has_scalars_on_device, mode == 1))
HETD_ROUTINE(Cuda, kBlas, cublasDaxpy_v2,
             (void* id, int n, const double* alpha, const double* x, int, double* y, int),
             Axpy(handle, n, alpha, x, y))
HETD_ROUTINE(Cuda, kBlas, cublasDdot_v2,
             (void* id, int n, const double* x, int, const double* y, int, double* result),
             Dot(handle, n, x, y, result))
// clang-format on
// NOLINTEND(readability-identifier-naming)

}  // namespace hetd::doubles::blas
