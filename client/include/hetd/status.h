// Who is using the node, why a job is slow, and an administrator's controls.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/node.h"

namespace hetd {

struct JobStatus {
  std::string id;
  std::string name;
  std::string user;
  JobClass job_class = JobClass::kNormal;
  // "queued" while it has work and no lease, else "running"; then "done", "failed" or "cancelled".
  std::string state;
  absl::Status error;  // Why it ended, unless it is done.

  // For a person. Each may be empty.
  std::string waits_for;
  std::string binding_limit;  // Its share, or the limit that it met last.
  int cores = 0;              // In its lease.
  std::vector<std::string> accelerators;

  double age_seconds = 0;
  double queued_seconds = 0;
  // These three are in seconds of whole devices.
  double compiling_seconds = 0;
  double copying_seconds = 0;
  double computing_seconds = 0;
  double cpu_seconds = 0;
  int64_t memory_bytes = 0;  // Its buffers, and all else that its processes hold.
  int64_t device_bytes = 0;
  int executor_pid = 0;
  int64_t buffer_bytes = 0;
  int64_t disk_bytes = 0;  // Its temporary files, and a stored job's outputs so far.
  int processes = 0;
  int threads = 0;

  // Of a stored job. The arguments come only when one job is asked for.
  std::vector<std::string> arguments;
  double progress = 0;        // From 0 to 1.
  std::string progress_note;  // Empty if the command has reported no progress.
};

struct DeviceStatus {
  std::string name;
  std::string hold;  // Why it is out of service, such as "drained"; or empty.
  double busy_seconds = 0;
  int64_t bytes_in_use = 0;
  int64_t memory_bytes = 0;
};

struct NodeStatus {
  std::vector<DeviceStatus> devices;
  // The caller's own, or all for an administrator: those that ended lately, and then the open ones.
  std::vector<JobStatus> jobs;
  int busy_jobs = 0;  // Of all users.
  int busy_users = 0;
  int64_t queued_jobs = 0;  // Stored jobs that the caller may see, and that are not running.
  std::string store_error;  // Why stored jobs are missing from the list, or empty.
};

// Each member that is set shortens a list of jobs.
struct JobFilter {
  std::vector<std::string> states{};
  std::string user{};  // A login name or a uid.
  std::string name{};  // A pattern, in which *, ? and [...] mean what they do to a shell.
  int64_t last = 0;    // Only so many of the newest.
  bool only_live =
      false;  // Open jobs, and stored ones that have had their turn and have not ended.
};

// A job is named by its id, or by the start of that. With none, the status has every job.
absl::StatusOr<NodeStatus> GetStatus(const std::string& job = "",
                                     const ConnectOptions& options = {});
absl::StatusOr<NodeStatus> ListJobs(const JobFilter& filter, const ConnectOptions& options = {});
// Ends a job at once. Another user's is NotFound, except to an administrator.
absl::StatusOr<JobStatus> CancelJob(const std::string& job, const ConnectOptions& options = {});
// For administrators. Tasks that are running end, and others go elsewhere or wait.
absl::StatusOr<NodeStatus> SetDrained(const std::string& device, bool drained,
                                      const ConnectOptions& options = {});

}  // namespace hetd
