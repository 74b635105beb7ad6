// Multigrid, GMRES and complex systems through the SDK, on each back end.

#include <complex>
#include <vector>

#include "base/status_macros.h"
#include "hetd/hetd.h"
#include "tests/e2e/targets.h"
#include "tests/support/springs.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using enum IterationOptions::Method;

// Solves for `exact`, to within `error`.
template <typename T, typename Value>
absl::StatusOr<IterationReport> SolveFor(const Job& job, const Springs& pattern,
                                         const std::vector<Value>& values,
                                         const std::vector<Value>& exact,
                                         const IterationOptions& options, double error) {
  const CsrView<int64_t, int32_t, Value> csr = {pattern.rows(), pattern.starts, pattern.columns,
                                                values};
  HETD_ASSIGN_OR_RETURN(const auto a, SparseMatrix::Create(job, csr, ElementTypeOf<T>()));
  HETD_ASSIGN_OR_RETURN(const Buffer b, job.CreateVector<T>(a.rows()));
  HETD_ASSIGN_OR_RETURN(const Buffer x, job.CreateVector<T>(a.rows()));
  std::vector<Value> product(a.rows());
  for (int64_t row = 0; row < a.rows(); ++row) {
    for (int64_t at = csr.starts[row]; at < csr.starts[row + 1]; ++at)
      product[row] += values[at] * exact[csr.columns[at]];
  }
  std::ranges::copy(product, b.Overwrite<T>()->data());
  HETD_ASSIGN_OR_RETURN(const auto solver, IterativeSolver::Create(job, a, options));
  HETD_ASSIGN_OR_RETURN(IterationReport report, solver.Solve(job, b, x));
  job.Submit(a.Multiply(x, b));
  HETD_ASSIGN_OR_RETURN(const auto found, x.Read<T>());
  HETD_ASSIGN_OR_RETURN(const auto again, b.Read<T>());
  int64_t wrong = 0;
  for (int64_t i = 0; i < a.rows(); ++i)
    wrong += std::abs(Value(found(i)) - exact[i]) < error &&
                     std::abs(Value(again(i)) - product[i]) < error
                 ? 0
                 : 1;
  EXPECT_EQ(wrong, 0);
  return report;
}

class MultigridTest : public TargetJobTest {
 protected:
  // In the widest type that the device has.
  absl::StatusOr<IterationReport> Solve(const Springs& springs, IterationOptions options) {
    options.preconditioner = Preconditioner::kAmg;
    const auto solve = has_f64() ? SolveFor<double, double> : SolveFor<float, double>;
    return solve(*job_, springs, springs.values, springs.Wave(), options, has_f64() ? 1e-6 : 1e-2);
  }
};

TEST_P(MultigridTest, EachMethodNeedsFewIterations) {
  const Springs springs({23, 18, 15}, 1);
  for (const auto method : {kCg, kBicgstab, kGmres}) {
    ASSERT_OK_AND_ASSIGN(const IterationReport report, Solve(springs, {method}));
    EXPECT_EQ(report.preconditioning.used, Preconditioner::kAmg);
    EXPECT_EQ(report.preconditioning.levels, 3);
    EXPECT_LE(report.iterations, 14);
    EXPECT_EQ(report.run.tasks_by_device.size(), 1);
  }
}

TEST_P(MultigridTest, ATrussIsSolvedInBlocks) {
  const Springs truss({4, 5, 27}, 3);
  ASSERT_OK_AND_ASSIGN(const auto modes, NearNullSpace::OfRigidBody(truss.points, 3));
  ASSERT_OK_AND_ASSIGN(const IterationReport report, Solve(truss, {.near_null_space = modes}));
  EXPECT_LE(report.iterations, 22);
}

TEST_P(MultigridTest, SinglePrecisionServesToo) {
  const Springs springs({31, 1, 23}, 1);
  ASSERT_OK_AND_ASSIGN(const IterationReport report,
                       SolveFor<float>(*job_, springs, springs.values, springs.Wave(),
                                       {.preconditioner = Preconditioner::kAmg}, 1e-3));
  EXPECT_LE(report.iterations, 12);
}

TEST_P(MultigridTest, AComplexSystemIsSolved) {
  using Complex = std::complex<double>;
  const Springs springs({21, 1, 20}, 1);
  std::vector<Complex> values, exact;
  for (const double value : springs.values) values.emplace_back(value, value > 0 ? 0.05 : 0);
  for (const double value : springs.Wave()) exact.emplace_back(value, 1 - value * value);
  const auto solve =
      has_f64() ? SolveFor<Complex, Complex> : SolveFor<std::complex<float>, Complex>;
  ASSERT_OK_AND_ASSIGN(
      const IterationReport report,
      solve(*job_, springs, values, exact,
            {.method = kGmres, .preconditioner = Preconditioner::kAmg}, has_f64() ? 1e-6 : 1e-2));
  EXPECT_LE(report.iterations, 16);
}

HETD_RUN_ON_EVERY_BACKEND(MultigridTest);

}  // namespace
}  // namespace hetd::test
