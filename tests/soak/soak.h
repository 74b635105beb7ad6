// Many short jobs on a private daemon, among kills, cancellations and exhausted quotas.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace hetd::soak {

// What every user is held to.
inline constexpr char kQuotas[] =
    "[users.default]\njobs = 2\njob_memory = '16MiB'\nnames = 2\njob_queued_tasks = 50\n";

// Prints its figures. It fails for a wrong result, a job that failed unharmed, or a leak.
absl::Status Soak(int jobs, int clients, uint64_t seed);

// One client's process. Each line that it prints is an event, and a job's id or "-": "waited" for
// the quota of jobs, "begun", and then "right", "refused" for a quota, or "harmed" by a kill or a
// cancellation.
absl::Status RunClient(const std::string& address, int jobs, uint64_t seed, uid_t user);

}  // namespace hetd::soak
