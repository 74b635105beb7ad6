// Every kind of cell, time steps and elasticity through the SDK, against exact solutions.

#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "base/fem/cell.h"
#include "hetd/hetd.h"
#include "tests/e2e/targets.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tier.h"

namespace hetd::test {
namespace {

using fem::Element;

// Copies of the reference cell, side by side. Copy i is 1 + i times as long along x.
struct Stretched {
  static constexpr int kCells = 37;

  explicit Stretched(const Element& element) : nodes(size_t{kCells} * element.nodes) {
    std::iota(nodes.begin(), nodes.end(), 0);
    for (int cell = 0; cell < kCells; ++cell) {
      sets.push_back(cell % 2);
      for (const auto& [x, y, z] : element.places)
        points.insert(points.end(), {x * (1 + cell), y + 3 * cell, z});
    }
    mesh = {points, {{static_cast<CellType>(element.cell_type()), nodes, sets}}};
  }

  std::vector<double> points;
  std::vector<int32_t> nodes, sets;
  Mesh mesh;
};

// With u = x and the test function y, only one coefficient is left of K. Another is of f.
template <typename Real>
void CheckCells(const Job& job, const Element& element) {
  SCOPED_TRACE(element.name);
  const Stretched cells(element);
  std::vector<double> table(size_t{2} * kCoefficients);
  for (int set = 0; set < 2; ++set) {
    for (const int k : {5, 6, 9, 10, 15, 17, 18}) table[set * kCoefficients + k] = k + 100 * set;
  }
  ASSERT_OK_AND_ASSIGN(const Integrals integrals,
                       Integrate(job, cells.mesh, table, ElementTypeOf<Real>()));
  ASSERT_OK_AND_ASSIGN(const auto matrices, integrals.blocks[0]->matrices.Read<Real>());
  ASSERT_OK_AND_ASSIGN(const auto loads, integrals.blocks[0]->loads.Read<Real>());
  ASSERT_OK_AND_ASSIGN(const auto volumes, integrals.blocks[0]->volumes.Read<Real>());
  constexpr double kUnitVolumes[] = {0, 0, 1. / 2, 1, 1. / 6, 1. / 2, 1, 4. / 3};  // By Figure.
  const double tolerance = sizeof(Real) == 8 ? 1e-11 : 2e-3;
  for (int cell = 0; cell < Stretched::kCells; ++cell) {
    double energy = 0, work = 0;
    for (int i = 0; i < element.nodes; ++i) {
      work += element.places[i][1] * loads(i, cell);
      for (int j = 0; j < element.nodes; ++j)
        energy += element.places[i][1] * matrices(i * element.nodes + j, cell) *
                  element.places[j][0] * (1 + cell);
    }
    const double volume = kUnitVolumes[static_cast<int>(element.figure)] * (1 + cell);
    const double* const c = &table[size_t{kCoefficients} * cells.sets[cell]];
    ASSERT_NEAR(volumes(0, cell) / volume, 1, tolerance) << cell;
    ASSERT_NEAR(energy / volume, c[9], tolerance * c[9] * (1 + cell)) << cell;
    ASSERT_NEAR(work / volume, c[18], tolerance * c[18]) << cell;
  }
}

using CellKindsTest = TargetTest;

TEST_P(CellKindsTest, TabulatedCellsIntegrateLinearFieldsExactly) {
  ASSERT_OK_AND_ASSIGN(const Job job, Job::Open({daemon().address()}));
  CheckCells<float>(job, *Element::Find(2, 6));
  for (const Element& element : Element::All()) {
    if (element.dimension >= 2 && (IsExhaustive() || element.nodes == 13))
      (has_f64() ? CheckCells<double> : CheckCells<float>)(job, element);
  }
}

HETD_RUN_ON_EVERY_BACKEND(CellKindsTest);

// The unit square as one quadrangle, whose nodes 0 and 3 lie on x = 0.
class SquareTest : public HetTest {
 protected:
  void SetUp() override {
    HetTest::SetUp();
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon().address()}));
    ASSERT_OK_AND_ASSIGN(mesh_,
                         PreparedMesh::Create(*job_, {points_, {{CellType::kQuadrangle, nodes_}}}));
  }

  static auto Refused(const char* text) {
    return FailsWith(absl::StatusCode::kInvalidArgument, text);
  }

  const std::vector<double> points_ = {0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0};
  const std::vector<int32_t> nodes_ = {0, 1, 2, 3}, right_ = {1, 2};
  const std::vector<double> diffusion_ = {0, 0, 0, 0, 0, 2, 0, 0, 0, 0,
                                          2, 0, 0, 0, 0, 0, 0, 0, 0, 0};
  std::optional<Job> job_;
  std::optional<PreparedMesh> mesh_;
};

