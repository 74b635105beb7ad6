// The tasks by which each method factors a matrix, estimates its condition and solves with it.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "hetd/solve.h"

namespace hetd::internal {

// What a solve works on. A part that is absent is left out of every stage.
struct System {
  // The buffer that `column` needs, if the method has one.
  static std::optional<BufferSpec> ColumnFor(SolveMethod method, const Tile& a);

  // Of all but `column` and `low`.
  absl::Status Check() const;

  Task Factor(int64_t tile) const;
  // Not for kMixed, whose Factor solves too.
  Task Solve(int64_t tile) const;
  Task Estimate(const Tile& norm, const Tile& rcond, int64_t tile) const;

  // The parts of b that are given, and that are wanted.
  Tile right_hand_sides() const { return b->Rows(0, a.rows()); }
  Tile solutions() const { return b->Rows(0, a.cols()); }
  double flops() const;

  // Whether a solution may have no correct digit.
  bool IsSingularToWorkingPrecision(double rcond) const;

  SolveMethod method = SolveMethod::kLu;
  Tile a;
  bool is_factored = false;
  std::optional<Tile> column;  // The pivots, or tau.
  std::optional<Tile> b;
  std::optional<Tile> low;  // For kMixed, unless it has fallen back.
  bool is_trial = false;    // b is there only to test the factors, so x may overflow.
};

}  // namespace hetd::internal
