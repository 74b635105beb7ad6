// Blocking AXPY and DOT against OpenMP, from sizes where the call is all the cost to those where
// memory is.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "scheduler/placement/explanation.h"
#include "tests/bench/calls.h"
#include "tests/bench/open_mp.h"
#include "tests/bench/short_turns.h"
#include "tests/bench/time_plot.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

using scheduler::ShortTime;
using test::Dense;

// Up to this size the target is on the difference in time, and beyond it on the ratio.
constexpr int64_t kSmall = 10'000;
constexpr double kExtraMicroseconds = 4;

std::optional<double> TargetSpeed(int64_t n) {
  if (n == 100'000) return 0.45;
  if (n == 1'000'000) return 0.8;
  if (n >= 10'000'000) return 0.97;
  return std::nullopt;
}

// One kernel's results, size by size.
struct Series {
  Series(std::string name, const std::string& colour)
      : kernel(std::move(name)),
        ours{kernel + ", hetd", colour},
        theirs{kernel + ", OpenMP", colour, true} {}

  void Report(int64_t n, const Pairs& seconds) {
    ours.points.push_back({static_cast<double>(n), Median(seconds.ours)});
    theirs.points.push_back({static_cast<double>(n), Median(seconds.theirs)});
    const std::string what = absl::StrCat(kernel, ", ", n);
    if (n > kSmall) {
      Compare(what, "OpenMP", seconds, ShortTime, Bound::kAtLeast, TargetSpeed(n));
      return;
    }
    Figure(what + ", against OpenMP",
           ShortTime(Median(seconds.ours)) + ", against " + ShortTime(Median(seconds.theirs)));
    Samples extra(seconds.ours.size());
    std::ranges::transform(seconds.ours, seconds.theirs, extra.begin(),
                           [](double a, double b) { return 1e6 * (a - b); });
    Verdict(what + ": us more than OpenMP", extra, Bound::kAtMost, kExtraMicroseconds);
  }

  std::string kernel;
  Curve ours;
  Curve theirs;
};

class Sweep {
 public:
  Sweep(const Setup& setup, const Job& job, const OpenMp& peer)
      : setup_(setup), job_(job), peer_(peer) {}

  absl::Status Measure(int64_t n) {
    const Dense x = Dense::Random(n, 1, 1), y = Dense::Random(n, 1, 2);
    HETD_ASSIGN_OR_RETURN(const HugeArray their_x, peer_.Copy(x));
    HETD_ASSIGN_OR_RETURN(const HugeArray their_y, peer_.Copy(y));
    HETD_ASSIGN_OR_RETURN(const Buffer our_x, Store(job_, x));
    HETD_ASSIGN_OR_RETURN(const Buffer our_y, Store(job_, y));
    const Vectors vectors{n, x, y, our_x, our_y, their_x.get(), their_y.get()};
    if (setup_.Wants("dot")) HETD_RETURN_IF_ERROR(RaceDot(vectors));  // Before y changes.
    if (setup_.Wants("axpy")) HETD_RETURN_IF_ERROR(RaceAxpy(vectors));
    return absl::OkStatus();
  }

  absl::Status Plot(const std::string& path) const {
    const DeviceInfo& cpu = job_.inventory().devices.front();
    TimePlot plot{"Blocking loops in f64: hetd and OpenMP",
                  absl::StrCat(cpu.model, ", ", cpu.workers, " cores"), "Elements in each vector",
                  "Time of a call (median)"};
    for (const Series* series : {&axpy_, &dot_}) {
      if (!series->ours.points.empty())
        plot.curves.insert(plot.curves.end(), {series->ours, series->theirs});
    }
    std::ofstream file(path);
    if (!(file << plot.ToSvg() << std::flush))
      return absl::InvalidArgumentError("cannot write the plot to " + path);
    Figure("the plot", path);
    return absl::OkStatus();
  }

 private:
  // The first values, and each side's copy.
  struct Vectors {
    int64_t n;
    const Dense& x;
    const Dense& y;
    const Buffer& our_x;
    const Buffer& our_y;
    const double* their_x;
    double* their_y;
  };

  template <typename Ours, typename Theirs>
  absl::StatusOr<Pairs> Race(const Ours& ours, const Theirs& theirs) const {
    const std::vector<pid_t> executor = {job_.executor_pid()};
    const auto their_call = [&] { return theirs(), absl::OkStatus(); };
    return InTurn(
        setup_.RoundsOr(21), [&] { return ShortTurn(executor, ours); },
        [&] { return peer_.OnItsCore([&] { return ShortTurn(executor, their_call); }); });
  }

  absl::Status RaceDot(const Vectors& v) {
    double (*dot)(int64_t, int64_t, const double*, const double*) = nullptr;
    HETD_RETURN_IF_ERROR(peer_.library.Bind("dot", dot));
    double our_dot = 0, their_dot = 0;
    const auto ours = [&]() -> absl::Status {
      HETD_ASSIGN_OR_RETURN(
          our_dot, ParallelReduce(job_, {VectorKernels(), "dot"}, v.n, {v.our_x, v.our_y}));
      return absl::OkStatus();
    };
    const auto theirs = [&] { their_dot = dot(v.n, 1, v.their_x, v.their_y); };
    HETD_ASSIGN_OR_RETURN(const Pairs seconds, Race(ours, theirs));
    HETD_RETURN_IF_ERROR(CheckDot("hetd's", v.x, v.y, our_dot));
    HETD_RETURN_IF_ERROR(CheckDot("OpenMP's", v.x, v.y, their_dot));
    dot_.Report(v.n, seconds);
    return absl::OkStatus();
  }

  // The data have so few digits that millions of passes round nothing, so one lost call shows.
  absl::Status RaceAxpy(const Vectors& v) {
    void (*axpy)(int64_t, int64_t, double, const double*, double*) = nullptr;
    HETD_RETURN_IF_ERROR(peer_.library.Bind("axpy", axpy));
    int64_t our_passes = 0, their_passes = 0;
    const auto ours = [&] {
      ++our_passes;
      return ParallelFor(job_, {VectorKernels(), "axpy"}, v.n, {kAlpha, v.our_x, v.our_y});
    };
    const auto theirs = [&] {
      ++their_passes;
      axpy(v.n, 1, kAlpha, v.their_x, v.their_y);
    };
    HETD_ASSIGN_OR_RETURN(const Pairs seconds, Race(ours, theirs));
    HETD_ASSIGN_OR_RETURN(const auto sum, v.our_y.Read<double>());
    HETD_RETURN_IF_ERROR(CheckAxpy("hetd's", v.x, v.y, our_passes, sum.data()));
    HETD_RETURN_IF_ERROR(CheckAxpy("OpenMP's", v.x, v.y, their_passes, v.their_y));
    axpy_.Report(v.n, seconds);
    return absl::OkStatus();
  }

  const Setup& setup_;
  const Job& job_;
  const OpenMp& peer_;
  Series axpy_{"AXPY", "#0072b2"};
  Series dot_{"DOT", "#d55e00"};
};

}  // namespace

absl::Status SweepBlockingLoops(const Setup& setup, const Job& job) {
  Heading("Blocking loops in f64, by their elements");
  HETD_ASSIGN_OR_RETURN(const OpenMp peer, OpenMp::Build());
  Sweep sweep(setup, job, peer);
  for (const double size : std::set(setup.call_sizes.begin(), setup.call_sizes.end()))
    HETD_RETURN_IF_ERROR(sweep.Measure(std::llround(size)));
  return setup.plot.empty() ? absl::OkStatus() : sweep.Plot(setup.plot);
}

}  // namespace hetd::bench
