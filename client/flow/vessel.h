// Flow through a vessel that an STL surface encloses, from quantities in SI units.
#pragma once

#include "absl/status/status.h"
#include "client/flow/case.h"

namespace hetd::flow {

// Completes a case that has only its type, collision and slabs.
absl::Status MakeVessel(const Settings& settings, Case& flow);

}  // namespace hetd::flow
