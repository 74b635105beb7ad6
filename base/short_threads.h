// Threads for one loop in a client, which has no pool of them.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <system_error>
#include <thread>
#include <vector>

namespace hetd {

// Calls body(i) on each i below `count`, from up to `most` threads. One is the caller's, and there
// are no more than it has cores.
void ForEachInThreads(int64_t count, int64_t most, const auto& body) {
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t i = next++; i < count; i = next++) body(i);
  };
  cpu_set_t cores;
  const bool may_share = most > 1 && sched_getaffinity(0, sizeof cores, &cores) == 0;
  std::vector<std::jthread> others;
  try {
    for (int64_t n = may_share ? std::min<int64_t>({most, count, CPU_COUNT(&cores)}) : 1; n > 1;
         --n)
      others.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do it all.
  }
  work();
}

}  // namespace hetd
