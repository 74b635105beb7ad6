#include "base/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <ctime>

namespace hetd {

void Futex::Wait(const Word& word, uint32_t expected, double seconds) {
  timespec timeout{};
  if (seconds != kForever) {
    double whole = 0;
    timeout.tv_nsec = static_cast<int64_t>(1e9 * std::modf(std::max(seconds, 0.0), &whole));
    timeout.tv_sec = static_cast<time_t>(whole);
  }
  syscall(SYS_futex, &word, FUTEX_WAIT, expected, seconds != kForever ? &timeout : nullptr);
}

void Futex::Wake(const Word& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX); }

}  // namespace hetd
