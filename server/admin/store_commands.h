// hetd-admin backup, check and repair. Each prints what it has found, and returns whether the store
// that it leaves is sound.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"

namespace hetd::admin {

absl::StatusOr<bool> CheckStore(const std::filesystem::path& state);
absl::StatusOr<bool> RepairStore(const std::filesystem::path& state);
// `copy` becomes a state folder, with the store, the credentials and the daemon's key pair. It
// appears whole or not at all.
absl::StatusOr<bool> BackUpState(const std::filesystem::path& state, std::filesystem::path copy);

}  // namespace hetd::admin
