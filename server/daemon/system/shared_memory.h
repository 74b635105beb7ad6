// Memory that the daemon makes for others to map.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/system/page_supplier.h"

namespace hetd::daemon {

// A memfd of zeros. Its pages are reserved, so that touching them cannot fail later, and its size
// is sealed, so that nobody can cut it short under another's mapping. More seals can still be
// added. The last two are for PageSupplier::Supply.
absl::StatusOr<Descriptor> CreateSharedMemory(
    const char* name, uint64_t bytes, PageSupplier* supplier = nullptr,
    const std::optional<scheduler::Buffer::Shape>& shape = std::nullopt);

// Adds `seals`, and forbids any more.
absl::Status SealForGood(const Descriptor& memory, int seals = 0);

// A descriptor of the same pages through which they can only be read, after which nobody can change
// them. FailedPrecondition while they are mapped for writing.
absl::StatusOr<Descriptor> Freeze(const Descriptor& memory);
// The same for a copy of some of it.
absl::StatusOr<Descriptor> FrozenCopy(const Descriptor& memory, uint64_t offset, uint64_t bytes);

}  // namespace hetd::daemon
