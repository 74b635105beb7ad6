// Memory that the daemon makes for others to map.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace hetd::daemon {

// A memfd of zeros. Its pages are reserved, so that touching them cannot fail later, and its size
// is sealed, so that nobody can cut it short under another's mapping. More seals can still be
// added.
absl::StatusOr<Descriptor> CreateSharedMemory(const char* name, uint64_t bytes);

// Adds `seals`, and forbids any more.
absl::Status SealForGood(const Descriptor& memory, int seals = 0);

}  // namespace hetd::daemon
