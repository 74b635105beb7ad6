// The two pages that the daemon and an executor share, so that no message is needed for a task.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace hetd::link {

inline constexpr int kMaxCores = 4096;

// What the job may use. The daemon writes it; a seal keeps the executor from doing so.
struct LeasePage {
  bool HoldsCore(int core) const { return (cores[core / 64].load() >> (core % 64) & 1) != 0; }
  bool HoldsAccelerator(int device) const { return (accelerators.load() >> device & 1) != 0; }

  // The daemon's call after it has added to the lease. It never blocks.
  void AnnounceGrowth();
  // The executor's: sleeps until `growth` differs from `seen`, or for no reason.
  void AwaitGrowth(uint32_t seen) const;

  std::atomic<uint32_t> growth;
  std::atomic<uint64_t> accelerators;  // By their places in the inventory.
  std::array<std::atomic<uint64_t>, kMaxCores / 64> cores;
};

// What the job wants and does. The executor writes it, so the daemon takes it for a claim.
struct DemandPage {
  // How many of the Submit requests that it was sent have ended or been refused. The job is busy
  // while the daemon has sent more. Unlike a flag, a count cannot race with a request on its way.
  std::atomic<uint64_t> submissions_ended;
  // The names of the job's own code that is running, or else that ran last, as a string. It is read
  // after a crash, which a stray write may cause long after it was made.
  std::array<char, 128> running;
  uint8_t is_running;
};

static_assert(std::atomic<uint64_t>::is_always_lock_free);

}  // namespace hetd::link
