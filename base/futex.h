// Sleeping on a word of memory, which may be shared between processes. std::atomic's own wait and
// notify work within one process only, and have no timeout.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

namespace hetd {

struct Futex {
  using Word = std::atomic<uint32_t>;
  static constexpr double kForever = std::numeric_limits<double>::infinity();

  // Returns at once unless the word holds `expected`. It may also return for no reason.
  static void Wait(const Word& word, uint32_t expected, double seconds = kForever);
  // Wakes all who wait on it.
  static void Wake(const Word& word);
};

// For each turn of a loop that polls memory. It leaves the core to its other hardware thread.
inline void PauseInSpin() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace hetd
