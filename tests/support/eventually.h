// Waiting for a condition, in tests.
#pragma once

#include <functional>

#include "absl/time/clock.h"

namespace hetd::test {

// For what happens in other processes. The limit only keeps a failure from hanging.
inline bool Eventually(const std::function<bool()>& condition) {
  for (const absl::Time limit = absl::Now() + absl::Seconds(60); absl::Now() < limit;) {
    if (condition()) return true;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return false;
}

}  // namespace hetd::test
