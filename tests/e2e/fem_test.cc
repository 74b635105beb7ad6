// Integration, sparse products and iterations through the SDK, on each back end and on two at once.

#include <cmath>
#include <optional>

#include "base/status_macros.h"
#include "hetd/hetd.h"
#include "tests/e2e/targets.h"
#include "tests/support/cells.h"
#include "tests/support/reference.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using absl::StatusCode;
using Method = IterationOptions::Method;

Mesh MeshOf(const CellMesh& cells) {
  return {cells.points, {{static_cast<CellType>(cells.nodes_each), cells.nodes}}};
}

// With `sets` of coefficients, which the cells take in turn; or one for each cell.
template <typename T>
RunReport CheckIntegrals(const Job& job, const CellMesh& cells, int64_t sets) {
  Mesh mesh = MeshOf(cells);
  const int64_t count = mesh.blocks[0].size();
  const Dense table = Dense::Random(20, sets > 0 ? sets : count, 1);
  std::vector<int32_t> numbers(count);
  for (int64_t cell = 0; cell < count; ++cell) numbers[cell] = sets > 0 ? cell % sets : cell;
  if (sets > 1) mesh.blocks[0].sets = numbers;
  const auto integrals = Integrate(job, mesh, table.values, ElementTypeOf<T>());
  EXPECT_OK(integrals);
  if (!integrals.ok()) return {};
  const Elements& elements = *integrals->blocks[0];
  const auto matrices = elements.matrices.Read<T>().value(),
             loads = elements.loads.Read<T>().value();
  const auto volumes = elements.volumes.Read<T>().value();
  int64_t wrong = 0;
  const auto compare = [&](T ours, double theirs) {
    wrong += !(std::abs(ours - theirs) < (sizeof(T) == 8 ? 1e-13 : 2e-5));
  };
  for (int64_t cell = 0; cell < count; ++cell) {
    const CellIntegrals expected = IntegratePlainly(cells, cell, &table.values[20 * numbers[cell]]);
    for (int k = 0; k < matrices.rows(); ++k) compare(matrices(k, cell), expected.matrix[k]);
    for (int k = 0; k < loads.rows(); ++k) compare(loads(k, cell), expected.load[k]);
    compare(volumes(0, cell), expected.volume);
  }
  EXPECT_EQ(wrong, 0) << cells.nodes_each << " nodes, " << sets << " sets";
  return integrals->run;
}

// Diagonally dominant, with entries `reach` from the diagonal, and rows of uneven length.
AssembledSystem Banded(int32_t n, int32_t reach, bool is_symmetric) {
  AssembledSystem system{.starts = {0}};
  for (int32_t row = 0; row < n; ++row) {
    system.rhs.push_back(0);
    for (const int32_t column : {row + 1, row - reach, row, row - 1, row + reach}) {
      if (column < 0 || column >= n || (column != row && std::min(row, column) % 7 == 0)) continue;
      system.columns.push_back(column);
      system.values.push_back(column == row                  ? 5 + row % 3
                              : is_symmetric || column < row ? -1
                                                             : 0.5);
      system.rhs.back() += system.values.back() * std::cos(column);
    }
    system.starts.push_back(std::ssize(system.values));
  }
  return system;
}

template <typename T>
absl::StatusOr<Buffer> VectorOf(const Job& job, const std::vector<double>& values) {
  HETD_ASSIGN_OR_RETURN(Buffer buffer, job.CreateVector<T>(std::ssize(values)));
  HETD_ASSIGN_OR_RETURN(const View<T> view, buffer.Overwrite<T>());
  std::ranges::copy(values, view.data());
  return buffer;
}

