// Pivoted f64 LU through the daemon, against the same BLAS's threaded dgetrf and against StarPU.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/shared_library.h"
#include "base/status_macros.h"
#include "hetd/hetd.h"
#include "kernels/backends/cpu/blas.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/dense_problem.h"
#include "tests/bench/measure.h"
#include "tests/bench/starpu.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

using test::Dense;

// The library in this process, on all the cores, with its matrix in huge pages.
class Library {
 public:
  absl::Status Open(const std::string& name, int64_t n) {
    HETD_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(name));
    cpu::MendOpenBlas(library);
    matrix_ = AllocateHuge(n * n);
    if (const char* (*configuration)() = nullptr;
        library.Bind("openblas_get_config", configuration).ok()) {
      Figure("library", configuration());
    }
    return library.Bind("dgetrf_", dgetrf_);
  }

  absl::StatusOr<double> Factor(const Dense& a) {
    std::ranges::copy(a.values, matrix_.get());
    const int n = static_cast<int>(a.rows);
    std::vector<int32_t> pivots(n);
    int info = 0;
    Settle();
    const Stopwatch watch;
    dgetrf_(&n, &n, matrix_.get(), &n, pivots.data(), &info);
    const double seconds = watch.seconds();
    HETD_RETURN_IF_ERROR(CheckFactors("the library's", a, matrix_.get(), pivots));
    return seconds;
  }

 private:
  void (*dgetrf_)(const int*, const int*, double*, const int*, int*, int*) = nullptr;
  HugeArray matrix_{nullptr, std::free};
};

absl::Status Compare(const Setup& setup, int64_t n) {
  Heading(absl::StrCat("Pivoted LU in f64, n = ", n));
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  const DenseProblem problem(Routine::kLu, n);
  HETD_ASSIGN_OR_RETURN(InHetd in_hetd, InHetd::Create(job, problem, setup.tile));
  Library library;
  HETD_RETURN_IF_ERROR(library.Open(setup.blas, n));
  std::optional<StarPuRun> starpu;
  if (setup.starpu) {
    HETD_ASSIGN_OR_RETURN(starpu, BestStarPuLu(n));
    Figure("StarPU", starpu->ToString());
  }

  // Round 0 warms up. The order turns, so that no side always follows the same other.
  std::array<Samples, 3> seconds;
  auto& [ours, libraries, starpus] = seconds;
  for (int round = 0; round <= setup.RoundsOr(n > 4000 ? 9 : 41); ++round) {
    for (int turn = 0; turn < 3; ++turn) {
      const int side = (round + turn) % 3;
      if (side == 2 && !starpu) continue;
      if (side == 2) Settle();
      HETD_ASSIGN_OR_RETURN(const double time, side == 0   ? in_hetd.Time()
                                               : side == 1 ? library.Factor(problem.a)
                                                           : starpu->Seconds());
      if (round > 0) seconds[side].push_back(time);
    }
  }

  const auto rate = [&](const Samples& times) {
    return absl::StrFormat("%.1f GFLOP/s", problem.gigaflops() / Median(times));
  };
  Figure(absl::StrCat("hetd, with ", in_hetd.last().bytes_copied, " bytes copied"), rate(ours));
  Figure("threaded dgetrf", rate(libraries));
  if (starpu) Figure("StarPU, without pivoting", rate(starpus));
  Verdict("speed over dgetrf's", Ratios(libraries, ours), Bound::kAtLeast, 1);
  if (starpu) Verdict("speed over StarPU's", Ratios(starpus, ours), Bound::kAtLeast, 1);
  return absl::OkStatus();
}

}  // namespace

absl::Status Lu(const Setup& setup) {
  for (const int64_t n : setup.sizes) HETD_RETURN_IF_ERROR(Compare(setup, n));
  return absl::OkStatus();
}

}  // namespace hetd::bench
