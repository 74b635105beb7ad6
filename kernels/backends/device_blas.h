// How a portable variant reaches a vendor's BLAS and solver without naming the vendor.
#pragma once

#include <complex>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "scheduler/device/device.h"
#include "scheduler/device/element_type.h"

namespace hetd::backends {

// `count` matrices of a real or complex type, `next` elements apart. They are never empty.
struct Matrices {
  scheduler::ElementType type = scheduler::ElementType::kF64;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = 0;  // BLAS's leading dimension, which it checks even for a single column.
  bool transposed = false;
  bool conjugated = false;
  scheduler::Memory* memory = nullptr;
  int64_t offset = 0;
  int64_t count = 1;
  int64_t next = 0;
};

// Device memory for a library's call, which the caller keeps until that has run.
class Workspace {
 public:
  virtual absl::StatusOr<void*> Allocate(int64_t bytes) = 0;
  // An array of `count` addresses, `step` bytes apart, that is filled in the queue's order.
  virtual absl::StatusOr<void*> ListAddresses(const void* first, int64_t step, int64_t count) = 0;

 protected:
  ~Workspace() = default;
};

// The routines are ordered with the work of their queue, and none waits for it. Unimplemented means
// that nothing is written and the caller should use kernels of its own: the library is absent,
// cannot take these operands, or has found no room. What is written is neither transposed nor
// conjugated, unless a comment says so.
//
// Libraries multiply by the reciprocal of a diagonal element, and square elements without scaling
// them. So a solve or a factorisation is to be believed only if its diagonal is of moderate size.
class DeviceBlas {
 public:
  using Complex = std::complex<double>;
  enum class Routine { kGemmInTf32, kSyrk, kTrsm, kGetrf, kPotrf, kGeqrf, kOrmqr };

  // Whether it is worth preparing a call that writes these matrices. It may still be declined.
  virtual bool TakesGemm(const Matrices& c, int64_t depth) = 0;
  virtual bool Takes(Routine /*routine*/, const Matrices& /*written*/) { return false; }

  // c = alpha a b + beta c, where only a transposed operand is conjugated. With beta = 0, c is not
  // read.
  virtual absl::Status Gemm(Complex alpha, const Matrices& a, const Matrices& b, Complex beta,
                            const Matrices& c) = 0;

  // The same on tensor cores, which keep 11 bits of each f32 operand. Only if it Takes that.
  virtual absl::Status GemmInTf32(Complex /*alpha*/, const Matrices& /*a*/, const Matrices& /*b*/,
                                  Complex /*beta*/, const Matrices& /*c*/) {
    return Lacks();
  }

  // c = alpha a aᵀ + beta c in one triangle, for an a that is not conjugated. If `hermitian`, it is
  // a aᴴ: alpha and beta are real, a is conjugated if and only if it is transposed, and c's
  // diagonal is made real.
  virtual absl::Status Syrk(bool /*upper*/, bool /*hermitian*/, Complex /*alpha*/,
                            const Matrices& /*a*/, Complex /*beta*/, const Matrices& /*c*/) {
    return Lacks();
  }

  // b = t⁻¹ b, for one triangle of t. Either may be transposed, and t may be conjugated if just one
  // of them is.
  virtual absl::Status Trsm(bool /*upper*/, bool /*unit*/, const Matrices& /*t*/,
                            const Matrices& /*b*/, Workspace&) {
    return Lacks();
  }

  // P a = L U, or a = L U if `pivots` is null. It holds an i32 for each column of each matrix. From
  // a bad pivot on, a and `pivots` may hold anything.
  virtual absl::Status Getrf(const Matrices& /*a*/, scheduler::Memory* /*pivots*/, Workspace&) {
    return Lacks();
  }
  // a = L Lᴴ, from and into the lower triangle. The upper may be destroyed. `info` holds an i32 for
  // each matrix, and where that is not 0, the matrix may hold anything.
  virtual absl::Status Potrf(const Matrices& /*a*/, scheduler::Memory& /*info*/, Workspace&) {
    return Lacks();
  }
  // a = Q R, as LAPACK stores it.
  virtual absl::Status Geqrf(const Matrices& /*a*/, const Matrices& /*tau*/, Workspace&) {
    return Lacks();
  }
  // c = Q c, or Qᴴ c. It may write to v meanwhile, so no other queue may be reading that.
  virtual absl::Status Ormqr(bool /*adjoint*/, const Matrices& /*v*/, const Matrices& /*tau*/,
                             const Matrices& /*c*/, Workspace&) {
    return Lacks();
  }

 protected:
  ~DeviceBlas() = default;

 private:
  static absl::Status Lacks() { return absl::UnimplementedError("the library lacks the routine"); }
};

// A back end's queue may implement this as well.
class BlasQueue {
 public:
  virtual ~BlasQueue() = default;
  virtual DeviceBlas& blas() = 0;
};

}  // namespace hetd::backends