TEST_F(SquareTest, HeatLeavesThroughAFilm) {
  const std::vector<double> fixed = {10, NAN, NAN, 10};
  ASSERT_OK_AND_ASSIGN(const FemSolution solution,
                       mesh_->Solve(diffusion_, fixed, {{right_, 2, 0, 6, 2}}));
  EXPECT_NEAR(solution.u[1], 4, 1e-12);  // 2 (10 − u) = 6 (u − 2)
  EXPECT_NEAR(solution.reactions[0] + solution.reactions[3], 12, 1e-12);
  ASSERT_OK_AND_ASSIGN(const RecoveredFlux recovered, mesh_->RecoverFlux(diffusion_, solution));
  const std::vector<double>& flux = recovered.at_nodes;
  EXPECT_NEAR(flux[6], 12, 1e-12);

  EXPECT_THAT(mesh_->Solve(diffusion_, fixed, {{right_, 2, 0, -1}}),
              Refused("transfer coefficient"));
  EXPECT_THAT(mesh_->Solve(diffusion_, fixed, {{nodes_, 4, 1}}), Refused("no faces of 4 nodes"));
  EXPECT_THAT(mesh_->Solve(diffusion_, fixed, {}, {}, fixed), Refused("loads[1] is nan"));
  EXPECT_THAT(mesh_->RecoverFlux(diffusion_, solution, {0, 7}), Refused("node 0 of cell 7"));
  EXPECT_THAT(mesh_->RecoverFlux(diffusion_, {.u = points_}), Refused("u has 12 values"));
}

TEST_F(SquareTest, AFilmMayVaryAlongAFace) {
  ASSERT_OK_AND_ASSIGN(const std::vector<double> places,
                       QuadraturePoints({points_, {{CellType::kQuadrangle, nodes_}}}, right_, 2));
  std::vector<double> transfers, ambients;
  for (size_t at = 0; at < places.size(); at += 3) {
    transfers.push_back(1 + 5 * places[at + 1]);
    ambients.push_back(3 + 6 / transfers.back());  // So that u = 3 x.
  }
  const std::vector<double> fixed = {0, NAN, NAN, 0};
  Flux film = {right_, 2, 0, 0, 0, transfers, ambients};
  ASSERT_OK_AND_ASSIGN(const FemSolution solution, mesh_->Solve(diffusion_, fixed, {film}));
  EXPECT_NEAR(solution.u[1], 3, 1e-12);
  EXPECT_NEAR(solution.u[2], 3, 1e-12);
  EXPECT_NEAR(solution.inflows[0], 6, 1e-12);

  film.ambients = fixed;
  EXPECT_THAT(mesh_->Solve(diffusion_, fixed, {film}), Refused("4 ambients for its faces' 2"));
}

TEST_F(SquareTest, AFluxMayLieBelowTheLastDigitOfU) {
  std::vector<double> copper = diffusion_;
  for (double& coefficient : copper) coefficient *= 1e20;
  const std::vector<double> fixed = {300, NAN, NAN, 300};
  ASSERT_OK_AND_ASSIGN(const FemSolution solution, mesh_->Solve(copper, fixed, {{right_, 2, 7}}));
  EXPECT_EQ(solution.u[1], 300);
  EXPECT_NEAR(solution.reactions[0], -3.5, 1e-9);
  ASSERT_OK_AND_ASSIGN(const RecoveredFlux flux, mesh_->RecoverFlux(copper, solution));
  EXPECT_NEAR(flux.at_nodes[0], -7, 1e-9);
}

