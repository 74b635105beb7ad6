// What cuBLAS, cuSOLVER, hipBLAS and hipSOLVER export, as plain loops on a stream's thread.
#include <algorithm>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "tests/doubles/gpu/gpu.h"

namespace hetd::doubles {
namespace {

// Callers only tell success from failure, so these are cuBLAS's codes for all four libraries.
constexpr int kNotInitialised = 1;
constexpr int kInvalidValue = 7;
constexpr int kExecutionFailed = 13;

struct Handle {
  int device;
  gpu::StreamHandle stream = nullptr;
  bool has_scalars_on_device = false;
};

// An enumeration's two values in cuBLAS and in hipBLAS, the one for "no" first.
struct Choice {
  int cuda[2];
  int hip[2];

  std::optional<bool> Of(const Gpu& self, int value) const {
    const auto [no, yes] = self.is_cuda() ? cuda : hip;
    return value == no || value == yes ? std::optional(value == yes) : std::nullopt;
  }
};
constexpr Choice kTransposed = {{0, 1}, {111, 112}};
constexpr Choice kUpper = {{0, 1}, {122, 121}};
constexpr Choice kUnit = {{0, 1}, {131, 132}};
constexpr Choice kRight = {{0, 1}, {141, 142}};

// A matrix that is stored by columns, at a device's address until it is resolved.
template <typename Element>
struct Matrix {
  static Matrix Stored(const Gpu& self, const Element* data, int rows, int cols, int stride) {
    return {static_cast<Element*>(self.SeenByDevice(data)), rows, cols, 1, stride};
  }
  Matrix Transposed(bool yes = true) const {
    return yes ? Matrix{data, cols, rows, col_step, row_step} : *this;
  }
  bool is_valid() const { return rows > 0 && cols > 0 && col_step >= rows; }
  Element& operator()(int64_t i, int64_t j) const { return data[i * row_step + j * col_step]; }

  // Pinned memory is at the same address, and may run on from one registration into the next.
  absl::Status Resolve(const Memory& memory) {
    const Element* last = &(*this)(rows - 1, cols - 1);
    const auto range = memory.Find(data);
    if (range && range->kind == Memory::Kind::kPinned) return memory.Resolve(last, 1).status();
    HETD_ASSIGN_OR_RETURN(const Memory::Bytes bytes,
                          memory.Resolve(data, (last + 1 - data) * sizeof(Element)));
    data = reinterpret_cast<Element*>(bytes.get());
    return absl::OkStatus();
  }

