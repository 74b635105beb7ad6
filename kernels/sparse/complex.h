// A complex system as a real one of twice the order, in which each number is a block [a −b; b a].
// A Hermitian matrix becomes symmetric, and the norms of vectors stay as they are.
//
// Each row is first turned by the phase that makes its diagonal real. So the real form's diagonal
// has all of the complex one's magnitude, as preconditioners and the stopping test need.
#pragma once

#include <complex>
#include <memory>
#include <variant>

#include "absl/status/statusor.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/matrix.h"
#include "kernels/sparse/multigrid/near_null_space.h"

namespace hetd::sparse {

struct ComplexCsr {
  int64_t cols;
  Csr::Indices starts;
  Csr::Indices columns;
  std::variant<absl::Span<const std::complex<float>>, absl::Span<const std::complex<double>>>
      values;
};

// As Matrix::Pack. `type` is that of the parts.
absl::StatusOr<std::shared_ptr<Matrix>> PackComplex(const ComplexCsr& csr,
                                                    scheduler::ElementType type,
                                                    scheduler::Team& team);

// Each vector serves for the real parts and for the imaginary ones.
NearNullSpace RealNearNullSpace(const NearNullSpace& modes);

// The real form of a complex vector. That of a product A x is turned as the rows of A are.
class RealForm {
 public:
  enum class Side : uint8_t { kOperand, kProduct };

  // A failure to allocate it goes to `steps`. The matrix must outlive it.
  RealForm(const Matrix& a, Side side, scheduler::Tile complex, prepared::HostSteps& steps);

  scheduler::Tile tile() const { return scheduler::Tile::Of(*real_); }
  // From and to the complex vector. If the second fails, so does that.
  scheduler::TaskStream Load(prepared::HostSteps& steps) const;
  scheduler::TaskStream Store(prepared::HostSteps& steps) const;

 private:
  absl::Status Copy(scheduler::Team& team, bool is_load) const;

  const absl::Span<const std::complex<double>> phases_;  // Or none.
  const scheduler::Tile complex_;
  std::shared_ptr<scheduler::Buffer> real_;
};

}  // namespace hetd::sparse