TEST_F(SquareTest, AStepWarnsOfAValueThatTheRunCannotReach) {
  const std::vector<double> capacities = {1}, fixed = {100, NAN, NAN, 100}, cold(4, 20);
  ASSERT_OK_AND_ASSIGN(TimeStepper stepper,
                       TimeStepper::Create(*mesh_, {diffusion_, capacities, fixed}, 1));
  const auto overshoots = testing::ElementsAre(testing::HasSubstr("stays between 20 and 100"));
  ASSERT_OK_AND_ASSIGN(FemSolution solution, stepper.Step(cold, 0));
  EXPECT_THAT(solution.iteration.warnings, overshoots);
  ASSERT_OK_AND_ASSIGN(solution, stepper.Step(solution.u, 1));
  EXPECT_LT(solution.u[1], 99);  // Below all values of this step, but not of the run.
  EXPECT_THAT(solution.iteration.warnings, testing::IsEmpty());
  ASSERT_OK_AND_ASSIGN(solution, stepper.Step(std::vector<double>(4, 200), 0));
  EXPECT_THAT(solution.iteration.warnings,
              testing::ElementsAre(testing::HasSubstr("stays between 100 and 200")));
}

TEST_F(SquareTest, AFailedStepLeavesTheStepperWhole) {
  const std::vector<double> capacities = {4}, free(4, NAN), zeros(4);
  TransientProblem problem = {diffusion_, capacities, free};
  problem.conditions = [](double time, absl::Span<double> fixed, absl::Span<double> loads) {
    std::ranges::fill(loads, 2 * time);
    if (time < 0) fixed[2] = 0;
    return absl::OkStatus();
  };
  ASSERT_OK_AND_ASSIGN(TimeStepper stepper, TimeStepper::Create(*mesh_, problem, 3));
  EXPECT_THAT(stepper.Step(zeros, -1), Refused("node 2 was free"));
  EXPECT_THAT(stepper.Step(free, 0), Refused("u[0] is nan"));
  ASSERT_OK_AND_ASSIGN(const FemSolution solution, stepper.Step(zeros, 0));
  EXPECT_NEAR(solution.u[2], 9, 1e-9);  // 4 u′ = 8 t
  EXPECT_NEAR(solution.stored, 24, 1e-9);

  EXPECT_THAT(TimeStepper::Create(*mesh_, problem, 0), Refused("time step must be positive"));
  problem.capacities = zeros;
  EXPECT_THAT(TimeStepper::Create(*mesh_, problem, 1), Refused("4 capacities for 1 sets"));
}

TEST_F(SquareTest, APlateIsStretched) {
  std::vector<double> fixed(12, NAN), loads(12);
  fixed[0] = fixed[1] = fixed[9] = 0;
  loads[3] = loads[6] = 5;
  ElasticProblem problem = {{{100, 0.25}}, fixed, loads, /*is_plane_stress=*/true};
  ASSERT_OK_AND_ASSIGN(const ElasticSolution solution, SolveElasticity(*mesh_, problem));
  EXPECT_NEAR(solution.u[6], 0.1, 1e-12);
  EXPECT_NEAR(solution.u[7], -0.025, 1e-12);
  EXPECT_NEAR(VonMises(&solution.stress[12]), 10, 1e-9);
  EXPECT_NEAR(solution.reactions[9], -5, 1e-9);

  fixed[9] = NAN;
  EXPECT_THAT(SolveElasticity(*mesh_, problem), Refused("free to turn about the point (0, 0)"));
  problem.materials = {{100, 0.5}};
  EXPECT_THAT(AssembleElasticity(*mesh_, problem), Refused("Poisson's ratio"));
  problem.materials = {{1, 0}, {1, 0}};
  EXPECT_THAT(SolveElasticity(*mesh_, problem), Refused("there are 2 materials"));
}

}  // namespace
}  // namespace hetd::test
