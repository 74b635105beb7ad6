// A BLAS and LAPACK at its best, in a process of its own: several cannot share one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "tests/bench/dense_problem.h"
#include "tests/support/process.h"

namespace hetd::bench {

// A program whose standard input is a socket, on which it answers each request with some seconds.
class Timekeeper {
 public:
  static absl::StatusOr<Timekeeper> Start(const std::vector<std::string>& argv,
                                          const test::Environment& environment);
  absl::StatusOr<double> Ask(const std::string& request) const;

 private:
  Descriptor socket_;
  std::unique_ptr<test::Process> process_;
};

// What lets `library` choose its fastest kernels.
test::Environment BestSettings(const std::string& library);
std::string DropInLibrary();
// Debian's library has no path. One of conda-forge's goes by its environment's name.
std::string NameOfPeer(const std::string& library);

// With no number of threads, the library chooses. Its requests are these.
absl::StatusOr<Timekeeper> StartPeer(const std::string& library, int threads = 0);
// Answered with how many it has, which its build may limit, or with 0 if it cannot tell.
inline constexpr char kCountThreads[] = "threads";
std::string WholeCall(Routine routine, int64_t n);
// Many of a small call, directly or through the drop-in library.
std::string SmallCalls(Routine routine, int64_t n, bool through_drop_in);

// The peer's own side.
absl::Status ServePeer(const std::string& library);

}  // namespace hetd::bench
