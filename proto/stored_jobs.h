// What the daemon and het agree on about stored jobs, beyond hetd.v1.Store.
#pragma once

#include "hetd/v1/store.pb.h"

namespace hetd::wire {

inline bool HasEnded(const v1::StoredJob& job) {
  return job.state() != "queued" && job.state() != "running";
}

// The daemon runs `het --staged ARGUMENTS`, with a connection to each of its two sockets. The
// command then prints a hetd.v1.StoredJob with its error, report and text.
inline constexpr char kStagedFlag[] = "--staged";
inline constexpr char kStagedAddress[] = "staged:";
inline constexpr int kStagedCalls = 3;
inline constexpr int kStagedDescriptors = 4;

}  // namespace hetd::wire
