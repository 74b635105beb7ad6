// The adapter for many small problems in one request. Each tile is `count` operands side by side,
// where `count` is the first scalar. The declaration and the Run function are those of one problem.
#pragma once

#include "kernels/dense/on_primitives.h"

namespace hetd::dense {

struct OnBatch : OnPrimitives {
  // Returns the algorithm that cuts a batch into tasks.
  static const scheduler::Kernel& Define(scheduler::Kernel declared);
  static absl::Status Start(const scheduler::Launch& launch, Body body);

  // The kernel of the tasks of an algorithm that Define has returned.
  static const scheduler::Kernel& TaskKernelOf(const scheduler::Kernel& algorithm);
};

}  // namespace hetd::dense
