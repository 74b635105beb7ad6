// What clients ask of a lattice: "lbm_steps" and "lbm_fields".
#pragma once

#include <vector>

#include "scheduler/operation/kernel.h"

namespace hetd::lbm {

std::vector<const scheduler::Kernel*> Algorithms();

}  // namespace hetd::lbm
