// What the daemon and het agree on about stored jobs, beyond hetd.v1.Store.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "hetd/v1/store.pb.h"

namespace hetd::wire {

inline bool HasEnded(const v1::StoredJob& job) {
  return job.state() != "queued" && job.state() != "running";
}

// How the message of a store's Unavailable starts, if it is damaged or cannot be opened.
inline constexpr char kOutOfService[] = "the store of jobs is out of service";
inline bool IsOutOfService(const absl::Status& status) {
  return absl::IsUnavailable(status) && absl::StrContains(status.message(), kOutOfService);
}

// The daemon runs `het --staged ARGUMENTS`, with a connection to each of its two sockets. The
// command answers as staged.proto says.
inline constexpr char kStagedFlag[] = "--staged";
inline constexpr char kStagedAddress[] = "staged:";
inline constexpr int kStagedCalls = 3;
inline constexpr int kStagedDescriptors = 4;
// In the job's folder, a second link to its latest checkpoint. While it is there, the folder is
// kept from one attempt to the next.
inline constexpr char kResumeFile[] = ".het-resume";

}  // namespace hetd::wire
