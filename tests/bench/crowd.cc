// Eight programs that each factor two matrices: as jobs of the daemon, and as processes that link a
// library, with one thread each and with a thread for every core.
#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/shared_library.h"
#include "base/status_macros.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/peer.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

using test::Dense;

constexpr int kPrograms = 8;
constexpr int kMatrices = 2;
constexpr int kCrowdOrder = 3000;

// A program's work on one of its matrices. The requests "fill", "factor" and "check" name the
// stages, and only the second is timed.
struct Stages {
  using Stage = std::function<absl::Status(int matrix)>;
  Stage fill, factor, check;
};

absl::Status ServeStages(const Stages& stages) {
  return AnswerRequests([&](const std::string& request) -> absl::StatusOr<double> {
    const Stages::Stage& stage = request == "fill"     ? stages.fill
                                 : request == "factor" ? stages.factor
                                                       : stages.check;
    for (int matrix = 0; matrix < kMatrices; ++matrix) HETD_RETURN_IF_ERROR(stage(matrix));
    return 0;
  });
}

absl::Status ServeWithLibrary(const std::string& name, const Dense& a) {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(name));
  void (*dgetrf)(const int*, const int*, double*, const int*, int*, int*) = nullptr;
  HETD_RETURN_IF_ERROR(library.Bind("dgetrf_", dgetrf));
  const int n = static_cast<int>(a.rows);
  const HugeArray matrices = AllocateHuge(kMatrices * std::ssize(a.values));
  const auto matrix = [&](int i) { return &matrices[i * a.values.size()]; };
  std::vector pivots(kMatrices, std::vector<int32_t>(n));
  const auto fill = [&](int i) {
    std::ranges::copy(a.values, matrix(i));
    return absl::OkStatus();
  };
  const auto factor = [&](int i) {
    int info = 0;
    dgetrf(&n, &n, matrix(i), &n, pivots[i].data(), &info);
    return absl::OkStatus();
  };
  const auto check = [&](int i) { return CheckFactors("the library's", a, matrix(i), pivots[i]); };
  return ServeStages({fill, factor, check});
}

absl::Status ServeWithDaemon(const std::string& address, const Dense& a) {
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({address}));
  HETD_ASSIGN_OR_RETURN(const auto matrices,
                        job.CreateBuffers({ElementType::kF64, a.rows, a.cols}, kMatrices));
  HETD_ASSIGN_OR_RETURN(const auto pivots,
                        job.CreateBuffers({ElementType::kI32, a.rows}, kMatrices));
  const auto fill = [&](int i) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const auto view, matrices[i].Overwrite<double>());
    std::ranges::copy(a.values, view.data());
    return absl::OkStatus();
  };
  const auto factor = [&](int i) { return job.Submit(TiledLu(matrices[i], pivots[i])).Wait(); };
  const auto check = [&](int i) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const auto factors, matrices[i].Read<double>());
    HETD_ASSIGN_OR_RETURN(const auto rows, pivots[i].Read<int32_t>());
    return CheckFactors("hetd's", a, factors.data(), {rows.flat().begin(), rows.flat().end()});
  };
  return ServeStages({fill, factor, check});
}

using Programs = std::vector<Timekeeper>;

// `solver` is a library, or the daemon's address.
absl::StatusOr<Programs> StartPrograms(const std::string& solver, int64_t n,
                                       const test::Environment& environment) {
  Programs programs(kPrograms);
  for (int seed = 0; seed < kPrograms; ++seed) {
    HETD_ASSIGN_OR_RETURN(
        programs[seed],
        Timekeeper::Start({test::ProgramPath("hetd-bench"), "--serve-crowd", solver, "--sizes",
                           absl::StrCat(n), "--seed", absl::StrCat(seed)},
                          environment));
  }
  return programs;
}

absl::Status AskAtOnce(const Programs& programs, const std::string& request) {
  for (const Timekeeper& program : programs) program.Send(request);
  for (const Timekeeper& program : programs) HETD_RETURN_IF_ERROR(program.Receive().status());
  return absl::OkStatus();
}

// Until the last program has its factors.
absl::StatusOr<double> TimeCrowd(const Programs& programs, bool at_once) {
  HETD_RETURN_IF_ERROR(AskAtOnce(programs, "fill"));
  Settle();
  const Stopwatch watch;
  if (at_once) {
    HETD_RETURN_IF_ERROR(AskAtOnce(programs, "factor"));
  } else {
    for (const Timekeeper& program : programs) HETD_RETURN_IF_ERROR(program.Ask("factor").status());
  }
  const double seconds = watch.seconds();
  HETD_RETURN_IF_ERROR(AskAtOnce(programs, "check"));
  return seconds;
}

// With no number of threads, the library chooses.
absl::StatusOr<Runner> StartWithLibrary(const std::string& library, int threads, int64_t n) {
  test::Environment environment = BestSettings(library, threads);
  // Bound threads would put every program on the first core, and spinning ones would hold it.
  for (const char* variable : {"KMP_AFFINITY", "OMP_PLACES", "OMP_PROC_BIND"})
    environment[variable] = "";
  environment["OMP_WAIT_POLICY"] = "passive";
  HETD_ASSIGN_OR_RETURN(const Programs programs, StartPrograms(library, n, environment));
  return Runner{absl::StrCat(threads == 1 ? "single-threaded " : "threaded ", NameOfPeer(library)),
                [programs] { return TimeCrowd(programs, /*at_once=*/true); }};
}

// The libraries are compared on smaller matrices.
absl::StatusOr<Runner> StartWithFastestLibrary(const Setup& setup, int threads, int64_t n) {
  std::vector<Runner> trials;
  for (const std::string& library : setup.peers) {
    HETD_ASSIGN_OR_RETURN(trials.emplace_back(), StartWithLibrary(library, threads, n / 2));
  }
  HETD_ASSIGN_OR_RETURN(const size_t fastest, FindFastest(std::move(trials), /*rounds=*/2));
  return StartWithLibrary(setup.peers[fastest], threads, n);
}

}  // namespace

absl::Status ServeInCrowd(const std::string& solver, int64_t n, uint64_t seed) {
  const Dense a = Dense::Random(n, n, seed);
  return solver.starts_with("unix:") ? ServeWithDaemon(solver, a) : ServeWithLibrary(solver, a);
}

absl::Status Crowd(const Setup& setup) {
  const int64_t n = std::llround(setup.scale * kCrowdOrder);
  Heading(absl::StrFormat("Eight programs at once, each with two LUs of order %d", n));
  HETD_ASSIGN_OR_RETURN(const Programs jobs, StartPrograms(setup.daemon->address(), n, {}));
  std::vector<Runner> runners = {{"hetd", [&] { return TimeCrowd(jobs, /*at_once=*/true); }}};
  for (const int threads : {1, 0}) {
    HETD_ASSIGN_OR_RETURN(runners.emplace_back(), StartWithFastestLibrary(setup, threads, n));
  }
  runners.push_back({"one job after another", [&] { return TimeCrowd(jobs, /*at_once=*/false); }});
  HETD_RETURN_IF_ERROR(InTurn(setup.RoundsOr(9), runners));
  Judge(absl::MakeSpan(runners).first(runners.size() - 1),
        InGigaflops(kPrograms * kMatrices * 2e-9 / 3 * std::pow(n, 3)), 1);
  Verdict("time over one job after another", Ratios(runners[0].seconds, runners.back().seconds),
          Bound::kAtMost, 1.05);
  return absl::OkStatus();
}

}  // namespace hetd::bench
