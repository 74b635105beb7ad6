// The two pages that the daemon and an executor share, so that no message is needed for a task.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/futex.h"

namespace hetd::link {

inline constexpr int kMaxCores = 4096;
// The bytes that a job's processes may hold outside its quota.
inline constexpr int64_t kMemoryAllowance = 128 << 20;

// The longest that a large buffer stays in its job's pool.
inline constexpr double kSecondsInPool = 0.5;

// By the devices' places in the inventory.
template <typename T>
using ByDevice = std::array<std::atomic<T>, 64>;

// What the job may use. The daemon writes it; a seal keeps the executor from doing so.
struct LeasePage {
  bool HoldsCore(int core) const { return (cores[core / 64].load() >> (core % 64) & 1) != 0; }
  bool HoldsAccelerator(int device) const { return (accelerators.load() >> device & 1) != 0; }

  // The daemon's calls, which never block: after it has added to the lease; and to have the
  // executor look at its limits and bring the demand page up to date.
  void AnnounceGrowth();
  void Poke();
  // The executor's: sleeps until `calls` differs from `seen`, or for no reason.
  void AwaitCall(uint32_t seen) const;

  std::atomic<uint32_t> calls;
  std::atomic<uint32_t> growth;
  std::atomic<uint64_t> accelerators;
  std::atomic<uint64_t> in_service;  // The devices on which jobs take turns.
  std::array<std::atomic<uint64_t>, kMaxCores / 64> cores;

  ByDevice<int64_t> max_bytes;  // Of replicas.
  ByDevice<int64_t> shed_to;    // What to bring those down to now, or below 0.
  std::atomic<int64_t> max_queued_tasks;
  std::atomic<int64_t> max_memory;  // What the job could have on the host, if it were alone.
  std::atomic<bool> should_close_devices;
  // Several users' jobs are active, and the node has too few cores for each to spin on one.
  std::atomic<bool> is_contended;
  // While it is busy: so are others, of any user, and there are fewer than two cores for each.
  std::atomic<bool> is_crowded;
  std::atomic<bool> has_rivals;  // Another job is active, of any user.
  std::atomic<bool> is_timed;    // A quota limits the time for which it is busy.
  // How often its lane has said that it is busy, once the lease allows for that.
  std::atomic<uint32_t> lane_grants;
  // It grows before each time that the daemon takes what the job has printed out of its pipes.
  std::atomic<uint32_t> output_reads;
};

// What the job wants and does. The executor writes it, so the daemon takes it for a claim. Any
// bytes must be a valid value of each member, which rules out bool.
struct DemandPage {
  // How many of the runs that the daemon has sent have ended or been refused, and how often the
  // lane has fallen quiet. The job is busy while the daemon has counted more submissions. Unlike a
  // flag, a count cannot race with a request on its way.
  std::atomic<uint64_t> submissions_ended;
  // The names of the job's own code that is running, or else that ran last, as a string. It is read
  // after a crash, which a stray write may cause long after it was made.
  std::array<char, 128> running;
  uint8_t is_running;

  ByDevice<int32_t> awake;  // Workers.
  std::atomic<int64_t> queued_tasks;
  std::atomic<uint8_t> is_compiling;
  std::atomic<uint8_t> has_pool;  // Large buffers that it has freed, and is about to release.
  std::atomic<uint64_t> lost_devices;
  std::atomic<uint64_t> refused_devices;  // Those on which it waits for room for a context.

  // As of the last poke or the last run's end. Times are in microseconds.
  std::atomic<uint64_t> backlogged;
  std::atomic<uint64_t> open_devices;  // Those on which it has a context.
  ByDevice<int64_t> bytes;
  ByDevice<int64_t> refusals;  // Of allocations, by the driver.
  ByDevice<int64_t> busy_time;
  std::atomic<int64_t> copying_time;
  std::atomic<int64_t> first_use_time;  // Of `busy_time`.
  std::atomic<int64_t> loading_time;
  std::atomic<int64_t> bytes_copied;
  std::atomic<int64_t> runs_failed;
};

static_assert(std::atomic<uint64_t>::is_always_lock_free);

}  // namespace hetd::link
