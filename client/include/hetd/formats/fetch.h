// Brings a stored job's outputs to this machine. Link hetd::formats.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/formats/outputs.h"
#include "hetd/store.h"

namespace hetd::formats {

struct FetchOptions {
  std::string into{};  // A folder, which is made if need be. Empty is the current one.
  // If set, it gives the path for an output's name, in place of `into`. See Submitted::PathOf.
  std::function<std::string(const std::string& name)> path_of{};
  // Otherwise a file with other contents that is in the way is kept as FILE.~1~.
  bool overwrite = false;
  std::function<bool()> is_cancelled{};  // These two are as in a Control.
  GuardFactory guard_writes{};
};

struct Fetched {
  std::vector<std::string> paths;
  std::vector<std::string> kept_aside;
  std::vector<std::string> warnings;
};

// All or none, and also those of a job that has failed. A job that has not ended is refused.
absl::StatusOr<Fetched> Fetch(const Store& store, const StoredJob& job,
                              const FetchOptions& options = {});

}  // namespace hetd::formats
