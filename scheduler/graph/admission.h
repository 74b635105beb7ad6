// The order in which runs may enter the graph. A run enters a window at a time, so a later one must
// stay out until the earlier ones that share a buffer with it are wholly in. Unrelated runs and
// views do not wait for each other.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "scheduler/graph/failure.h"
#include "scheduler/graph/footprint.h"

namespace hetd::scheduler {

// Not thread-safe.
class Admission {
 public:
  // Puts a run in line, in program order. True if it may enter at once.
  bool Join(RunId run, const Footprint& footprint);

  // The run has entered wholly. Returns the runs that may enter now.
  std::vector<RunId> Leave(RunId run, const Footprint& footprint);

 private:
  // The runs in line that last wrote a buffer, and that have read it since.
  struct Claims {
    std::optional<RunId> writer;
    absl::flat_hash_set<RunId> readers;
  };
  struct Place {
    int ahead = 0;
    std::vector<RunId> behind;
  };

  absl::flat_hash_map<const Buffer*, Claims> claims_;
  absl::flat_hash_map<RunId, Place> line_;
};

}  // namespace hetd::scheduler
