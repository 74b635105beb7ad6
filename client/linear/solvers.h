// The ways in which a System is solved. The options have been checked.
#pragma once

#include "client/linear/sources.h"
#include "hetd/linear/system.h"

namespace hetd::linear {

absl::StatusOr<Solution> SolveDirectly(const Job& job, Sources source, const Options& options,
                                       const Control& control);
absl::StatusOr<Solution> FactorAndKeep(const Job& job, const Sources& source,
                                       const Options& options, const Control& control);
// The kept factorisation decides the method and the precision.
absl::StatusOr<Solution> SolveByKept(const Job& job, const Options& options,
                                     const Control& control);
// The matrix is never made dense.
absl::StatusOr<Solution> SolveIteratively(const Job& job, const Sources& source,
                                          const Options& options, const Control& control);

}  // namespace hetd::linear
