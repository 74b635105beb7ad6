// Runs the work-items of one group on one thread, switching among them at barriers.
#pragma once

#include "absl/functional/function_ref.h"

namespace hetd::doubles {

// Calls body(0) to body(count - 1). Each runs until it returns or calls Barrier.
void RunGroup(unsigned count, absl::FunctionRef<void(unsigned)> body);

// Returns once every work-item of the calling one's group has called it or has returned.
void Barrier();

}  // namespace hetd::doubles
