// CG on HPCCG's matrix with its values perturbed, against Eigen and against plain loops; and the
// memory of a very long system.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "plain_cg.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/open_mp.h"

namespace hetd::bench {
namespace {

constexpr int64_t kIterations = 50;

// Row-major with both triangles is the form that Eigen multiplies by in parallel.
constexpr char kPeer[] = R"(
#include <Eigen/Sparse>
extern "C" void eigen_cg(int n, const int* starts, const int* columns, const double* values,
                         const double* b, double* x, int iterations) {
  using Matrix = Eigen::SparseMatrix<double, Eigen::RowMajor>;
  Eigen::ConjugateGradient<Matrix, Eigen::Lower | Eigen::Upper, Eigen::IdentityPreconditioner> cg;
  const Eigen::Map<const Matrix> a(n, n, starts[n], starts, columns, values);
  cg.setTolerance(0).setMaxIterations(iterations).compute(a);
  Eigen::Map<Eigen::VectorXd>(x, n) = cg.solve(Eigen::Map<const Eigen::VectorXd>(b, n));
})";

struct Stencil : AssembledSystem {
  explicit Stencil(int64_t edge) {
    const int64_t n = edge * edge * edge;
    const test::Dense noise = test::Dense::Random(n, 1, 1);
    starts = {0};
    for (int64_t row = 0; row < n; ++row) {
      for (int k = 0; k < 27; ++k) {
        const int64_t x = row % edge + k % 3 - 1, y = row / edge % edge + k / 3 % 3 - 1;
        const int64_t z = row / edge / edge + k / 9 - 1, column = x + edge * (y + edge * z);
        if (std::min({x, y, z}) < 0 || std::max({x, y, z}) >= edge) continue;
        columns.push_back(static_cast<int32_t>(column));
        values.push_back((column == row ? 27 : -1) +
                         0.01 * noise.values[row] * noise.values[column]);
      }
      rhs.push_back(std::accumulate(values.begin() + starts.back(), values.end(), 0.0));
      starts.push_back(std::ssize(values));
    }
  }

