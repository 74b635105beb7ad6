#include "kernels/backends/gpu/blas.h"

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::gpu {
namespace {

using backends::Matrices;
using backends::Workspace;
using scheduler::ElementType;

// A product of this many multiplications fills any device for 100 µs or more. It runs in the
// background, or each of the many short kernels of a panel on another queue would wait for one to
// end.
constexpr double kBackgroundSize = 2e9;

constexpr int64_t kLargestInt = std::numeric_limits<int>::max();

absl::Status CheckSizes(std::initializer_list<const Matrices*> operands) {
  for (const Matrices* x : operands) {
    if (std::max({x->rows, x->cols, x->stride, x->count}) > kLargestInt) {
      return absl::UnimplementedError("the library takes sizes below 2^31");
    }
  }
  return absl::OkStatus();
}

// The size of a solver's workspace is an int too, and may be about that of the matrix.
bool FitsSolver(const Matrices& a) { return a.rows * a.cols <= kLargestInt / 2; }

// The batched routines are made for many small matrices. A few large ones are better taken in turn
// by the routines that spread one over the device.
bool AreFew(const Matrices& a) { return a.count == 1 || a.count * 32 <= a.rows; }

template <typename T>
T* AddressOf(const Matrices& x, int64_t index = 0) {
  return static_cast<T*>(x.memory->native()) + x.offset + index * x.next;
}

// The libraries' complex types are aligned to their size, and may be read as such.
template <typename T>
struct alignas(sizeof(T)) Scalar {
  explicit Scalar(std::complex<double> number) {
    if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(number.real());
    } else {
      value = static_cast<T>(number);
    }
  }
  T value;
};

template <typename T>
absl::StatusOr<T*> OrDeclined(const absl::StatusOr<void*>& room) {
  if (room.ok()) return static_cast<T*>(*room);
  return absl::IsResourceExhausted(room.status())
             ? absl::UnimplementedError("no room for the library's workspace")
             : room.status();
}

template <typename T>
absl::StatusOr<T*> NewArray(Workspace& workspace, int64_t count) {
  return OrDeclined<T>(workspace.Allocate(std::max<int64_t>(count, 1) * sizeof(T)));
}

template <typename T>
absl::StatusOr<T**> AddressesOf(const Matrices& x, Workspace& workspace) {
  return OrDeclined<T*>(workspace.ListAddresses(AddressOf<T>(x), x.next * sizeof(T), x.count));
}

template <typename Calls, typename Body>
auto InType(const Calls& library, ElementType type, Body body) {
  if (IsReal(type)) return NeedsF64(type) ? body(library.f64) : body(library.f32);
  return NeedsF64(type) ? body(library.cf64) : body(library.cf32);
}

}  // namespace

Blas::~Blas() {
  context_.Enter().IgnoreError();
  if (blas_.value != nullptr) libraries_.blas()->destroy(blas_.value);
  if (solver_.value != nullptr) libraries_.solver()->destroy(solver_.value);
}

template <typename Calls>
absl::Status Blas::Ready(const absl::StatusOr<Calls>& library, Handle& handle,
                         const Stream& stream) {
  if (!library.ok()) return absl::UnimplementedError(library.status().message());
  HETD_RETURN_IF_ERROR(context_.Enter());
  if (handle.value == nullptr) {
    if (handle.was_refused || library->create(&handle.value) != 0) {
      handle = {.was_refused = true};
      return absl::UnimplementedError("the library cannot start on this device");
    }
    // Before ROCm 7 they are allowed at first, and a product would not repeat bit for bit.
    if (library->set_atomics != nullptr) library->set_atomics(handle.value, /*allowed=*/0);
  }
  if (handle.stream == stream.handle()) return absl::OkStatus();
  HETD_RETURN_IF_ERROR(Check(handle, library->set_stream(handle.value, stream.handle()), "set-up"));
  handle.stream = stream.handle();
  return absl::OkStatus();
}

bool Blas::HasBlas() {
  return blas_.value != nullptr || Ready(libraries_.blas(), blas_, stream_).ok();
}

bool Blas::HasSolver() {
  return solver_.value != nullptr || Ready(libraries_.solver(), solver_, stream_).ok();
}

template <typename Body>
absl::Status Blas::WithBlas(const Matrices& like, Body body) {
  HETD_RETURN_IF_ERROR(Ready(libraries_.blas(), blas_, stream_));
  return InType(*libraries_.blas(), like.type, body);
}

template <typename Body>
absl::Status Blas::WithSolver(const Matrices& like, Body body) {
  HETD_RETURN_IF_ERROR(Ready(libraries_.solver(), solver_, stream_));
  return InType(*libraries_.solver(), like.type, body);
}

