// Each user's weight and limits, from the configuration file. docs/limits.md describes them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "server/admin/users.h"

namespace hetd::daemon {

struct Quotas {
  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
  static int64_t UsualJobThreads();

  double weight = 1;
  int64_t memory = kNoLimit;
  int64_t job_memory = kNoLimit;
  int64_t device_memory = kNoLimit;  // On each device.
  int64_t job_device_memory = kNoLimit;
  int64_t job_processes = 128;
  int64_t job_threads = UsualJobThreads();
  int64_t job_disk = int64_t{4} << 30;
  int64_t cache = int64_t{2} << 30;
  int64_t jobs = 1024;
  int64_t queued_tasks = kNoLimit;
  int64_t job_queued_tasks = kNoLimit;
  int64_t daily_run_seconds = kNoLimit;
  int64_t job_run_seconds = kNoLimit;
  int64_t names = 256;
  int64_t name_seconds = int64_t{7} * 24 * 60 * 60;
  int64_t connections = 4096;
  int64_t requests_per_second = 100'000;
  int64_t disk = int64_t{64} << 30;
  int64_t stored_jobs = 100'000;
  int64_t running_stored_jobs = 4;
  int64_t retention_seconds = int64_t{7} * 24 * 60 * 60;
};

struct Rules {
  // Reads `administrators` and [users]. An error has the line. No path gives the defaults.
  static absl::StatusOr<Rules> Read(const std::string& path);

  const Quotas& For(uid_t user) const;

  Quotas usual;
  std::map<uid_t, Quotas> users;
  std::set<uid_t> administrators;  // Besides root and the daemon's own user.
};

}  // namespace hetd::daemon
