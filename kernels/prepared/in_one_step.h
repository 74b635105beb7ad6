// Runs a whole stream within one task on the host, for calls too small to be worth a task each.
#pragma once

#include <vector>

#include "kernels/prepared/host_steps.h"

namespace hetd::prepared {

// As a step of `steps`, which must have a CPU. The stream's calls run in order until one fails, and
// may be steps themselves. They may name `operands`, and buffers that no task has named.
scheduler::TaskStream InOneStep(scheduler::TaskStream stream,
                                std::vector<scheduler::Operand> operands, HostSteps* steps);

}  // namespace hetd::prepared
