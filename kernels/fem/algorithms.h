// The requests that integrate cells: "integrate", and "integrate_by_set".
#pragma once

#include <vector>

#include "scheduler/operation/kernel.h"

namespace hetd::fem {

std::vector<const scheduler::Kernel*> Algorithms();

}  // namespace hetd::fem
