// The dense algorithms that a client can ask for by name.
#pragma once

#include <vector>

#include "scheduler/operation/kernel.h"

namespace hetd::dense {

std::vector<const scheduler::Kernel*> Algorithms();

}  // namespace hetd::dense
