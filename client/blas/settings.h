// The drop-in library's settings, and its count of calls. docs/drop-in.md describes both.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace hetd::blas {

enum class Route : uint8_t {
  kOffloaded,
  kLocal,
  kTrivial,  // Local too, but with nothing to compute: a query, a bad argument or an empty matrix.
};

// HETD_BLAS_MIN_SIZE, if it is set.
std::optional<int64_t> MinSize();

// The node's PowerOf if `het exec` has told it, and otherwise the greatest that there is.
int64_t MostPower();

// A call whose least extent is below this is local, and need not be counted.
[[gnu::visibility("hidden")]] inline constinit std::atomic<int64_t> unseen_below = 0;

void Count(Route route);

bool IsForked();

}  // namespace hetd::blas
