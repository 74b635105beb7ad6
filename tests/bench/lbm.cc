// Lattice-Boltzmann steps on the CPU: their memory, and their speed against lbmpy and the roofline.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "d2q9_kernel.h"
#include "tests/bench/lattice_race.h"
#include "tests/bench/open_mp.h"
#include "tests/bench/timekeeper.h"
#include "tests/support/lattice_reference.h"

namespace hetd::bench {
namespace {

constexpr int64_t kStepsPerTurn = 20;

bool HasAvx512() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512f") != 0 && std::getenv("HETD_VECTORS") == nullptr;
#else
  return false;
#endif
}

absl::Status MeasureMemory(const Setup& setup) {
  // What other benchmarks have left in this process.
  const double before = ProcessBytes(getpid(), "smaps_rollup", "Pss:");
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  HETD_ASSIGN_OR_RETURN(
      const Lattice lattice,
      Lattice::Create(job, {std::vector(3, setup.lattice_edge), ElementType::kF32}));
  const Run run = job.Submit(lattice.Steps(kStepsPerTurn));
  HETD_ASSIGN_OR_RETURN(const double peak, PeakBytes(setup.daemon->pid(), job, run));
  Verdict("D3Q19 f32: peak PSS, in bytes a cell",
          {(peak - before) / static_cast<double>(lattice.fluid_cells())}, Bound::kAtMost, 100);
  return absl::OkStatus();
}

// lbmpy with the faster of two patterns that stream in place, or nothing if it is not installed.
// Its patterns with two arrays are slower, since it does not store past the cache.
absl::StatusOr<std::vector<Runner>> StartLbmpy(const LatticeRace& race, int dimensions) {
  if (race.setup.lbmpy.empty()) {
    LeaveOut("lbmpy", "--lbmpy names no Python that has it");
    return std::vector<Runner>();
  }
  HETD_ASSIGN_OR_RETURN(
      const Timekeeper lbmpy,
      Timekeeper::Start(
          {race.setup.lbmpy, "-B", PeerSource("lbmpy_steps.py"), absl::StrCat(dimensions),
           absl::StrCat(race.Edge(dimensions)), absl::StrCat(kStepsPerTurn)},
          {{"OMP_PLACES", "cores"}, {"OMP_PROC_BIND", "close"}, {"OPENBLAS_NUM_THREADS", "1"}}));
  std::vector<Runner> candidates;
  for (const char* pattern : {"aa", "esotwist"})
    candidates.push_back(
        lbmpy.AsRunner(absl::StrCat("lbmpy, ", pattern, ", one step a pass"), pattern));
  HETD_ASSIGN_OR_RETURN(const size_t fastest, FindFastest(candidates, /*rounds=*/1));
  return std::vector{candidates[fastest]};
}

// The start repeats a random patch, so that the reference has to step only that.
absl::Status RaceParallelFor(const LatticeRace& race) {
  constexpr int64_t kPatch = 32;
  const int64_t n = race.Edge(2) / kPatch * kPatch;
  test::PlainLattice plain{.size = {kPatch, kPatch, 1}, .tau = 0.6};
  plain.Randomise(1, 0);
  const auto expected = [&](int64_t at) {
    return plain.at(static_cast<int>(at / n % 9), at % kPatch + at / n / 9 % kPatch * kPatch);
  };
  HETD_ASSIGN_OR_RETURN(const auto f, race.job.CreateBuffers({ElementType::kF64, 9 * n, n}, 2));
  HETD_ASSIGN_OR_RETURN(View<double> start, f[0].Overwrite<double>());
  for (int64_t at = 0; at < 9 * n * n; ++at) start.data()[at] = expected(at);
  start.Close();

  const Source source(kD2Q9Kernel);
  Graph pair, turn;
  for (const int from : {0, 1}) {
    pair.Add(ParallelFor({source, "d2q9"}, {n, n}, {n, n, plain.tau, f[from], f[1 - from]}));
  }
  turn.Repeat(pair, kStepsPerTurn / 2);
  const auto ours = [&] {
    for (int64_t i = 0; i < kStepsPerTurn; ++i) plain.Step();
    Settle();
    return Timed([&] { return race.job.Submit(turn).Wait(); });
  };
  HETD_RETURN_IF_ERROR(race.Time(2, kStepsPerTurn * n * n,
                                 {{"D2Q9 f64 as a plain ParallelFor", ours}}, std::nullopt));
  HETD_ASSIGN_OR_RETURN(const View<const double> end, f[0].Read<double>());
  for (int64_t at = 0; at < 9 * n * n; ++at) {
    if (!(std::abs(end.data()[at] - expected(at)) < 1e-12)) {
      return absl::InternalError("the ParallelFor differs from the reference");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Lbm(const Setup& setup) {
  Heading(
      "Lattice Boltzmann. hetd takes four steps in each pass over memory, so it can beat the "
      "roofline");
  if (setup.Wants("memory")) HETD_RETURN_IF_ERROR(MeasureMemory(setup));

  // Each array is as large as a lattice.
  HETD_ASSIGN_OR_RETURN(const OpenMp peer, OpenMp::Build());
  const test::Dense values = test::Dense::Random(std::pow(setup.lattice_edge, 3), 9, 1);
  const int64_t n = std::ssize(values.values);
  HETD_ASSIGN_OR_RETURN(const HugeArray from, peer.Copy(values));
  const HugeArray to = AllocateHuge(n);
  const auto copy = [&] { return peer.TimeCopy(n, from.get(), to.get()); };

  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  const LatticeRace race{setup, job, kStepsPerTurn, copy};
  // First, while the executor has held nothing else.
  if (setup.Wants("vessel")) HETD_RETURN_IF_ERROR(race.RunVessel(0.6));
  for (const int dimensions : {3, 2}) {
    if (!setup.Wants(dimensions == 3 ? "d3q19" : "d2q9")) continue;
    HETD_ASSIGN_OR_RETURN(const std::vector<Runner> lbmpy, StartLbmpy(race, dimensions));
    HETD_RETURN_IF_ERROR(race.Run(dimensions, /*has_walls=*/false, HasAvx512() ? 1.5 : 1.1, lbmpy));
  }
  if (setup.Wants("walls")) {
    for (const int dimensions : {3, 2})
      HETD_RETURN_IF_ERROR(race.Run(dimensions, /*has_walls=*/true, 0.75));
  }
  if (setup.Wants("loop")) HETD_RETURN_IF_ERROR(RaceParallelFor(race));
  HETD_RETURN_IF_ERROR(copy().status());
  if (std::equal(values.values.begin(), values.values.end(), to.get())) return absl::OkStatus();
  return absl::InternalError("the copy differs from its source");
}

}  // namespace hetd::bench
