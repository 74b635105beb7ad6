// The request "tune", which searches every tunable kernel's variants on each device of its run.
//
// Its scalars are the seconds for each search, and optionally the number of the only kernel to try.
// It returns a result for each trial, named "DEVICE/KERNEL/TUNING/VERDICT", with the seconds for
// each item.
#pragma once

#include <vector>

#include "scheduler/operation/kernel.h"

namespace hetd::kernels {

std::vector<const scheduler::Kernel*> TuningKernels();

}  // namespace hetd::kernels