template <typename T>
void CheckSolve(const Job& job, const AssembledSystem& system, IterationOptions options,
                RunReport* report = nullptr) {
  const double tolerance = sizeof(T) == 8 ? 1e-12 : 1e-6;
  ASSERT_OK_AND_ASSIGN(const auto a,
                       SparseMatrix::Create(job, system.matrix(), ElementTypeOf<T>()));
  ASSERT_OK_AND_ASSIGN(const Buffer b, VectorOf<T>(job, system.rhs));
  ASSERT_OK_AND_ASSIGN(const Buffer x, VectorOf<T>(job, system.rhs));
  options.tolerance = tolerance;
  ASSERT_OK_AND_ASSIGN(const auto solver, IterativeSolver::Create(job, a, options));
  ASSERT_OK_AND_ASSIGN(const IterationReport solved, solver.Solve(job, b, x));
  EXPECT_TRUE(solved.converged) << solved.relative_residual;
  EXPECT_LT(solved.iterations, 60);
  if (report != nullptr) *report = solved.run;

  job.Submit(a.Multiply(x, b));
  ASSERT_OK_AND_ASSIGN(const auto solution, x.Read<T>());
  ASSERT_OK_AND_ASSIGN(const auto product, b.Read<T>());
  const double limit = 20 * tolerance * std::sqrt(a.rows());
  for (int64_t i = 0; i < a.rows(); ++i) {
    ASSERT_NEAR(solution(i), std::cos(i), limit) << i;
    ASSERT_NEAR(product(i), system.rhs[i], limit) << i;
  }
}

class FemTest : public TargetTest {
 protected:
  void SetUp() override {
    TargetTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon().address()}));
  }

  std::optional<Job> job_;
};

TEST_P(FemTest, IntegralsAgreeWithTheTextbook) {
  for (const int nodes : {4, 6, 8}) {
    const CellMesh cells = BoxOfCells(nodes, {7, 5, 3});
    for (const int sets : {0, 1, 3})
      (has_f64() ? CheckIntegrals<double> : CheckIntegrals<float>)(*job_, cells, sets);
  }
  CheckIntegrals<float>(*job_, BoxOfCells(6, {3, 1, 1}), 0);
}

TEST_P(FemTest, AMirroredCellIsIntegratedAndATangledOrFlatOneIsNamed) {
  CellMesh cells = BoxOfCells(6, {40, 1, 1});
  const std::vector<double> ones(20, 1);
  const auto assemble = [&] {
    return Assemble(MeshOf(cells),
                    Integrate(*job_, MeshOf(cells), ones, ElementType::kF32).value());
  };
  ASSERT_OK_AND_ASSIGN(const AssembledSystem plain, assemble());
  std::swap_ranges(&cells.nodes[6 * 71], &cells.nodes[6 * 71 + 3], &cells.nodes[6 * 71 + 3]);
  ASSERT_OK_AND_ASSIGN(const AssembledSystem mirrored, assemble());
  EXPECT_THAT(mirrored.values, testing::Pointwise(testing::DoubleNear(1e-4), plain.values));
  EXPECT_THAT(mirrored.rhs, testing::Pointwise(testing::DoubleNear(1e-4), plain.rhs));
  std::swap(cells.nodes[6 * 71], cells.nodes[6 * 71 + 3]);
  EXPECT_THAT(Integrate(*job_, MeshOf(cells), ones, ElementType::kF32),
              FailsWith(StatusCode::kInvalidArgument, "cell 71 of block 0 is tangled"));
  std::copy_n(&cells.nodes[6 * 9], 3, &cells.nodes[6 * 9 + 3]);
  EXPECT_THAT(Integrate(*job_, MeshOf(cells), ones, ElementType::kF32),
              FailsWith(StatusCode::kInvalidArgument, "cell 9 of"));
}

TEST_P(FemTest, AStrayIndexInABufferFailsTheResults) {
  ASSERT_OK_AND_ASSIGN(const Buffer cells, job_->CreateMatrix<int32_t>(6, 1));
  cells.Write<int32_t>().value()(2, 0) = -5;
  const auto make = [&](int rows) { return job_->CreateMatrix<float>(rows, 1).value(); };
  const Buffer points = make(3), table = make(20);
  const Elements out{make(36), make(6), make(1)};
  job_->Submit(IntegrateCells(points, cells, table, out));
  EXPECT_THAT(out.loads.Read<float>(),
              FailsWith(StatusCode::kInvalidArgument, "cell 0 has an index out of range"));
}

