// The Python package against pip's NumPy, with MKL and LAPACK's mixed solve beside it. Each library
// is a process that runs peers/numpy_calls.py.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "scheduler/placement/explanation.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/peer.h"
#include "tests/bench/workloads.h"
#include "tests/support/files.h"

namespace hetd::bench {
namespace {

struct NumPyCall {
  std::string name;
  std::string matrix;
  int64_t n = 0;
  int64_t largest = 0;

  std::string Request() const { return absl::StrFormat("%s %s %d %d", name, matrix, n, largest); }
};

class NumPyRaces {
 public:
  static absl::StatusOr<NumPyRaces> Start(const Setup& setup);

  absl::Status Solve(const std::string& matrix, int64_t order, int rounds,
                     std::optional<double> target) const;
  absl::Status Fallback(int64_t order, int rounds) const;
  absl::Status Values(const std::string& call, const std::string& matrix, int rounds,
                      double target) const;
  absl::Status Vectors(const std::string& call, const std::string& matrix, int rounds) const;

 private:
  static constexpr int64_t kSpectralOrder = 4000;

  explicit NumPyRaces(const Setup& setup) : setup_(&setup) {}

  int64_t Scaled(int64_t order) const {
    return std::max<int64_t>(std::llround(setup_->scale * static_cast<double>(order)), 50);
  }
  // A target holds only at the order that it was set for.
  std::optional<double> AtFullScale(std::optional<double> target) const {
    return setup_->scale == 1 ? target : std::nullopt;
  }
  absl::Status Race(const std::string& heading, int rounds, std::vector<Runner>& runners) const;

