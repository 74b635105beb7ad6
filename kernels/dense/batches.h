// Many small problems in one request. Each tile is `count` operands side by side.
#pragma once

#include <vector>

#include "scheduler/operation/kernel.h"

namespace hetd::dense {

std::vector<const scheduler::Kernel*> BatchAlgorithms();

}  // namespace hetd::dense
