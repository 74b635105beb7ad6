// The primitives that a back end's BLAS and solver can carry out, held to the same contracts as our
// own kernels, and with no wait for the queue.
//
// A library factors a copy. A kernel then looks at the diagonal: where that is of moderate size the
// copy is adopted, and elsewhere the original is factored as redo.h says. So bad pivots are left as
// recursion.h promises, and so is the triangle that Cholesky must not touch.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "kernels/backends/device_blas.h"
#include "kernels/dense/portable/launcher.h"
#include "kernels/dense/primitives/primitives.h"

namespace hetd::dense::portable {

// Each operation returns false, with its operands as they were, if the library does not take it or
// there is no room for the copies. Failures go to `on`.
class Library final : private backends::Workspace {
 public:
  Library(backends::DeviceBlas& blas, Primitives& on, Launcher& launcher)
      : blas_(blas), on_(on), launcher_(launcher) {}

  // For a c that is stored by columns.
  bool TryMultiply(const Product& product, int64_t depth);
  // For an inverse.
  bool TrySolve(const Triangular& t, const Block& b);
  bool TryLu(const Block& a, const std::optional<Pivots>& pivots);
  bool TryCholesky(const Block& a);
  bool TryQr(const Block& a, const Block& tau);
  bool TryReflect(const Block& v, const Block& tau, bool adjoint, const Block& a);

 private:
  using Routine = backends::DeviceBlas::Routine;

  absl::StatusOr<void*> Allocate(int64_t bytes) override;
  absl::StatusOr<void*> ListAddresses(const void* first, int64_t step, int64_t count) override;

  bool Takes(Routine routine, const Block& written);
  bool SuitsTensorCores(const Product& product);
  // Whether the library has done the work, or something has failed.
  bool Took(const absl::Status& outcome);

  // These are Unimplemented or ResourceExhausted where the operations above return false.
  absl::Status Gemm(const Product& product);
  absl::Status GemmInParts(const Product& product);
  absl::Status Syrk(const Product& product);
  absl::Status GemmInTriangle(const Product& product);
  absl::Status Solve(const Triangular& t, const Block& b);
  absl::Status FactorLu(const Block& a, const std::optional<Pivots>& pivots);
  absl::Status FactorCholesky(const Block& a);
  absl::Status FactorQr(const Block& a, const Block& tau);
  absl::Status Reflect(const Block& v, const Block& tau, bool adjoint, const Block& a);

  // Into a triangle of `size` rows, the rectangle beside it, and what is left.
  void CutTrapezoid(const Product& product, int64_t size);
  absl::StatusOr<Block> NewLike(const Block& x);
  // Compact, by columns and not conjugated.
  absl::StatusOr<Block> PlainCopy(const Block& x);
  void CheckDiagonal(const Block& a, Complex limits, bool must_be_real, const Block& doubtful);
  void Adopt(bool if_doubtful, const Block& doubtful, const Block& x, const Block& y,
             Shape shape = kWhole);

  backends::DeviceBlas& blas_;
  Primitives& on_;
  Launcher& launcher_;
  ElementType type_ = ElementType::kF32;  // Of the routine in hand, whose program lists addresses.
};

}  // namespace hetd::dense::portable