template <typename Body>
absl::Status Blas::Multiply(const Matrices& like, double size, absl::string_view action,
                            Body body) {
  const bool is_long = size * (IsComplex(like.type) ? 4 : 1) >= kBackgroundSize;
  if (is_long && background_ == nullptr) {
    HETD_ASSIGN_OR_RETURN(background_, Stream::Create(context_, Stream::Priority::kBackground));
  }
  HETD_RETURN_IF_ERROR(Ready(libraries_.blas(), blas_, is_long ? *background_ : stream_));
  if (is_long) HETD_RETURN_IF_ERROR(background_->Follow(stream_));
  const int code = InType(*libraries_.blas(), like.type, body);
  if (is_long) HETD_RETURN_IF_ERROR(stream_.Follow(*background_));
  return Check(blas_, code, action);
}

bool Blas::TakesGemm(const Matrices& /*c*/, int64_t /*depth*/) { return HasBlas(); }

bool Blas::Takes(Routine routine, const Matrices& written) {
  const bool in_turn = AreFew(written);
  switch (routine) {
    case Routine::kGemmInTf32:
      return has_fast_tf32_ && HasBlas() && libraries_.blas()->set_math != nullptr;
    case Routine::kSyrk:
      return written.count == 1 && HasBlas();
    case Routine::kTrsm:
      return HasBlas();
    case Routine::kGetrf:
      if (in_turn) break;
      return written.rows == written.cols && HasBlas() &&
             libraries_.blas()->f64.getrf_batched != nullptr;
    case Routine::kGeqrf:
      if (in_turn) break;
      return HasBlas() && libraries_.blas()->f64.geqrf_batched != nullptr;
    case Routine::kOrmqr:
      if (in_turn) break;
      return false;
    case Routine::kPotrf:
      break;
  }
  return FitsSolver(written) && HasSolver();
}

absl::Status Blas::Gemm(Complex alpha, const Matrices& a, const Matrices& b, Complex beta,
                        const Matrices& c) {
  HETD_RETURN_IF_ERROR(CheckSizes({&a, &b, &c}));
  const int on_a = Operation(a.transposed, a.conjugated);
  const int on_b = Operation(b.transposed, b.conjugated);
  const double size = static_cast<double>(c.rows * c.cols) * static_cast<double>(a.cols * c.count);
  return Multiply(c, size, "GEMM", [&]<typename T>(const BlasCalls<T>& calls) {
    const Scalar<T> typed_alpha(alpha), typed_beta(beta);
    if (c.count > 1) {
      return calls.gemm_batched(blas_.value, on_a, on_b, c.rows, c.cols, a.cols, &typed_alpha.value,
                                AddressOf<T>(a), a.stride, a.next, AddressOf<T>(b), b.stride,
                                b.next, &typed_beta.value, AddressOf<T>(c), c.stride, c.next,
                                c.count);
    }
    if (c.cols == 1 && !b.conjugated) {
      return calls.gemv(blas_.value, on_a, a.transposed ? a.cols : a.rows,
                        a.transposed ? a.rows : a.cols, &typed_alpha.value, AddressOf<T>(a),
                        a.stride, AddressOf<T>(b), b.transposed ? b.stride : 1, &typed_beta.value,
                        AddressOf<T>(c), 1);
    }
    return calls.gemm(blas_.value, on_a, on_b, c.rows, c.cols, a.cols, &typed_alpha.value,
                      AddressOf<T>(a), a.stride, AddressOf<T>(b), b.stride, &typed_beta.value,
                      AddressOf<T>(c), c.stride);
  });
}

// The mode is read when a routine is queued, so it can go back at once.
absl::Status Blas::GemmInTf32(Complex alpha, const Matrices& a, const Matrices& b, Complex beta,
                              const Matrices& c) {
  HETD_RETURN_IF_ERROR(Ready(libraries_.blas(), blas_, stream_));
  const auto set = [&](int mode) {
    return Check(blas_, libraries_.blas()->set_math(blas_.value, mode), "set-up");
  };
  HETD_RETURN_IF_ERROR(set(HandleCalls::kTf32Math));
  absl::Status queued = Gemm(alpha, a, b, beta, c);
  HETD_RETURN_IF_ERROR(set(HandleCalls::kDefaultMath));
  return queued;
}