  const Setup* setup_;
  Timekeeper hetd_, numpy_, unmodified_, openblas_;
  std::optional<Timekeeper> mkl_;
};

Runner TurnsOf(std::string name, const Timekeeper& side, NumPyCall call) {
  // A decomposition takes too long to be thrown away, so a smaller one warms it up.
  NumPyCall next = call;
  if (absl::StartsWith(call.name, "eig") || absl::StartsWith(call.name, "svd"))
    next.n = std::min<int64_t>(call.n, 1000);
  return {std::move(name), [side, call = std::move(call), next = std::move(next)]() mutable {
            Settle();
            return side.Ask(std::exchange(next, call).Request());
          }};
}

void SpeedOver(const Runner& ours, const Runner& peer, std::optional<double> target = {}) {
  Verdict(absl::StrCat(ours.name, ": speed over ", peer.name), Ratios(peer.seconds, ours.seconds),
          Bound::kAtLeast, target);
}

absl::StatusOr<NumPyRaces> NumPyRaces::Start(const Setup& setup) {
  // NumPy's OpenBLAS is recent, and finds its best kernels as any that has a path does.
  test::Environment environment = BestSettings(setup.numpy);
  environment["HETD_ADDRESS"] = setup.daemon->address();
  environment["PYTHONPATH"] = test::BuildDirectory() / "python";
  const auto start = [&](const std::string& side, std::vector<std::string> argv = {}) {
    argv.insert(argv.end(), {setup.numpy, "-B", "-Wignore", PeerSource("numpy_calls.py"), side});
    return Timekeeper::Start(argv, environment);
  };
  NumPyRaces races(setup);
  HETD_ASSIGN_OR_RETURN(races.hetd_, start("hetd"));
  HETD_ASSIGN_OR_RETURN(races.numpy_, start("numpy"));
  HETD_ASSIGN_OR_RETURN(races.unmodified_,
                        start("numpy", {test::ProgramPath("het"), "exec", "--"}));
  HETD_ASSIGN_OR_RETURN(races.openblas_, start("openblas"));
  for (const std::string& library : setup.peers) {
    if (!absl::StrContains(library, "libmkl")) continue;
    HETD_ASSIGN_OR_RETURN(races.mkl_, start(library));
  }
  if (!races.mkl_) LeaveOut("MKL", "no --peer names it");
  return races;
}

absl::Status NumPyRaces::Race(const std::string& heading, int rounds,
                              std::vector<Runner>& runners) const {
  Heading(heading);
  HETD_RETURN_IF_ERROR(InTurn(setup_->RoundsOr(rounds), runners));
  for (const Runner& runner : runners)
    Figure(runner.name, scheduler::ShortTime(Median(runner.seconds)));
  return absl::OkStatus();
}

absl::Status NumPyRaces::Solve(const std::string& matrix, int64_t order, int rounds,
                               std::optional<double> target) const {
  const NumPyCall solve = {"solve", matrix, Scaled(order)}, mixed = {"dsgesv", matrix, solve.n};
  std::vector<Runner> runners = {TurnsOf("hetd.solve", hetd_, solve),
                                 TurnsOf("NumPy", numpy_, solve),
                                 TurnsOf("dsgesv of NumPy's OpenBLAS", openblas_, mixed)};
  if (mkl_) {
    runners.push_back(TurnsOf("MKL's dgesv", *mkl_, solve));
    runners.push_back(TurnsOf("MKL's dsgesv", *mkl_, mixed));
  }
  const size_t peers_end = runners.size();
  if (target) runners.push_back(TurnsOf("NumPy under het exec", unmodified_, solve));
  HETD_RETURN_IF_ERROR(
      Race(absl::StrFormat("A solve with a %s matrix, n = %d", matrix, solve.n), rounds, runners));
  SpeedOver(runners[0], runners[1], AtFullScale(target));
  for (size_t peer = 2; peer < peers_end; ++peer) SpeedOver(runners[0], runners[peer]);
  if (target) SpeedOver(runners.back(), runners[1], AtFullScale(order == 6000 ? 1.7 : 0.95));
  return absl::OkStatus();
}

absl::Status NumPyRaces::Fallback(int64_t order, int rounds) const {
  const int64_t n = Scaled(order);
  std::vector<Runner> runners = {TurnsOf("auto", hetd_, {"solve", "ill-conditioned", n}),
                                 TurnsOf("lu", hetd_, {"lu", "ill-conditioned", n})};
  HETD_RETURN_IF_ERROR(
      Race(absl::StrCat("hetd.solve with a condition number of 1e13, n = ", n), rounds, runners));
  Samples lost = Ratios(runners[0].seconds, runners[1].seconds);
  for (double& share : lost) share -= 1;
  Verdict("auto: time lost, over that of lu", lost, Bound::kAtMost, AtFullScale(0.6));
  return absl::OkStatus();
}

absl::Status NumPyRaces::Values(const std::string& call, const std::string& matrix, int rounds,
                                double target) const {
  const NumPyCall all = {call, matrix, Scaled(kSpectralOrder)};
  std::vector<Runner> runners = {TurnsOf("hetd", hetd_, all), TurnsOf("NumPy", numpy_, all)};
  if (mkl_) runners.push_back(TurnsOf("MKL", *mkl_, all));
  HETD_RETURN_IF_ERROR(Race(absl::StrCat(call, ", n = ", all.n), rounds, runners));
  SpeedOver(runners[0], runners[1], AtFullScale(target));
  if (mkl_) SpeedOver(runners[0], runners[2]);
  return absl::OkStatus();
}

absl::Status NumPyRaces::Vectors(const std::string& call, const std::string& matrix,
                                 int rounds) const {
  const NumPyCall all = {call, matrix, Scaled(kSpectralOrder)};
  const NumPyCall some = {call, matrix, all.n, std::max<int64_t>(all.n / 100, 1)};
  const std::string largest = absl::StrCat(", the largest ", some.largest);
  std::vector<Runner> runners = {TurnsOf("hetd", hetd_, all),
                                 TurnsOf("hetd" + largest, hetd_, some),
                                 TurnsOf("NumPy", numpy_, all)};
  if (mkl_) {
    runners.push_back(TurnsOf("MKL", *mkl_, all));
    runners.push_back(TurnsOf("MKL" + largest, *mkl_, some));
  }
  HETD_RETURN_IF_ERROR(Race(absl::StrCat(call, " with vectors, n = ", all.n), rounds, runners));
  SpeedOver(runners[0], runners[2], AtFullScale(1));
  SpeedOver(runners[1], runners[2], AtFullScale(3));
  if (!mkl_) return absl::OkStatus();
  SpeedOver(runners[0], runners[3]);
  SpeedOver(runners[1], runners[4]);
  return absl::OkStatus();
}

}  // namespace

absl::Status NumPy(const Setup& setup) {
  Heading("Python's arrays in f64, with copies included");
  if (setup.numpy.empty()) {
    LeaveOut("NumPy", "--numpy names no Python that has pip's");
    return absl::OkStatus();
  }
  HETD_ASSIGN_OR_RETURN(const NumPyRaces races, NumPyRaces::Start(setup));
  const std::pair<const char*, std::function<absl::Status()>> rows[] = {
      {"solve-6000", [&] { return races.Solve("normal", 6000, 5, 2.2); }},
      {"solve-2000", [&] { return races.Solve("normal", 2000, 7, 1.5); }},
      {"solve-500", [&] { return races.Solve("normal", 500, 7, 0.8); }},
      {"solve-100", [&] { return races.Solve("normal", 100, 7, 0.5); }},
      {"definite", [&] { return races.Solve("definite", 4000, 3, {}); }},
      {"dominant", [&] { return races.Solve("dominant", 4000, 3, {}); }},
      {"fallback", [&] { return races.Fallback(6000, 5); }},
      {"eigvalsh", [&] { return races.Values("eigvalsh", "symmetric", 3, 1.5); }},
      {"svdvals", [&] { return races.Values("svdvals", "normal", 3, 2.5); }},
      {"eigh", [&] { return races.Vectors("eigh", "symmetric", 3); }},
      {"svd", [&] { return races.Vectors("svd", "normal", 2); }}};
  for (const auto& [part, measure] : rows) {
    if (setup.Wants(part)) HETD_RETURN_IF_ERROR(measure());
  }
  return absl::OkStatus();
}

}  // namespace hetd::bench
