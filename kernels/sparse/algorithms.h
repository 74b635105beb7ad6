// The requests on a sparse matrix: "spmv", "cg" and "bicgstab".
#pragma once

#include <vector>

#include "scheduler/operation/kernel.h"

namespace hetd::sparse {

std::vector<const scheduler::Kernel*> Algorithms();

}  // namespace hetd::sparse
