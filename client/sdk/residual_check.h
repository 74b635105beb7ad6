// The residual of a solve in place, which has no copy of a and b to compute it from.
//
// Before they are overwritten it keeps W a and W b, for a W of 16 rows of random signs. Then
// (W a) x − W b is W r. Whatever the other signs, one of the two at r's largest element gives a
// sum of at least ‖r‖∞, so ‖W r‖∞ ≥ ‖r‖∞ but for a chance of 2⁻¹⁶.
// It grows as the root of the number of rows, so each band of 2048 has a sketch of its own. For a
// small system W is the identity.
#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "client/sdk/solve_tasks.h"
#include "hetd/graph.h"
#include "hetd/job.h"

namespace hetd::internal {

class ResidualCheck {
 public:
  // The system has a b, and no more equations than unknowns.
  static absl::StatusOr<ResidualCheck> Create(const Job& job, const System& system);

  // The steps before a and b are overwritten, and those once b holds x. `tile` is
  // SolveOptions::tile.
  void AddBefore(Graph& graph, int64_t tile) const;
  void AddAfter(Graph& graph, int64_t tile) const;
  // SolveReport::residual, once both have run. It adds to `bytes_copied`.
  absl::StatusOr<double> Read(int64_t& bytes_copied) const;

 private:
  ResidualCheck(const System& system, Buffer w, Buffer sketch, Buffer sizes)
      : system_(system), w_(std::move(w)), sketch_(std::move(sketch)), sizes_(std::move(sizes)) {}

  Tile w_a() const { return sketch_.tile().Cols(0, system_.a.cols()); }
  Tile w_b() const { return sketch_.tile().Cols(system_.a.cols(), system_.b->cols()); }
  Tile Band(const Tile& sketch, int64_t i) const { return sketch.Rows(i * w_.rows(), w_.rows()); }
  Tile sizes(int which) const { return sizes_.tile().Cols(which, 1).Transposed(); }

  System system_;
  Buffer w_;
  Buffer sketch_;
  Buffer sizes_;  // A row for each right-hand side.
};

// A column in [−1, 1] with no pattern, and the same every time.
absl::StatusOr<Buffer> TrialRightHandSide(const Job& job, const Tile& a);

}  // namespace hetd::internal
