// The ends of the host's factorisations. recursion.h says what they compute.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "kernels/dense/primitives/primitives.h"
#include "scheduler/operation/team.h"

namespace hetd::dense::cpu {

// Each takes at most kStripWidth columns. Those of LU and QR have no gaps, and `team` shares their
// rows, in the search for each pivot too. It may be null, and has no effect on the result.
absl::Status FactorLuStrip(const Block& a, const std::optional<Pivots>& pivots,
                           scheduler::Team* team);
absl::Status FactorQrStrip(const Block& a, const Block& tau, scheduler::Team* team);
void FactorCholeskyCorner(const Block& a);

// What Primitives::FindBadPivot stores.
int32_t FirstBadPivot(const Block& diagonal, PivotRule rule);

}  // namespace hetd::dense::cpu
