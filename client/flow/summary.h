// From what a run has measured to the figures that users want.
#pragma once

#include "client/flow/runner.h"

namespace hetd::flow {

Result Summarise(const Simulation::Start& start, const Measurements& measured);

}  // namespace hetd::flow
