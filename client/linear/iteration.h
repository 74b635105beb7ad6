// Between the libraries' settings for an iterative solve and the SDK's solver.
#pragma once

#include <cstdint>
#include <string>

#include "hetd/control.h"
#include "hetd/linear/iteration.h"
#include "hetd/sparse.h"

namespace hetd::linear {

absl::Status CheckIteration(const IterationSettings& settings);

// `method` is one of kIterativeMethods, or empty for the default.
IterationOptions OptionsOf(const IterationSettings& settings, const std::string& method);

// Tells `control` of the progress of solve number `at` of `count`. It is empty if nobody listens.
IterativeSolver::Progress ProgressOf(const Control& control, double tolerance,
                                     int64_t max_iterations, int64_t at = 0, int64_t count = 1);

}  // namespace hetd::linear
