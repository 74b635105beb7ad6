// CG against MKL, Eigen and a user's own loops; and the memory of a very long system.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "plain_cg.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/mkl_cg.h"
#include "tests/bench/open_mp.h"
#include "tests/bench/stencil.h"

namespace hetd::bench {
namespace {

// Row-major with both triangles is the form that Eigen multiplies by in parallel.
constexpr char kEigenCg[] = R"(
#include <Eigen/Sparse>
extern "C" void eigen_cg(int n, const int* starts, const int* columns, const double* values,
                         const double* b, double* x, int iterations) {
  using Matrix = Eigen::SparseMatrix<double, Eigen::RowMajor>;
  Eigen::ConjugateGradient<Matrix, Eigen::Lower | Eigen::Upper, Eigen::IdentityPreconditioner> cg;
  const Eigen::Map<const Matrix> a(n, n, starts[n], starts, columns, values);
  cg.setTolerance(0).setMaxIterations(iterations).compute(a);
  Eigen::Map<Eigen::VectorXd>(x, n) = cg.solve(Eigen::Map<const Eigen::VectorXd>(b, n));
})";

// Each of these returns a runner that checks its solution. The job and the system must outlive it.

// `bytes` becomes what an iteration must move.
absl::StatusOr<Runner> BuiltIn(const Job& job, const Stencil& system, double& bytes) {
  HETD_ASSIGN_OR_RETURN(const auto a, SparseMatrix::Create(job, system.matrix()));
  HETD_ASSIGN_OR_RETURN(const Buffer b, CopyToBuffer(job, system.rhs));
  HETD_ASSIGN_OR_RETURN(const Buffer x, job.CreateVector<double>(a.rows()));
  HETD_ASSIGN_OR_RETURN(
      const auto solver,
      IterativeSolver::Create(job, a,
                              {.jacobi = false, .tolerance = 0, .most_iterations = kCgIterations}));
  bytes = static_cast<double>(a.bytes() + 10 * 8 * a.rows());
  const auto time = [=, &job, &system]() -> absl::StatusOr<double> {
    Settle();
    const Stopwatch watch;
    job.Submit(Fill(x, 0.0));
    HETD_RETURN_IF_ERROR(solver.Solve(job, b, x).status());
    const double seconds = watch.seconds();
    HETD_ASSIGN_OR_RETURN(const auto solution, x.Read<double>());
    HETD_RETURN_IF_ERROR(system.Check("hetd's", solution.data()));
    return seconds;
  };
  return Runner{"hetd", time};
}

absl::StatusOr<Runner> FromPlainLoops(const Job& job, const Stencil& system) {
  HETD_ASSIGN_OR_RETURN(const Buffer starts, CopyToBuffer(job, system.starts));
  HETD_ASSIGN_OR_RETURN(const Buffer columns, CopyToBuffer(job, system.columns));
  HETD_ASSIGN_OR_RETURN(const Buffer values, CopyToBuffer(job, system.values));
  HETD_ASSIGN_OR_RETURN(const Buffer b, CopyToBuffer(job, system.rhs));
  HETD_ASSIGN_OR_RETURN(const Buffer work, job.CreateMatrix<double>(b.rows(), 4));
  HETD_ASSIGN_OR_RETURN(const Buffer scalars, job.CreateVector<double>(3));
  const PlainCg cg{starts, columns, values, b, work.tile().Cols(0, 1), work.tile().Cols(1, 3),
                   scalars};
  const Graph graph = cg.Solve(kCgIterations / 2, 0);
  const std::vector<Buffer> operands = {starts, columns, values, b, scalars};
  const auto time = [graph, work, operands, &job, &system]() -> absl::StatusOr<double> {
    Settle();
    const Stopwatch watch;
    HETD_RETURN_IF_ERROR(job.Submit(graph).Wait());
    const double seconds = watch.seconds();
    HETD_ASSIGN_OR_RETURN(const auto x, work.Read<double>());
    HETD_RETURN_IF_ERROR(system.Check("the plain loops'", x.data()));
    return seconds;
  };
  return Runner{"hetd, from ParallelFor and ParallelReduce", time};
}

absl::StatusOr<Runner> InEigen(const Stencil& system) {
  HETD_ASSIGN_OR_RETURN(const OpenMp peer, OpenMp::Build(kEigenCg));
  void (*solve)(int, const int*, const int*, const double*, const double*, double*, int) = nullptr;
  HETD_RETURN_IF_ERROR(peer.library.Bind("eigen_cg", solve));
  const auto a = std::make_shared<const PeerMatrix>(system, /*only_upper_triangle=*/false);
  const auto time = [=, &system]() -> absl::StatusOr<double> {
    std::vector<double> x(a->rows);
    Settle();
    const double seconds = peer.OnItsCore([&] {
      const Stopwatch watch;
      solve(a->rows, a->starts.data(), a->columns(), a->values.get(), system.rhs.data(), x.data(),
            kCgIterations);
      return watch.seconds();
    });
    HETD_RETURN_IF_ERROR(system.Check("Eigen's", x.data()));
    return seconds;
  };
  return Runner{"Eigen", time};
}

std::string PerIteration(double seconds) {
  return absl::StrFormat("%.2f ms an iteration", 1e3 * seconds / kCgIterations);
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
  const Stencil system(setup.grid_edge);
  double bytes = 0;
  HETD_ASSIGN_OR_RETURN(const Runner ours, BuiltIn(job, system, bytes));
  HETD_ASSIGN_OR_RETURN(const Pairs seconds, InTurn(setup.RoundsOr(11), ours.time, copy));
  Figure(absl::StrFormat("CG, %d^3 rows: an iteration, its floor", setup.grid_edge),
         absl::StrFormat("%.3f, %.3f ms", 1e3 * Median(seconds.ours) / kCgIterations,
                         1e3 * bytes * Median(seconds.theirs)));
  Samples fractions = Ratios(seconds.theirs, seconds.ours);
  for (double& fraction : fractions) fraction *= bytes * kCgIterations;
  Verdict("  over the roofline", fractions, Bound::kAtLeast, target);
  return absl::OkStatus();
}

absl::Status Cg(const Setup& setup) {
  Heading(absl::StrFormat("CG on hpccg:%1$d,%1$d,%1$d, perturbed", setup.grid_edge));
  if (setup.Wants("memory")) HETD_RETURN_IF_ERROR(MeasureLongSystem(setup));
  if (!setup.Wants("cg")) return absl::OkStatus();
  const Stencil system(setup.grid_edge);
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  std::vector<Runner> runners;
  double bytes = 0;
  HETD_ASSIGN_OR_RETURN(runners.emplace_back(), BuiltIn(job, system, bytes));
  HETD_RETURN_IF_ERROR(AddMklCg(setup, runners));
  if (std::filesystem::exists("/usr/include/eigen3")) {
    HETD_ASSIGN_OR_RETURN(runners.emplace_back(), InEigen(system));
  } else {
    LeaveOut("Eigen", "libeigen3-dev is not installed");
  }
  HETD_ASSIGN_OR_RETURN(runners.emplace_back(), FromPlainLoops(job, system));
  HETD_RETURN_IF_ERROR(InTurn(setup.RoundsOr(11), runners));
  Judge(absl::MakeSpan(runners).first(runners.size() - 1), PerIteration, 1);
  Figure("hetd moves",
         absl::StrFormat("%.1f GB/s", 1e-9 * bytes * kCgIterations / Median(runners[0].seconds)));
  Figure(runners.back().name, PerIteration(Median(runners.back().seconds)));
  return absl::OkStatus();
}

}  // namespace hetd::bench
