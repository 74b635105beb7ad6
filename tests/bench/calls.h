// The parts of the benchmark of calls that race OpenMP. calls.cc has the others.
#pragma once

#include "absl/status/status.h"
#include "hetd/job.h"
#include "tests/bench/benchmarks.h"

namespace hetd::bench {

// Blocking AXPY and DOT at each of the setup's sizes, and their plot if it asks for one.
absl::Status SweepBlockingLoops(const Setup& setup, const Job& job);

absl::Status CgFromBlockingLoops(const Setup& setup, const Job& job);

}  // namespace hetd::bench