TEST_P(FemTest, IterationsSolveOddSizes) {
  const auto check = has_f64() ? CheckSolve<double> : CheckSolve<float>;
  for (const int n : {1, 15, 531}) {
    for (const bool jacobi : {false, true}) {
      check(*job_, Banded(n, 9, true), {Method::kCg, jacobi}, nullptr);
      check(*job_, Banded(n, 9, false), {Method::kBicgstab, jacobi}, nullptr);
    }
  }
  CheckSolve<float>(*job_, Banded(77, 9, true), {});
}

TEST_P(FemTest, ColumnsMayLieFarApart) {
  constexpr int kWidth = 70'000;
  const std::vector<int> starts = {0, 2, 2, 5}, columns = {kWidth - 1, 3, 65'540, 4, 4};
  const std::vector<float> values = {1, 2, 3, 4, 5};
  std::vector<double> ramp(kWidth);
  for (int i = 0; i < kWidth; ++i) ramp[i] = i;
  ASSERT_OK_AND_ASSIGN(
      const auto a,
      SparseMatrix::Create(*job_, CsrView<int, int, float>{kWidth, starts, columns, values}));
  ASSERT_OK_AND_ASSIGN(const Buffer x, VectorOf<float>(*job_, ramp));
  ASSERT_OK_AND_ASSIGN(const Buffer y, job_->CreateVector<float>(3));
  job_->Submit(a.Multiply(x, y));
  ASSERT_OK_AND_ASSIGN(const auto product, y.Read<float>());
  EXPECT_THAT(product.flat(), testing::ElementsAre(70'005, 0, 196'656));
}

HETD_RUN_ON_EVERY_BACKEND(FemTest);

using FemMixTest = HetTest;

TEST_F(FemMixTest, TwoDevicesShareTheWorkAndOnlyHalosMove) {
  StartDaemonWithOpenCl();
  ASSERT_OK_AND_ASSIGN(const Job job,
                       Job::Open({.address = daemon().address(), .policy = "first-free"}));
  EXPECT_GT(CheckIntegrals<double>(job, BoxOfCells(6, {21, 20, 20}), 0).tasks, 4);
  for (const Method method : {Method::kCg, Method::kBicgstab}) {
    const AssembledSystem system = Banded(90'001, 300, method == Method::kCg);
    RunReport report;
    CheckSolve<double>(job, system, {method}, &report);
    EXPECT_GT(report.tasks_by_device["cpu0"], 10);
    EXPECT_GT(report.tasks_by_device["opencl0"], 10);
    EXPECT_LT(report.bytes_copied, 3 * 12 * std::ssize(system.values));
  }
}

TEST_F(FemMixTest, ACallersMistakesHaveTheirPositions) {
  ASSERT_OK_AND_ASSIGN(const Job job, Job::Open({daemon().address()}));
  const auto refused = [](const char* text) {
    return FailsWith(StatusCode::kInvalidArgument, text);
  };
  AssembledSystem system = Banded(20, 3, true);
  system.columns[11] = 20;
  EXPECT_THAT(SparseMatrix::Create(job, system.matrix()),
              refused("entry 11, in row 3: the column 20"));
  system.starts[4] = 1;
  EXPECT_THAT(SparseMatrix::Create(job, system.matrix()), refused("starts[4] is 1"));

  CellMesh cells = BoxOfCells(4, {2, 1, 1});
  EXPECT_THAT(Integrate(job, MeshOf(cells), std::vector<double>(60)), refused("60 coefficients"));
  EXPECT_THAT(system.AddFlux(MeshOf(cells), {0, 1, 12}, 3, 1), refused("faces[2] is 12"));
  cells.nodes[5] = -1;
  EXPECT_THAT(Integrate(job, MeshOf(cells), std::vector<double>(20)),
              refused("blocks[0].nodes[5] is -1"));
  EXPECT_THAT(Assemble(MeshOf(cells), {}), refused("blocks[0].nodes[5] is -1"));
}

}  // namespace
}  // namespace hetd::test
