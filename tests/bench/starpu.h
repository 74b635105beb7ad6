// StarPU's example programs as peers, from Debian's starpu-examples. They time themselves.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hetd::bench {

struct StarPuRun {
  std::string program;
  std::string scheduler;
  std::vector<std::string> arguments;

  // For LU, the factorisation's. For tasks_overhead, the time per task.
  absl::StatusOr<double> Seconds() const;
  std::string ToString() const;
};

// The fastest settings of those tried, whose result has been checked. This LU does not pivot, which
// is in StarPU's favour.
absl::StatusOr<StarPuRun> BestStarPuLu(int64_t n);

// Empty tasks with three buffers each, under the fastest scheduler.
absl::StatusOr<StarPuRun> BestStarPuOverhead(int64_t tasks);

}  // namespace hetd::bench
