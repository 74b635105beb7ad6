// An LU or a Cholesky factorisation of a copy of a matrix, and its solves in the matrix's own
// terms.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/dense/automatic/pivot_log.h"
#include "kernels/dense/automatic/survey.h"
#include "kernels/dense/steps.h"
#include "kernels/dense/workspace.h"

namespace hetd::dense {

class Factors final : private PivotWatcher {
 public:
  struct Form {
    bool is_cholesky = false;
    // The copy is of the matrix's transpose, or of its conjugate.
    bool is_transposed = false;
    bool is_conjugated = false;
    Scales scales;  // Of the copy's own rows and columns.
  };

  // `copy` may be in single precision. `tile` is the edge that the user wants, or 0.
  Factors(const Tile& copy, Form form, int64_t tile, Workspace* room);
  Factors(const Factors&) = delete;
  Factors& operator=(const Factors&) = delete;
  ~Factors();

  // An attempt fails nothing, and may give up. Otherwise a bad pivot fails the factors.
  TaskStream Factor(Rounding rounding, bool is_attempt);
  // After an attempt.
  const PivotLog& pivots() const { return pivots_; }
  bool gives_up() const override { return gives_up_; }

  // x = a⁻¹ x, or a⁻ᴴ x.
  TaskStream Solve(Tile x, bool adjoint);
  // What Solve reads.
  std::vector<scheduler::Operand> operands() const;

  bool is_cholesky() const { return form_.is_cholesky; }
  int64_t edge() const { return edge_; }
  Machine machine() const { return room_->machine().With(devices_); }  // As the plan narrows it.
  // The scales of the matrix's own rows, if it has any.
  const std::vector<double>& row_scales() const {
    return form_.is_transposed ? form_.scales.cols : form_.scales.rows;
  }

 private:
  void See(const Block& diagonal) override;
  TaskStream SeeTheRest();
  TaskStream SolveInPlace(const Tile& x, bool adjoint) const;
  TaskStream SolveInSingle(Tile x, bool adjoint);

  const Tile copy_;
  const Form form_;
  Workspace* const room_;
  const Tile exchanges_;
  int64_t edge_;
  int64_t solve_edge_;
  scheduler::DeviceSet devices_ = scheduler::kAllDevices;
  std::optional<Tile> single_;  // Right-hand sides.
  PivotLog pivots_;
  bool gives_up_ = false;
};

// A single core ends so small a factorisation before others have joined.
inline bool IsFactoredInOneCall(int64_t order, int64_t tile, const Machine& machine) {
  constexpr int64_t kSmallOrder = 256;
  return order <= kSmallOrder && tile == 0 && machine.cores > 0;
}

}  // namespace hetd::dense
