// A BLAS and LAPACK at its best, in a process of its own: several cannot share one.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "tests/bench/dense_problem.h"
#include "tests/bench/timekeeper.h"

namespace hetd::bench {

// What lets `library` choose its fastest kernels. With no number of threads, it chooses that too.
test::Environment BestSettings(const std::string& library, int threads = 0);
std::string DropInLibrary();
// Debian's library has no path. One of conda-forge's goes by its environment's name.
std::string NameOfPeer(const std::string& library);

// Its requests are those that follow.
absl::StatusOr<Timekeeper> StartPeer(const std::string& library, int threads = 0);
// Answered with how many it has, which its build may limit, or with 0 if it cannot tell.
inline constexpr char kCountThreads[] = "threads";
std::string WholeCall(Routine routine, int64_t n);
// Many of a small call, directly or through the drop-in library.
std::string SmallCalls(Routine routine, int64_t n, bool through_drop_in);

// The peer's own side.
absl::Status ServePeer(const std::string& library);

}  // namespace hetd::bench
