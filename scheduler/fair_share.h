// Dividing a node's cores among busy jobs. Pure, like every policy.
#pragma once

namespace hetd::scheduler {

// Cores [first, first + count). Neighbouring cores share caches.
struct CoreRange {
  int first = 0;
  int count = 0;

  bool Contains(const CoreRange& other) const {
    return first <= other.first && other.first + other.count <= first + count;
  }
  friend bool operator==(const CoreRange&, const CoreRange&) = default;
};

// The share of job number `job` among `jobs`. Shares cover every core and differ by at most one.
// With more jobs than cores each still has one, which it time-shares with others.
constexpr CoreRange EvenShare(int cores, int jobs, int job) {
  if (cores == 0) return {};
  if (jobs > cores) return {job % cores, 1};
  const int first = job * cores / jobs;
  return {first, (job + 1) * cores / jobs - first};
}

}  // namespace hetd::scheduler
