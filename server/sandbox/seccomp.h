// The half of the sandbox that knows system calls: it denies what Landlock leaves open on some
// kernel. The list is the same on every kernel, so that a driver behaves the same on all of them.
#pragma once

#include "absl/status/status.h"

namespace hetd::sandbox {

// Whether the running kernel can filter system calls.
bool HasSeccomp();

// Makes the denied calls return EPERM in the calling thread, or ENOSYS where a library then falls
// back on an older call. One is skipped instead: see sandbox.h. `listens` is as in Policy.
absl::Status ApplySeccomp(bool listens);

}  // namespace hetd::sandbox
