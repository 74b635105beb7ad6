// The half of the sandbox that knows paths: which files a process may open, make and remove.
#pragma once

#include "absl/status/status.h"
#include "server/sandbox/sandbox.h"

namespace hetd::sandbox {

inline constexpr int kAbiWithMoves = 2;
inline constexpr int kAbiWithDeviceIoctl = 5;
inline constexpr int kAbiWithScopes = 6;

// The newest version of Landlock that the running kernel implements, or 0 if it has none.
int LandlockAbi();

// Denies the calling thread all that version `abi` can deny, except what `policy` names. Needs
// no_new_privs.
absl::Status ApplyLandlock(const Policy& policy, int abi);

}  // namespace hetd::sandbox
