// Which processes have a context on each device of CUDA's double. Each holds a lock on a byte of
// the file that HETD_GPU_DOUBLE_CONTEXTS names, which it loses when it dies, as it would its
// context. Without that file, no process sees another.
#pragma once

#include <sys/types.h>

#include <vector>

namespace hetd::doubles {

void AnnounceContext(int device, bool is_held);

std::vector<pid_t> OthersWithContext(int device);

}  // namespace hetd::doubles
