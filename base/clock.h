// The time, for measuring intervals.
#pragma once

#include <chrono>

namespace hetd {

// From an arbitrary start, which all of a machine's processes share.
inline double SteadySeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace hetd
