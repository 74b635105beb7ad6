// How tests put the Level Zero double behind the system's real loader and validation layer.
#pragma once

#include <string>

#include "kernels/backends/backend.h"
#include "tests/doubles/engine/driver.h"
#include "tests/support/process.h"

namespace hetd::doubles {

// For a daemon. `settings` is as Settings::Parse takes it.
test::Environment LevelZeroEnvironment(const std::string& settings = "");

// The back end's `discover`, in this process, over a double that has been given `settings`; and
// over the node's own drivers. A loader chooses its drivers once, so whichever of these is called
// second in a process gives NotFound.
absl::StatusOr<backends::Devices> DiscoverLevelZeroDouble(const backends::BackendOptions& options,
                                                          const std::string& settings = "");
absl::StatusOr<backends::Devices> DiscoverRealLevelZero(const backends::BackendOptions& options);

inline Driver& LevelZeroDriver() { return Driver::Of("LEVEL_ZERO"); }

}  // namespace hetd::doubles
