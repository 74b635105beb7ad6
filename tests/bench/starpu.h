// StarPU as a peer. It runs the graph of lu_graph.h in peers/starpu_lu.cc, and single tasks in
// peers/starpu_trips.cc.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/bench/measure.h"

namespace hetd::bench {

// Each tries StarPU's schedulers and adds the fastest to `runners`, or prints that StarPU is left
// out. With empty tasks, it also tries several ways to share the cores between submitting and
// running. With real ones, it tries each of `libraries` as the BLAS.
absl::Status AddStarPuWithEmptyTasks(int64_t n, int64_t tile, std::vector<Runner>& runners);
absl::Status AddStarPu(int64_t n, int64_t tile, const std::vector<std::string>& libraries,
                       std::vector<Runner>& runners);
// Its turns give the seconds of one empty task that is waited for.
absl::Status AddStarPuWithRoundTrips(std::vector<Runner>& runners);

}  // namespace hetd::bench
