// Integration, sparse products and iterations through the SDK, on each back end and on two at once.

#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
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

using FemTest = TargetJobTest;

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

// The mesh is large enough to be assembled in two slabs.
TEST_P(FemTest, APreparedMeshAssemblesWhatTheStagesDo) {
  const CellMesh cells = BoxOfCells(6, {30, 25, 24});
  Mesh mesh = MeshOf(cells);
  std::vector<int32_t> sets(mesh.blocks[0].size());
  for (size_t cell = 0; cell < sets.size(); ++cell) sets[cell] = cell % 3;
  mesh.blocks[0].sets = sets;
  mesh.blocks.insert(mesh.blocks.begin(), {CellType::kHexahedron, {}});
  std::vector<double> table = Dense::Random(20, 3, 1).values;
  for (const int k : {5, 10, 15}) table[k] = 100;  // Only the other sets need upwinding.
  const ElementType type = has_f64() ? ElementType::kF64 : ElementType::kF32;
  ASSERT_OK_AND_ASSIGN(const auto prepared, PreparedMesh::Create(*job_, mesh));
  ASSERT_OK_AND_ASSIGN(const auto upwinded, Stabilise(mesh, table));
  ASSERT_TRUE(upwinded.has_value());
  for (const bool stabilise : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const Assembly whole, prepared.Assemble(table, {type, stabilise}));
    ASSERT_OK_AND_ASSIGN(const Integrals integrals,
                         stabilise ? Integrate(*job_, upwinded->mesh, upwinded->coefficients, type)
                                   : Integrate(*job_, mesh, table, type));
    ASSERT_OK_AND_ASSIGN(const AssembledSystem staged, Assemble(mesh, integrals));
    EXPECT_EQ(whole.convective_cells, upwinded->cells);
    EXPECT_EQ(whole.system.volume, staged.volume);
    EXPECT_TRUE(whole.system.starts == staged.starts && whole.system.columns == staged.columns);
    EXPECT_TRUE(whole.system.values == staged.values && whole.system.rhs == staged.rhs);
  }
}

TEST_P(FemTest, APreparedMeshSolvesSeveralProblems) {
  const CellMesh cells = BoxOfCells(6, {6, 5, 4});
  ASSERT_OK_AND_ASSIGN(const auto mesh, PreparedMesh::Create(*job_, MeshOf(cells)));
  const ElementType type = has_f64() ? ElementType::kF64 : ElementType::kF32;
  std::vector<double> c(20), fixed(mesh.node_count(), NAN);
  c[5] = c[10] = c[15] = 1;
  EXPECT_THAT(mesh.Solve(c, fixed, {}, {type}),
              FailsWith(StatusCode::kInvalidArgument, "needs a fixed value"));
  c[0] = 2;
  for (const double level : {3, -5}) {
    c[16] = c[0] * level;
    ASSERT_OK_AND_ASSIGN(const FemSolution solution, mesh.Solve(c, fixed, {}, {type}));
    EXPECT_THAT(solution.u, testing::Each(testing::DoubleNear(level, 1e-3)));
  }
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
  EXPECT_THAT(PreparedMesh::Create(job, MeshOf(cells)), refused("blocks[0].nodes[5] is -1"));
}

// The CPU checks a vector of cells at a time. These fill one, or follow the last that is full.
TEST_F(FemMixTest, AStrayIndexIsTracedToItsCell) {
  ASSERT_OK_AND_ASSIGN(const Job job, Job::Open({daemon().address()}));
  const CellMesh mesh = BoxOfCells(6, {17, 1, 1});
  const int64_t nodes = std::ssize(mesh.points) / 3;
  const auto make = [&](int rows) { return job.CreateMatrix<double>(rows, 34).value(); };
  const Buffer points = job.CreateMatrix<double>(3, nodes).value(), table = make(20);
  const Buffer cells = job.CreateMatrix<int32_t>(6, 34).value();
  std::ranges::copy(mesh.points, points.Overwrite<double>().value().data());
  for (const int cell : {21, 33}) {
    std::vector<int32_t> numbers = mesh.nodes;
    numbers[6 * cell + 5] = nodes;
    std::ranges::copy(numbers, cells.Overwrite<int32_t>().value().data());
    const Elements out{make(36), make(6), make(1)};
    EXPECT_THAT(job.Submit(IntegrateCells(points, cells, table, out)).Wait(),
                FailsWith(StatusCode::kInvalidArgument,
                          absl::StrCat("cell ", cell, " has an index out of range")));
  }
}

// A client of the protocol has no SDK to check its arrays first.
TEST_F(FemMixTest, TheExecutorChecksThePlainArraysItself) {
  ASSERT_OK_AND_ASSIGN(const Job job, Job::Open({daemon().address()}));
  const auto refused = [](const char* text) {
    return FailsWith(StatusCode::kInvalidArgument, text);
  };
  const auto column = [&]<typename T>(const std::vector<T>& values) {
    Buffer buffer = job.CreateVector<T>(std::ssize(values)).value();
    std::ranges::copy(values, buffer.Overwrite<T>().value().data());
    return buffer;
  };
  const Buffer points = job.CreateMatrix<double>(3, 4).value();
  const Buffer nodes = column(std::vector{0, 1, 2, 3});
  const auto prepare = [&](const std::vector<int64_t>& block) {
    const Buffer handle = job.CreateVector<int64_t>(1, {.scratch = true}).value();
    const Buffer blocks = column(block);
    return job.Submit(PrepareMeshTask(handle, points, blocks, nodes)).Wait();
  };
  EXPECT_OK(prepare({4, 1, 0, 0}));
  EXPECT_THAT(prepare({0, 1, 0, 0}), refused("20 or 27 nodes, not 0"));
  EXPECT_THAT(prepare({4, int64_t{1} << 62, 0, 0}), refused("do not hold its"));
  EXPECT_THAT(prepare({4, 1, 1, 0}), refused("do not hold its 1 cells"));
  EXPECT_THAT(prepare({4, 0, 0, 0}), refused("more cells than the blocks"));

  const CellMesh cells = BoxOfCells(8, {1, 1, 1});
  ASSERT_OK_AND_ASSIGN(const auto mesh, PreparedMesh::Create(job, MeshOf(cells)));
  const Buffer table = column(std::vector(20, 1.0)), fixed = column(std::vector(8, 0.0));
  const Buffer u = column(std::vector(8, 0.0)), face = column(std::vector{0, 1, 8, -1});
  const Buffer flux = column(std::vector{1.0});
  EXPECT_THAT(job.Submit(SolveFemTask(mesh.handle(), table, fixed, u, face, flux)).Wait(),
              refused("flux 0: faces[2] is 8"));
  EXPECT_THAT(u.Read<double>(), refused("faces[2] is 8"));
  EXPECT_THAT(job.Submit(SolveFemTask(mesh.handle(), table, flux, u)).Wait(),
              refused("each node needs"));
}

}  // namespace
}  // namespace hetd::test