absl::Status Blas::Syrk(bool upper, bool hermitian, Complex alpha, const Matrices& a, Complex beta,
                        const Matrices& c) {
  HETD_RETURN_IF_ERROR(CheckSizes({&a, &c}));
  const double size = static_cast<double>(c.rows * c.cols) * static_cast<double>(a.cols) / 2;
  return Multiply(c, size, hermitian ? "HERK" : "SYRK", [&]<typename T>(const BlasCalls<T>& calls) {
    const auto call = [&](auto routine, const auto& typed_alpha, const auto& typed_beta) {
      return routine(blas_.value, enums().upper[upper], Operation(a.transposed, a.conjugated),
                     c.rows, a.cols, &typed_alpha.value, AddressOf<T>(a), a.stride,
                     &typed_beta.value, AddressOf<T>(c), c.stride);
    };
    using Real = typename BlasCalls<T>::Real;
    return hermitian ? call(calls.herk, Scalar<Real>(alpha), Scalar<Real>(beta))
                     : call(calls.syrk, Scalar<T>(alpha), Scalar<T>(beta));
  });
}

absl::Status Blas::Trsm(bool upper, bool unit, const Matrices& t, const Matrices& b,
                        Workspace& workspace) {
  HETD_RETURN_IF_ERROR(CheckSizes({&t, &b}));
  // What is stored of a transposed b is bᵀ, and that becomes bᵀ t⁻ᵀ.
  const int side = enums().right_side[b.transposed];
  const int fill = enums().upper[upper != t.transposed];
  const int operation = Operation(t.transposed != b.transposed, t.conjugated);
  const int diagonal = enums().unit_diagonal[unit];
  const int m = b.transposed ? b.cols : b.rows, n = b.transposed ? b.rows : b.cols;
  return WithBlas(b, [&]<typename T>(const BlasCalls<T>& calls) -> absl::Status {
    const Scalar<T> one(1);
    if (AreFew(b)) {
      return CheckEach(blas_, b.count, "TRSM", [&](int64_t i) {
        return calls.trsm(blas_.value, side, fill, operation, diagonal, m, n, &one.value,
                          AddressOf<T>(t, i), t.stride, AddressOf<T>(b, i), b.stride);
      });
    }
    HETD_ASSIGN_OR_RETURN(T * * const triangles, AddressesOf<T>(t, workspace));
    HETD_ASSIGN_OR_RETURN(T * * const sides, AddressesOf<T>(b, workspace));
    return Check(blas_,
                 calls.trsm_batched(blas_.value, side, fill, operation, diagonal, m, n, &one.value,
                                    triangles, t.stride, sides, b.stride, b.count),
                 "batched TRSM");
  });
}

absl::Status Blas::Getrf(const Matrices& a, scheduler::Memory* pivots, Workspace& workspace) {
  HETD_RETURN_IF_ERROR(CheckSizes({&a}));
  HETD_ASSIGN_OR_RETURN(int* const info, NewArray<int>(workspace, a.count));
  const auto rows_of = [&](int64_t i) {
    return pivots != nullptr ? static_cast<int*>(pivots->native()) + i * a.cols : nullptr;
  };
  if (!AreFew(a)) {
    return WithBlas(a, [&]<typename T>(const BlasCalls<T>& calls) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(T * * const each, AddressesOf<T>(a, workspace));
      return Check(
          blas_,
          calls.getrf_batched(blas_.value, a.cols, each, a.stride, rows_of(0), info, a.count),
          "batched GETRF");
    });
  }
  return WithSolver(a, [&]<typename T>(const SolverCalls<T>& calls) -> absl::Status {
    int size = 0;
    HETD_RETURN_IF_ERROR(Check(
        solver_, calls.getrf_work(solver_.value, a.rows, a.cols, AddressOf<T>(a), a.stride, &size),
        "GETRF"));
    HETD_ASSIGN_OR_RETURN(T* const work, NewArray<T>(workspace, size));
    return CheckEach(solver_, a.count, "GETRF", [&](int64_t i) {
      return calls.getrf(solver_.value, a.rows, a.cols, AddressOf<T>(a, i), a.stride, work,
                         rows_of(i), info + i);
    });
  });
}

absl::Status Blas::Potrf(const Matrices& a, scheduler::Memory& info, Workspace& workspace) {
  HETD_RETURN_IF_ERROR(CheckSizes({&a}));
  auto* const words = static_cast<int*>(info.native());
  const int lower = enums().upper[false];
  return WithSolver(a, [&]<typename T>(const SolverCalls<T>& calls) -> absl::Status {
    if (!AreFew(a)) {
      HETD_ASSIGN_OR_RETURN(T * * const each, AddressesOf<T>(a, workspace));
      return Check(
          solver_,
          calls.potrf_batched(solver_.value, lower, a.cols, each, a.stride, words, a.count),
          "batched POTRF");
    }
    int size = 0;
    HETD_RETURN_IF_ERROR(Check(
        solver_, calls.potrf_work(solver_.value, lower, a.cols, AddressOf<T>(a), a.stride, &size),
        "POTRF"));
    HETD_ASSIGN_OR_RETURN(T* const work, NewArray<T>(workspace, size));
    return CheckEach(solver_, a.count, "POTRF", [&](int64_t i) {
      return calls.potrf(solver_.value, lower, a.cols, AddressOf<T>(a, i), a.stride, work, size,
                         words + i);
    });
  });
}

