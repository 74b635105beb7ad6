// The stages of a dense solve, run one after another against one deadline and one measure of
// progress.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "client/sdk/buffer_batch.h"
#include "client/sdk/residual_check.h"
#include "client/sdk/solve_tasks.h"
#include "hetd/solve.h"

namespace hetd::internal {

class Solver {
 public:
  // The system has passed its Check. It gets scratch for the `column` and `low` that it needs and
  // lacks. One that is factored has the condition and the residual of `factored`.
  static absl::StatusOr<SolveReport> Run(const Job& job, const System& system,
                                         const SolveOptions& options, absl::Time deadline,
                                         const SolveReport& factored = {});

 private:
  Solver(const Job& job, const System& system, const SolveOptions& options, absl::Time deadline);

  absl::Status SolveAutomatically();
  absl::Status Prepare();
  absl::Status Measure();
  absl::Status Factor();
  absl::Status Finish();
  absl::StatusOr<RunReport> Complete(const Graph& graph, bool record_dot = false);
  absl::StatusOr<bool> IsFinite(const Tile& b, const RunReport& measured);

  Tile a_norm() const { return scalars_->Rows(0, 1); }
  Tile b_norm() const { return scalars_->Rows(1, 1); }
  Tile rcond() const { return scalars_->Rows(2, 1); }

  const Job& job_;
  System system_;
  const SolveOptions& options_;
  const absl::Time deadline_;
  BufferBatch workspace_;
  std::optional<Tile> scalars_;
  std::optional<ResidualCheck> check_;
  double flops_done_ = 0;
  SolveReport report_;
};

}  // namespace hetd::internal
