// The CPU back end: one device, with a pinned worker on each core.
#pragma once

#include "kernels/backends/backend.h"

namespace hetd::cpu {

inline constexpr const char* kBackendName = "cpu";

backends::Backend CpuBackend();

}  // namespace hetd::cpu
