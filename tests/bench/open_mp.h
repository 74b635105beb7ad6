// The peer on the CPU: plain loops in OpenMP, compiled for this machine, in this process.
#pragma once

#include <sched.h>

#include <string>

#include "absl/status/statusor.h"
#include "base/shared_library.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {

// It has a thread bound to each core. open_mp.cc lists the functions of `library`.
struct OpenMp {
  // With `more` source, whose functions are in `library` too.
  static absl::StatusOr<OpenMp> Build(const std::string& more = "");
  // With one of the files in peers/.
  static absl::StatusOr<OpenMp> BuildPeer(const std::string& file);

  template <typename Body>
  auto OnItsCore(const Body& body) const {
    sched_setaffinity(0, sizeof(bound), &bound);
    auto result = body();
    sched_setaffinity(0, sizeof(free), &free);
    return result;
  }

  absl::StatusOr<HugeArray> Copy(const test::Dense& values) const;
  // The seconds for each byte read or written, by the faster of two ways to copy.
  absl::StatusOr<double> TimeCopy(int64_t n, const double* from, double* to) const;
  // The seconds for each FMA in f64, with all the cores at their peak.
  // It is the best of so many attempts, which are briefer as they are more.
  absl::StatusOr<double> TimeFma(int attempts = 3) const;

  SharedLibrary library;
  cpu_set_t free;
  cpu_set_t bound;
};

}  // namespace hetd::bench
