// Many short jobs on a private daemon, among kills, cancellations, exhausted quotas and another
// user's mistakes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace hetd::soak {

// Prints its figures. It fails for a wrong result, a job that failed unharmed, or a leak.
absl::Status Soak(int jobs, int clients, uint64_t seed);
// Prints how long small requests take beside each mistake, or beside those with this name.
absl::Status MeasureLatency(const std::string& only);

// Does nothing for 0.
absl::Status Become(uid_t user);

// One client's process. Each line that it prints is an event, and a job's id or "-": "waited" for
// the quota of jobs, "begun", and then "right", "refused" for a quota, or "harmed" by a kill or a
// cancellation.
absl::Status RunClient(const std::string& address, int jobs, uint64_t seed, uid_t user);
// Until the process's standard input ends, prints the seconds of a small LU and of a small solve.
absl::Status RunProbe(const std::string& address, uid_t user);

}  // namespace hetd::soak
