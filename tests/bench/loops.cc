// Users' AXPY and DOT through the daemon, against the same loops in OpenMP in this process.
#include <algorithm>
#include <string>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/measure.h"
#include "tests/bench/open_mp.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

using test::Dense;

constexpr int kCallsInTurn = 8;
constexpr int64_t kWidth = 1000;  // Of the two-dimensional loops.

// The mean of a few calls, after one that wakes the side's threads.
absl::StatusOr<double> Turn(absl::FunctionRef<absl::Status()> call) {
  Settle();
  HETD_RETURN_IF_ERROR(call());
  const Stopwatch watch;
  for (int i = 0; i < kCallsInTurn; ++i) HETD_RETURN_IF_ERROR(call());
  return watch.seconds() / kCallsInTurn;
}

absl::Status Compare(const Setup& setup, const OpenMp& peer, int64_t size, bool is_2d) {
  const int64_t n = is_2d ? kWidth : size, m = size / n;
  Heading(is_2d ? absl::StrFormat("Users' loops in f64, %d x %d", n, m)
                : absl::StrFormat("Users' loops in f64, %d", n));
  const std::string suffix = is_2d ? "2" : "";
  void (*axpy)(int64_t, int64_t, double, const double*, double*) = nullptr;
  double (*dot)(int64_t, int64_t, const double*, const double*) = nullptr;
  HETD_RETURN_IF_ERROR(peer.library.Bind("axpy" + suffix, axpy));
  HETD_RETURN_IF_ERROR(peer.library.Bind("dot" + suffix, dot));

  const Dense x = Dense::Random(n, m, 1), y = Dense::Random(n, m, 2);
  HETD_ASSIGN_OR_RETURN(const HugeArray their_x, peer.Copy(x));
  HETD_ASSIGN_OR_RETURN(const HugeArray their_y, peer.Copy(y));
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  HETD_ASSIGN_OR_RETURN(const Buffer our_x, Store(job, x));
  HETD_ASSIGN_OR_RETURN(const Buffer our_y, Store(job, y));
  const Range range = is_2d ? Range(n, m) : Range(n);
  const auto with_width = [&](const auto&... arguments) {
    using List = std::vector<Argument>;
    return is_2d ? List{n, arguments...} : List{arguments...};
  };

  const int rounds = setup.RoundsOr(21);
  const auto race = [&](const std::string& name, int arrays, const auto& ours,
                        const auto& theirs) -> absl::Status {
    const auto their_call = [&] { return theirs(), absl::OkStatus(); };
    HETD_ASSIGN_OR_RETURN(const Pairs seconds,
                          InTurn(
                              rounds, [&] { return Turn(ours); },
                              [&] { return peer.OnItsCore([&] { return Turn(their_call); }); }));
    const double gigabytes = 8e-9 * static_cast<double>(arrays * n * m);
    Figure(name + ": hetd, OpenMP",
           absl::StrFormat("%.1f, %.1f GB/s", gigabytes / Median(seconds.ours),
                           gigabytes / Median(seconds.theirs)));
    Verdict(name + ": speed over OpenMP's", Ratios(seconds.theirs, seconds.ours), Bound::kAtLeast,
            0.95);
    return absl::OkStatus();
  };

  double our_dot = 0, their_dot = 0;
  const auto reduce = [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(our_dot, ParallelReduce(job, {VectorKernels(), "dot" + suffix}, range,
                                                  with_width(our_x, our_y)));
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(
      race("DOT", 2, reduce, [&] { their_dot = dot(n, m, their_x.get(), their_y.get()); }));
  HETD_RETURN_IF_ERROR(CheckDot("hetd's", x, y, our_dot));
  HETD_RETURN_IF_ERROR(CheckDot("OpenMP's", x, y, their_dot));

  const auto update = [&] {
    return ParallelFor(job, {VectorKernels(), "axpy" + suffix}, range,
                       with_width(kAlpha, our_x, our_y));
  };
  HETD_RETURN_IF_ERROR(
      race("AXPY", 3, update, [&] { axpy(n, m, kAlpha, their_x.get(), their_y.get()); }));
  const int64_t passes = int64_t{rounds + 1} * (kCallsInTurn + 1);
  HETD_ASSIGN_OR_RETURN(const auto sum, our_y.Read<double>());
  HETD_RETURN_IF_ERROR(CheckAxpy("hetd's", x, y, passes, sum.data()));
  return CheckAxpy("OpenMP's", x, y, passes, their_y.get());
}

}  // namespace

absl::Status Loops(const Setup& setup) {
  HETD_ASSIGN_OR_RETURN(const OpenMp peer, OpenMp::Build());
  for (const int64_t size : setup.loop_sizes) {
    for (const bool is_2d : {false, true}) HETD_RETURN_IF_ERROR(Compare(setup, peer, size, is_2d));
  }
  return absl::OkStatus();
}

}  // namespace hetd::bench