// The `info` of GEQRF and ORMQR names only a bad argument, which the code reports too.
absl::Status Blas::Geqrf(const Matrices& a, const Matrices& tau, Workspace& workspace) {
  HETD_RETURN_IF_ERROR(CheckSizes({&a}));
  if (!AreFew(a)) {
    return WithBlas(a, [&]<typename T>(const BlasCalls<T>& calls) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(T * * const each, AddressesOf<T>(a, workspace));
      HETD_ASSIGN_OR_RETURN(T * * const weights, AddressesOf<T>(tau, workspace));
      int info = 0;
      return Check(
          blas_,
          calls.geqrf_batched(blas_.value, a.rows, a.cols, each, a.stride, weights, &info, a.count),
          "batched GEQRF");
    });
  }
  return WithSolver(a, [&]<typename T>(const SolverCalls<T>& calls) -> absl::Status {
    int size = 0;
    HETD_RETURN_IF_ERROR(Check(
        solver_, calls.geqrf_work(solver_.value, a.rows, a.cols, AddressOf<T>(a), a.stride, &size),
        "GEQRF"));
    HETD_ASSIGN_OR_RETURN(T* const work, NewArray<T>(workspace, size));
    HETD_ASSIGN_OR_RETURN(int* const info, NewArray<int>(workspace, 1));
    return CheckEach(solver_, a.count, "GEQRF", [&](int64_t i) {
      return calls.geqrf(solver_.value, a.rows, a.cols, AddressOf<T>(a, i), a.stride,
                         AddressOf<T>(tau, i), work, size, info);
    });
  });
}

absl::Status Blas::Ormqr(bool adjoint, const Matrices& v, const Matrices& tau, const Matrices& c,
                         Workspace& workspace) {
  HETD_RETURN_IF_ERROR(CheckSizes({&v, &c}));
  if (!FitsSolver(v)) return absl::UnimplementedError("the library takes up to 2^30 elements");
  const int left = enums().right_side[false];
  const int operation = Operation(adjoint, adjoint && IsComplex(c.type));
  return WithSolver(c, [&]<typename T>(const SolverCalls<T>& calls) -> absl::Status {
    int size = 0;
    HETD_RETURN_IF_ERROR(Check(
        solver_,
        calls.ormqr_work(solver_.value, left, operation, c.rows, c.cols, v.cols, AddressOf<T>(v),
                         v.stride, AddressOf<T>(tau), AddressOf<T>(c), c.stride, &size),
        "ORMQR"));
    HETD_ASSIGN_OR_RETURN(T* const work, NewArray<T>(workspace, size));
    HETD_ASSIGN_OR_RETURN(int* const info, NewArray<int>(workspace, 1));
    return CheckEach(solver_, c.count, "ORMQR", [&](int64_t i) {
      return calls.ormqr(solver_.value, left, operation, c.rows, c.cols, v.cols, AddressOf<T>(v, i),
                         v.stride, AddressOf<T>(tau, i), AddressOf<T>(c, i), c.stride, work, size,
                         info);
    });
  });
}

absl::Status Blas::Check(const Handle& handle, int code, absl::string_view action) {
  if (code == 0) return absl::OkStatus();
  if (code == (&handle == &blas_ ? enums().blas_unsupported : enums().solver_unsupported)) {
    return absl::UnimplementedError(absl::StrCat("the library declines this ", action));
  }
  // A library has one code for all that the driver reports, such as an earlier kernel's fault.
  HETD_RETURN_IF_ERROR(stream_.Finish());
  return absl::InternalError(absl::StrCat("the library's ", action, " failed with error ", code));
}

absl::Status Blas::CheckEach(const Handle& handle, int64_t count, absl::string_view action,
                             absl::FunctionRef<int(int64_t)> call) {
  // Making room for a workspace may have taken this thread into another device's context.
  HETD_RETURN_IF_ERROR(context_.Enter());
  for (int64_t i = 0; i < count; ++i) {
    absl::Status status = Check(handle, call(i), action);
    // It is too late to decline once a matrix has been written.
    if (i > 0 && absl::IsUnimplemented(status)) return absl::InternalError(status.message());
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace hetd::gpu