  Element* data;
  int64_t rows, cols, row_step, col_step;
};

// Queues `work` on the matrices, if they are valid.
template <typename Work, typename... Element>
int Enqueue(const Gpu& self, const Handle& handle, Work work, Matrix<Element>... matrices) {
  if (!(matrices.is_valid() && ...)) return kInvalidValue;
  const auto stream = self.FindStream(handle.stream);
  if (stream == nullptr || stream->device != handle.device) return kExecutionFailed;
  stream->queue.Enqueue([&memory = self.engine().memory(), work, matrices...]() mutable {
    absl::Status status;
    (status.Update(matrices.Resolve(memory)), ...);
    if (status.ok()) work(matrices...);
    return status;
  });
  return 0;
}

// As in BLAS, c is not read if beta is 0, nor a and b if alpha is.
template <typename Real>
void Multiply(Real alpha, Matrix<Real> a, Matrix<Real> b, Real beta, Matrix<Real> c) {
  for (int64_t j = 0; j < c.cols; ++j) {
    Real* const column = &c(0, j);
    for (int64_t i = 0; i < c.rows; ++i) column[i] = beta == 0 ? 0 : beta * column[i];
    for (int64_t k = 0; k < a.cols && alpha != 0; ++k) {
      const Real factor = alpha * b(k, j);
      for (int64_t i = 0; i < c.rows; ++i) column[i] += a(i, k) * factor;
    }
  }
}

// b = t⁻¹ b, for a lower triangle or an upper.
template <typename Real>
void Substitute(bool upper, bool unit, Matrix<Real> t, Matrix<Real> b) {
  const int64_t n = b.rows;
  for (int64_t j = 0; j < b.cols; ++j) {
    for (int64_t step = 0; step < n; ++step) {
      const int64_t k = upper ? n - 1 - step : step;
      if (!unit) b(k, j) *= 1 / t(k, k);
      for (int64_t i = upper ? 0 : k + 1; i < (upper ? k : n); ++i) b(i, j) -= t(i, k) * b(k, j);
    }
  }
}

// It multiplies by reciprocals as the libraries do, and so fails on subnormal pivots. Returns
// LAPACK's `info`.
template <typename Real>
int Factor(Matrix<Real> a, int* pivots) {
  int info = 0;
  for (int64_t k = 0; k < std::min(a.rows, a.cols); ++k) {
    if (pivots != nullptr) {
      int64_t best = k;
      for (int64_t i = k; i < a.rows; ++i)
        best = std::abs(a(i, k)) > std::abs(a(best, k)) ? i : best;
      pivots[k] = static_cast<int>(best + 1);
      for (int64_t j = 0; j < a.cols; ++j) std::swap(a(k, j), a(best, j));
    }
    if (a(k, k) == 0 && info == 0) info = static_cast<int>(k + 1);
    const Real reciprocal = 1 / a(k, k);
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) *= reciprocal;
    for (int64_t j = k + 1; j < a.cols; ++j) {
      for (int64_t i = k + 1; i < a.rows; ++i) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return info;
}

template <typename Real>
int Gemm(const Gpu& self, const Handle& handle, int transpose_a, int transpose_b, int m, int n,
         int k, Real alpha, const Real* a, int lda, const Real* b, int ldb, Real beta, Real* c,
         int ldc) {
  using M = Matrix<Real>;
  const auto ta = kTransposed.Of(self, transpose_a);
  const auto tb = kTransposed.Of(self, transpose_b);
  if (!ta || !tb) return kInvalidValue;
  return Enqueue(
      self, handle,
      [=](M x, M y, M z) { Multiply(alpha, x.Transposed(*ta), y.Transposed(*tb), beta, z); },
      M::Stored(self, a, *ta ? k : m, *ta ? m : k, lda),
      M::Stored(self, b, *tb ? n : k, *tb ? k : n, ldb), M::Stored(self, c, m, n, ldc));
}

template <typename Real>
int Trsm(const Gpu& self, const Handle& handle, int side, int fill, int transpose, int diagonal,
         int m, int n, Real alpha, const Real* a, int lda, Real* b, int ldb) {
  using M = Matrix<Real>;
  const auto right = kRight.Of(self, side);
  const auto upper = kUpper.Of(self, fill);
  const auto transposed = kTransposed.Of(self, transpose);
  const auto unit = kUnit.Of(self, diagonal);
  if (!right || !upper || !transposed || !unit || alpha != 1) return kInvalidValue;
  const bool flip = *transposed != *right;  // x t = b is tᵀ xᵀ = bᵀ.
  const int order = *right ? n : m;
  return Enqueue(
      self, handle,
      [=](M t, M x) {
        Substitute(*upper != flip, *unit, t.Transposed(flip), x.Transposed(*right));
      },
      M::Stored(self, a, order, order, lda), M::Stored(self, b, m, n, ldb));
}

// The workspace is as large as the matrix, as cuSOLVER's is, and all of it is written.
template <typename Real>
int Getrf(const Gpu& self, const Handle& handle, int m, int n, Real* a, int lda, Real* work,
          int* pivots, int* info) {
  using M = Matrix<Real>;
  using Integers = Matrix<int>;
  const int count = pivots != nullptr ? std::min(m, n) : 1;
  return Enqueue(
      self, handle,
      [pivoting = pivots != nullptr](M lu, M scratch, Integers rows, Integers result) {
        std::fill_n(scratch.data, scratch.rows * scratch.cols, NAN);
        result(0, 0) = Factor(lu, pivoting ? rows.data : nullptr);
      },
      M::Stored(self, a, m, n, lda), M::Stored(self, work, m, n, m),
      Integers::Stored(self, pivots != nullptr ? pivots : info, count, 1, count),
      Integers::Stored(self, info, 1, 1, 1));
}

// These four are for the benchmarks' peer, and take only what that gives them.
int Axpy(const Gpu& self, const Handle& handle, int n, double alpha, const double* x, double* y) {
  using M = Matrix<double>;
  return Enqueue(
      self, handle,
      [=](M from, M to) {
        for (int i = 0; i < n; ++i) to(i, 0) += alpha * from(i, 0);
      },
      M::Stored(self, x, n, 1, n), M::Stored(self, y, n, 1, n));
}

int Dot(const Gpu& self, const Handle& handle, int n, const double* x, const double* y,
        double* result) {
  using M = Matrix<double>;
  if (!handle.has_scalars_on_device) return kInvalidValue;
  return Enqueue(
      self, handle, [](M a, M b, M c) { Multiply(1.0, a, b, 0.0, c); }, M::Stored(self, x, 1, n, 1),
      M::Stored(self, y, n, 1, n), M::Stored(self, result, 1, 1, 1));
}

int Potrf(const Gpu& self, const Handle& handle, int n, double* a) {
  using M = Matrix<double>;
  return Enqueue(
      self, handle,
      [](M l) {
        for (int64_t j = 0; j < l.cols; ++j) {
          for (int64_t i = j; i < l.rows; ++i) {
            for (int64_t k = 0; k < j; ++k) l(i, j) -= l(i, k) * l(j, k);
            l(i, j) = i == j ? std::sqrt(l(j, j)) : l(i, j) / l(j, j);
          }
        }
      },
      M::Stored(self, a, n, n, n));
}

// In f64 throughout.
int Gesv(const Gpu& self, const Handle& handle, int n, double* a, double* b, double* x) {
  using M = Matrix<double>;
  return Enqueue(
      self, handle,
      [n](M lu, M right, M solution) {
        std::vector<int> pivots(n);
        Factor(lu, pivots.data());
        std::copy_n(right.data, n, solution.data);
        for (int i = 0; i < n; ++i) std::swap(solution(i, 0), solution(pivots[i] - 1, 0));
        Substitute(/*upper=*/false, /*unit=*/true, lu, solution);
        Substitute(/*upper=*/true, /*unit=*/false, lu, solution);
      },
      M::Stored(self, a, n, n, n), M::Stored(self, b, n, 1, n), M::Stored(self, x, n, 1, n));
}

int Call(const Gpu& self, const char* function, absl::FunctionRef<int()> body) {
  if (const int fault = self.engine().Enter(function)) return fault;
  if (self.current() == Gpu::kNoContext) return kNotInitialised;
  const int code = body();
  return self.engine().health(self.current()).ok() ? code : kExecutionFailed;
}

template <typename Value>
int Set(Value& place, Value value) {
  place = value;
  return 0;
}

int Destroy(const Handle* handle) {
  delete handle;
  return 0;
}

}  // namespace

#define HETD_EXPORT(vendor, name, parameters, ...)         \
  extern "C" int name parameters {                         \
    const Gpu& self = Gpu::vendor();                       \
    return Call(self, #name, [&] { return __VA_ARGS__; }); \
  }
#define HETD_BLAS(name, ...) \
  HETD_EXPORT(Cuda, cublas##name##_v2, __VA_ARGS__) HETD_EXPORT(Hip, hipblas##name, __VA_ARGS__)
#define HETD_SOLVER(name, ...) \
  HETD_EXPORT(Cuda, cusolverDn##name, __VA_ARGS__) HETD_EXPORT(Hip, hipsolverDn##name, __VA_ARGS__)

// NOLINTBEGIN(readability-identifier-naming): the vendors' names.
// clang-format off
#define HETD_HANDLE_CALLS(library)                                                              \
  library(Create, (Handle** handle), Set(*handle, new Handle{self.current()}))                  \
  library(Destroy, (Handle* handle), Destroy(handle))                                           \
  library(SetStream, (Handle* handle, gpu::StreamHandle stream), Set(handle->stream, stream))
HETD_HANDLE_CALLS(HETD_BLAS)
HETD_HANDLE_CALLS(HETD_SOLVER)

#define HETD_REAL_CALLS(letter, Real)                                                           \
  HETD_BLAS(letter##gemm,                                                                       \
            (Handle* handle, int ta, int tb, int m, int n, int k, const Real* alpha,            \
             const Real* a, int lda, const Real* b, int ldb, const Real* beta, Real* c,         \
             int ldc),                                                                          \
            Gemm(self, *handle, ta, tb, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc))        \
  HETD_BLAS(letter##trsm,                                                                       \
            (Handle* handle, int side, int fill, int transpose, int diagonal, int m, int n,     \
             const Real* alpha, const Real* a, int lda, Real* b, int ldb),                      \
            Trsm(self, *handle, side, fill, transpose, diagonal, m, n, *alpha, a, lda, b, ldb)) \
  HETD_SOLVER(letter##getrf_bufferSize, (Handle*, int m, int n, Real*, int, int* elements),     \
              Set(*elements, m * n))                                                            \
  HETD_SOLVER(letter##getrf,                                                                    \
              (Handle* handle, int m, int n, Real* a, int lda, Real* work, int* pivots,         \
               int* info),                                                                      \
              Getrf(self, *handle, m, n, a, lda, work, pivots, info))
HETD_REAL_CALLS(S, float)
HETD_REAL_CALLS(D, double)

HETD_EXPORT(Cuda, cublasSetPointerMode_v2, (Handle* handle, int mode),
            Set(handle->has_scalars_on_device, mode == 1))
HETD_EXPORT(Cuda, cublasDaxpy_v2,
            (Handle* handle, int n, const double* alpha, const double* x, int, double* y, int),
            handle->has_scalars_on_device ? kInvalidValue : Axpy(self, *handle, n, *alpha, x, y))
HETD_EXPORT(Cuda, cublasDdot_v2,
            (Handle* handle, int n, const double* x, int, const double* y, int, double* result),
            Dot(self, *handle, n, x, y, result))
HETD_EXPORT(Cuda, cusolverDnDpotrf_bufferSize, (Handle*, int, int, double*, int, int* elements),
            Set(*elements, 1))
HETD_EXPORT(Cuda, cusolverDnDpotrf, (Handle* handle, int, int n, double* a, int, double*, int, int*),
            Potrf(self, *handle, n, a))
HETD_EXPORT(Cuda, cusolverDnDSgesv_bufferSize,
            (Handle*, int, int, double*, int, int*, double*, int, double*, int, void*,
             size_t* bytes),
            Set(*bytes, size_t{8}))
HETD_EXPORT(Cuda, cusolverDnDSgesv,
            (Handle* handle, int n, int, double* a, int, int*, double* b, int, double* x, int,
             void*, size_t, int*, int*),
            Gesv(self, *handle, n, a, b, x))
// clang-format on
// NOLINTEND(readability-identifier-naming)

}  // namespace hetd::doubles
