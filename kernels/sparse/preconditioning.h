// Which preconditioner a matrix gets, and the set-up of multigrid if it is that.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "base/multigrid_fallback.h"
#include "kernels/sparse/matrix.h"
#include "kernels/sparse/method.h"
#include "kernels/sparse/multigrid/hierarchy.h"

namespace hetd::sparse {

// The numbers are part of the protocol.
enum class Preconditioning : uint8_t { kNone, kJacobi, kAmg, kAuto };

// How often a solver will be used. Many solves share one set-up, so kAuto takes multigrid sooner.
enum class Solves : uint8_t { kFew, kMany };

struct Choice {
  Preconditioning used = Preconditioning::kNone;  // Never kAuto.
  MultigridFallback fallback = MultigridFallback::kNone;
  std::shared_ptr<const multigrid::Hierarchy> hierarchy = {};
};

// Refuses what does not fit the matrix, as its client gave that.
absl::Status CheckNearNullSpace(const Matrix& a, const NearNullSpace& modes);

// For a square matrix. It is empty if the choice takes a look at all the entries, and refuses a
// diagonal that rules `wanted` out.
absl::StatusOr<std::optional<Choice>> ChooseAtOnce(const Matrix& a, const Method& method,
                                                   Preconditioning wanted, Solves solves);

// Where ChooseAtOnce could not. `modes` have been checked.
absl::StatusOr<Choice> ChooseAndSetUp(scheduler::Team& team, const Matrix& a, const Method& method,
                                      Preconditioning wanted, Solves solves, NearNullSpace modes);

}  // namespace hetd::sparse
