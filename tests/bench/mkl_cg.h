// CG on MKL's inspector-executor product as a peer, in a process of its own.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tests/bench/benchmarks.h"

namespace hetd::bench {

// Adds the fastest of MKL's products to `runners`, or prints that MKL is left out.
absl::Status AddMklCg(const Setup& setup, std::vector<Runner>& runners);

// The peer's own side, on the Stencil of that edge.
absl::Status ServeMklCg(const std::string& library, int64_t edge);

}  // namespace hetd::bench
