// The files that GPU drivers use, through whichever API they are reached.
#pragma once

#include "kernels/backends/backend.h"

namespace hetd::backends {

bool HasNvidiaDriver();
// After a boot, NVIDIA's driver has a setuid program load its modules and make their device files.
// In a sandbox that gains no privileges, so this runs it beforehand, for the files that are
// missing.
void MakeNvidiaNodes();
BackendPaths NvidiaPaths();
BackendPaths AmdPaths();

// A driver keeps compiled programs under the home folder, which the sandbox closes. This sets its
// `variable` to `folder` of the cache, if there is one. The driver must bound the size itself.
void MoveDriverCache(const char* variable, const BackendOptions& options, const char* folder);

}  // namespace hetd::backends
