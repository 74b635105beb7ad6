// The host's triangular solves and products, up to the size at which halving them pays.
#pragma once

#include "absl/status/status.h"
#include "kernels/dense/primitives/primitives.h"
#include "scheduler/operation/team.h"

namespace hetd::dense::cpu {

bool CanSubstitute(const Triangular& t, const Block& b);
// b = t b, if CanSubstitute. `team` may be null.
absl::Status Substitute(const Triangular& t, const Block& b, scheduler::Team* team);

}  // namespace hetd::dense::cpu