  // The solution is all ones.
  absl::Status Check(const char* whose, const double* x) const {
    if (std::all_of(x, x + rhs.size(), [](double value) { return std::abs(value - 1) < 1e-5; }))
      return absl::OkStatus();
    return absl::InternalError(absl::StrFormat("%s solution is wrong", whose));
  }
};

// Returns the pairs of seconds. `bytes` becomes what an iteration must move.
absl::StatusOr<Pairs> Race(const Setup& setup, const Job& job, const Stencil& system, Side theirs,
                           double& bytes) {
  HETD_ASSIGN_OR_RETURN(const auto a, SparseMatrix::Create(job, system.matrix()));
  HETD_ASSIGN_OR_RETURN(const Buffer b, CopyToBuffer(job, system.rhs));
  HETD_ASSIGN_OR_RETURN(const Buffer x, job.CreateVector<double>(a.rows()));
  HETD_ASSIGN_OR_RETURN(
      const auto solver,
      IterativeSolver::Create(job, a,
                              {.jacobi = false, .tolerance = 0, .most_iterations = kIterations}));
  bytes = static_cast<double>(a.bytes() + 10 * 8 * a.rows());
  const auto ours = [&]() -> absl::StatusOr<double> {
    Settle();
    const Stopwatch watch;
    job.Submit(Fill(x, 0.0));
    HETD_RETURN_IF_ERROR(solver.Solve(job, b, x).status());
    return watch.seconds();
  };
  HETD_ASSIGN_OR_RETURN(Pairs seconds, InTurn(setup.RoundsOr(11), ours, theirs));
  HETD_ASSIGN_OR_RETURN(const auto solution, x.Read<double>());
  HETD_RETURN_IF_ERROR(system.Check("hetd's", solution.data()));
  return seconds;
}

std::string Milliseconds(const Pairs& seconds) {
  return absl::StrFormat("%.2f, %.2f ms an iteration", 1e3 * Median(seconds.ours) / kIterations,
                         1e3 * Median(seconds.theirs) / kIterations);
}

absl::Status RaceEigen(const Setup& setup, const Job& job, const Stencil& system) {
  HETD_ASSIGN_OR_RETURN(const OpenMp peer, OpenMp::Build(kPeer));
  void (*solve)(int, const int*, const int*, const double*, const double*, double*, int) = nullptr;
  HETD_RETURN_IF_ERROR(peer.library.Bind("eigen_cg", solve));
  const std::vector<int> starts(system.starts.begin(), system.starts.end());
  const HugeArray values = AllocateHuge(starts.back()), words = AllocateHuge(starts.back() / 2 + 1);
  int* const columns = reinterpret_cast<int*>(words.get());
  std::ranges::copy(system.values, values.get());
  std::ranges::copy(system.columns, columns);
  std::vector<double> x(system.rhs.size());
  const auto theirs = [&] {
    Settle();
    return peer.OnItsCore([&] {
      const Stopwatch watch;
      solve(static_cast<int>(x.size()), starts.data(), columns, values.get(), system.rhs.data(),
            x.data(), kIterations);
      return absl::StatusOr<double>(watch.seconds());
    });
  };
  double bytes = 0;
  HETD_ASSIGN_OR_RETURN(const Pairs seconds, Race(setup, job, system, theirs, bytes));
  Figure("hetd, Eigen", Milliseconds(seconds));
  Figure("hetd moves",
         absl::StrFormat("%.1f GB/s", 1e-9 * bytes * kIterations / Median(seconds.ours)));
  Verdict("speed over Eigen's", Ratios(seconds.theirs, seconds.ours), Bound::kAtLeast, 1.25);
  return system.Check("Eigen's", x.data());
}

absl::Status RacePlainLoops(const Setup& setup, const Job& job, const Stencil& system) {
  HETD_ASSIGN_OR_RETURN(const Buffer starts, CopyToBuffer(job, system.starts));
  HETD_ASSIGN_OR_RETURN(const Buffer columns, CopyToBuffer(job, system.columns));
  HETD_ASSIGN_OR_RETURN(const Buffer values, CopyToBuffer(job, system.values));
  HETD_ASSIGN_OR_RETURN(const Buffer b, CopyToBuffer(job, system.rhs));
  HETD_ASSIGN_OR_RETURN(const Buffer work, job.CreateMatrix<double>(b.rows(), 4));
  HETD_ASSIGN_OR_RETURN(const Buffer scalars, job.CreateVector<double>(3));
  const Graph graph =
      PlainCg{starts, columns, values, b, work.tile().Cols(0, 1), work.tile().Cols(1, 3), scalars}
          .Solve(kIterations / 2, 0);
  const auto theirs = [&]() -> absl::StatusOr<double> {
    const Stopwatch watch;
    HETD_RETURN_IF_ERROR(job.Submit(graph).Wait());
    return watch.seconds();
  };
  double bytes = 0;
  HETD_ASSIGN_OR_RETURN(const Pairs seconds, Race(setup, job, system, theirs, bytes));
  Figure("built in, as ParallelFor and ParallelReduce", Milliseconds(seconds));
  HETD_ASSIGN_OR_RETURN(const auto x, work.Read<double>());
  return system.Check("the plain loops'", x.data());
}

absl::Status MeasureLongSystem(const Setup& setup) {
  const std::string name = absl::StrFormat("tridiagonal:%.0f", std::pow(setup.grid_edge, 4));
  HETD_ASSIGN_OR_RETURN(const auto het,
                        test::Process::Spawn({test::ProgramPath("het"), "solve", name, "--method",
                                              "cg", "--address", setup.daemon->address()}));
  double peak = 0;
  while (!het->WaitFor(absl::Milliseconds(200))) {
    std::vector<pid_t> all = ChildrenOf(setup.daemon->pid());
    all.insert(all.end(), {setup.daemon->pid(), het->pid()});
    double sum = 0;
    for (const pid_t pid : all) sum += ProcessBytes(pid, "smaps_rollup", "Pss:");
    peak = std::max(peak, sum);
  }
  if (het->Wait() != 0) return absl::InternalError(het->err());
  Verdict(name + ": peak PSS in GB", {1e-9 * peak}, Bound::kAtMost, 10);
  return absl::OkStatus();
}

}  // namespace

absl::Status CgAgainstCopy(const Setup& setup, const Job& job, Side copy,
                           std::optional<double> target) {
  double bytes = 0;
  HETD_ASSIGN_OR_RETURN(const Pairs seconds,
                        Race(setup, job, Stencil(setup.grid_edge), copy, bytes));
  Figure(absl::StrFormat("CG, %d^3 rows: an iteration, its floor", setup.grid_edge),
         absl::StrFormat("%.3f, %.3f ms", 1e3 * Median(seconds.ours) / kIterations,
                         1e3 * bytes * Median(seconds.theirs)));
  Samples fractions = Ratios(seconds.theirs, seconds.ours);
  for (double& fraction : fractions) fraction *= bytes * kIterations;
  Verdict("  over the roofline", fractions, Bound::kAtLeast, target);
  return absl::OkStatus();
}

absl::Status Cg(const Setup& setup) {
  Heading(absl::StrFormat("CG on hpccg:%1$d,%1$d,%1$d, perturbed", setup.grid_edge));
  HETD_RETURN_IF_ERROR(MeasureLongSystem(setup));
  const Stencil system(setup.grid_edge);
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  HETD_RETURN_IF_ERROR(RaceEigen(setup, job, system));
  return RacePlainLoops(setup, job, system);
}

}  // namespace hetd::bench
