#include "kernels/fem/elasticity.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fem/checks.h"
#include "base/fem/conditions.h"
#include "base/status_macros.h"
#include "kernels/fem/assembly.h"
#include "kernels/fem/iteration.h"
#include "kernels/fem/refinement.h"
#include "kernels/fem/stress.h"
#include "kernels/fem/supports.h"

namespace hetd::fem {
namespace {

using prepared::HostSteps;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::TaskStream;

// Up to this, and unless a support moves, the right-hand side is on the scale of the true forces.
// So the solver's own test covers the stresses.
constexpr double kMildContrast = 1e3;
// From this on, rounding may lose the soft ties that hold a stiff part in place.
constexpr double kRigidContrast = 1e9;

// Where the row of a node's component begins, if each of the mesh's entries becomes a d × d block.
int64_t RowStart(const Pattern& nodes, int64_t d, int64_t node, int64_t component) {
  return d * (d * nodes.starts[node] + component * std::ssize(nodes.row(node)));
}

absl::Status MakeBlocks(Team& team, const Mesh& mesh, Equations& equations) {
  const Pattern nodes = mesh.pattern();
  const int d = mesh.dimension();
  const int64_t rows = d * nodes.rows(), entries = d * (d * std::ssize(nodes.columns));
  const auto sparsity = std::make_shared<Sparsity>();
  sparsity->starts.resize(rows + 1);
  sparsity->starts[rows] = entries;
  sparsity->columns.resize(entries);
  equations = {sparsity, LargeVector<double>(entries), std::vector<double>(rows)};
  return ForEach(team, rows, kChunkRows, [&](int64_t row) {
    int64_t at = sparsity->starts[row] = RowStart(nodes, d, row / d, row % d);
    for (const int32_t node : nodes.row(row / d)) {
      for (int n = 0; n < d; ++n) sparsity->columns[at++] = d * node + n;
    }
  });
}

// Sets entry (m, n) of each block, and (n, m) by symmetry.
absl::Status SetComponent(Team& team, const Equations& scalar, int64_t d, int m, int n,
                          Equations& equations) {
  const Pattern nodes = scalar.pattern();
  return ForEach(team, nodes.rows(), kChunkRows, [&](int64_t node) {
    double* const upper = &equations.values[RowStart(nodes, d, node, m) + n];
    double* const lower = &equations.values[RowStart(nodes, d, node, n) + m];
    for (int64_t k = 0; const int32_t other : nodes.row(node)) {
      upper[d * k] = scalar.values[nodes.starts[node] + k];
      if (m != n) lower[d * k] = scalar.values[nodes.PositionOf(other, node)];
      ++k;
    }
    if (m == n) equations.rhs[d * node + m] = scalar.rhs[node];
  });
}

double NormOf(const std::vector<double>& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

// Its streams do nothing once a step has failed.
class ElasticSolver {
 public:
  ElasticSolver(const PreparedMesh& prepared, const ElasticProblem& problem,
                ElasticSolution& solution)
      : prepared_(prepared), mesh_(prepared.mesh()), problem_(problem), solution_(solution) {}

  TaskStream Run(HostSteps* steps, sparse::Preconditioning preconditioning, sparse::Limits limits) {
    const HostSteps::Work prepare = [&](Team& team) { return Prepare(team, preconditioning); };
    const HostSteps::Work react = [&](Team& team) {
      return Measure(team, [this](int64_t node) { return IsHeld(node); });
    };
    const HostSteps::Work finish = [&](Team&) {
      Finish();
      return absl::OkStatus();
    };
    const std::vector<scheduler::Operand> none;
    co_yield Group(
        AssembleStiffness(steps, &prepared_, &problem_.materials, &equations_, &solution_.volume));
    co_yield Group(steps->Run(none, prepare));
    if (!steps->ok()) co_return;
    co_yield Group(AddSolution(steps, limits, &solution_.outcome));
    if (has_moved_support_ || stiffness_.material_contrast > kMildContrast ||
        !solution_.outcome.warnings.empty()) {
      co_yield Group(RefineSolution(steps, limits));
    } else {
      co_yield Group(steps->Run(none, react));
    }
    co_yield Group(steps->Run(none, finish));
  }

 private:
  // From an unknown to its place in the arrays that have three numbers for each node.
  int64_t PlaceOf(int64_t row) const { return mesh_.dimension() == 3 ? row : row + row / 2; }

  absl::Status Prepare(Team& team, sparse::Preconditioning preconditioning) {
    HETD_RETURN_IF_ERROR(CheckGlued(prepared_.unglued()));
    HETD_ASSIGN_OR_RETURN(may_be_linkage_, CheckSupports(team, mesh_, problem_.fixed));
    x_ = std::move(equations_.rhs);
    known_.resize(x_.size());
    loads_.resize(problem_.loads.size());
    solution_.u = PreciseField::Zeros(std::ssize(loads_));
    stiffness_.material_contrast = problem_.materials.contrast();
    for (int64_t row = 0; row < std::ssize(x_); ++row) {
      const int64_t place = PlaceOf(row);
      solution_.body_force[place % 3] += x_[row];
      loads_[place] = x_[row] += problem_.loads[place];
      known_[row] = problem_.fixed[place];
      if (std::isnan(known_[row]) && mesh_.CellsAround(place / 3).empty()) known_[row] = 0;
      if (std::isnan(known_[row])) continue;
      solution_.u.values[place] = known_[row];
      has_moved_support_ |= known_[row] != 0;
    }
    const auto hold = [this](int64_t first, int64_t end, Stiffness& part) {
      for (int64_t row = first; row < end; ++row) part.Include(Hold(row));
    };
    HETD_ASSIGN_OR_RETURN(const auto parts,
                          MapChunks<Stiffness>(team, std::ssize(x_), kChunkRows, hold));
    for (const Stiffness& part : parts) stiffness_.Include(part);
    rhs_norm_ = NormOf(x_);
    HETD_ASSIGN_OR_RETURN(auto matrix, Pack(team, equations_, ElementType::kF64));
    equations_ = {};
    HETD_ASSIGN_OR_RETURN(solver_,
                          sparse::Solver::Create(std::move(matrix), sparse::kCg, preconditioning,
                                                 team.lease(), RigidMotions()));
    return absl::OkStatus();
  }

  sparse::NearNullSpace RigidMotions() const {
    std::vector<double> points(x_.size());
    for (int64_t row = 0; row < std::ssize(points); ++row)
      points[row] = mesh_.points()[PlaceOf(row)];
    return sparse::RigidBodyModes(points, mesh_.dimension());
  }

  // Takes the fixed unknowns out of a row. Theirs keep only the diagonal, and solve to 0, so that
  // each node still has all its rows. Returns the row's diagonal entry.
  double Hold(int64_t row) {
    const Pattern pattern = equations_.pattern();
    const absl::Span<const int32_t> columns = pattern.row(row);
    double* const values = &equations_.values[pattern.starts[row]];
    const double diagonal = equations_.values[pattern.PositionOf(row, row)];
    if (std::isnan(known_[row])) {
      for (size_t k = 0; k < columns.size(); ++k) {
        const double known = known_[columns[k]];
        if (!std::isnan(known)) x_[row] -= std::exchange(values[k], 0) * known;
      }
      return diagonal;
    }
    x_[row] = 0;
    for (size_t k = 0; k < columns.size(); ++k)
      values[k] = columns[k] != row ? 0 : diagonal > 0 ? diagonal : 1;
    return diagonal;
  }

  // Solves for the right-hand side in `x_`.
  TaskStream AddSolution(HostSteps* steps, sparse::Limits limits, sparse::Outcome* outcome) {
    const HostSteps::Work add = [&](Team& team) {
      PreciseField& u = solution_.u;
      return ForEach(team, std::ssize(x_), kChunkElements, [&](int64_t row) {
        if (std::isnan(known_[row])) u.Set(PlaceOf(row), u[PlaceOf(row)] + DoubleDouble{x_[row]});
      });
    };
    const std::vector<scheduler::Operand> none;
    HostSteps solving(steps->machine());
    co_yield Group(SolveInPlace(&solving, solver_.get(), limits, &x_, outcome));
    steps->Update(WithCause(solving.status()));
    co_yield Group(steps->Run(none, add));
  }

  absl::Status WithCause(const absl::Status& status) const {
    if (!absl::IsFailedPrecondition(status) || stiffness_.material_contrast < kRigidContrast)
      return status;
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s; one material is %.0e times as stiff as another, where %.0e would be as good as rigid",
        status.message(), stiffness_.material_contrast, kRigidContrast / 10));
  }

  absl::Status Measure(Team& team, absl::FunctionRef<bool(int64_t)> is_wanted) {
    HETD_ASSIGN_OR_RETURN(
        residual_, ResidualForces(team, mesh_, problem_.materials, solution_.u, loads_, is_wanted));
    return absl::OkStatus();
  }

  // The rounding of a stiff body's entries ties it to the ground, and the residual has no such
  // error. So this mends the displacements as well as the stresses.
  TaskStream RefineSolution(HostSteps* steps, sparse::Limits limits) {
    const auto is_free = [this](int64_t place) { return std::isnan(problem_.fixed[place]); };
    const Refinement refinement = {
        [&](Team& team) -> absl::StatusOr<Imbalance> {
          HETD_RETURN_IF_ERROR(Measure(team, [](int64_t) { return true; }));
          for (int64_t row = 0; row < std::ssize(x_); ++row)
            x_[row] = std::isnan(known_[row]) ? residual_.net[PlaceOf(row)] : 0;
          return residual_.ImbalanceOf(team, solution_.u, stiffness_.weakest(), is_free);
        },
        [&](sparse::Limits own, sparse::Outcome* found) { return AddSolution(steps, own, found); },
        "the stress in the stiffest parts", stiffness_.contrast()};
    sparse::Outcome& outcome = solution_.outcome;
    const int64_t before = outcome.iterations;
    limits = LimitsIn(ElementType::kF64, limits);
    co_yield Group(Refine(steps, &refinement, limits, &outcome));
    if (outcome.iterations == before) co_return;
    outcome.warnings.clear();
    outcome.error_estimate.reset();
    outcome.relative_residual = NormOf(x_) / rhs_norm_;
  }

  bool IsHeld(int64_t node) const {
    const double* const fixed = &problem_.fixed[3 * node];
    return std::any_of(fixed, fixed + mesh_.dimension(), [](double x) { return !std::isnan(x); });
  }

  void Finish() {
    solver_ = nullptr;
    solution_.reactions.assign(loads_.size(), 0);
    for (int64_t row = 0; row < std::ssize(x_); ++row) {
      if (!std::isnan(known_[row]))
        solution_.reactions[PlaceOf(row)] -= residual_.net[PlaceOf(row)];
    }
    if (may_be_linkage_) {
      solution_.outcome.warnings.emplace_back(
          "many parts are joined only at nodes or edges; if they form a linkage, the displacements "
          "are one of many solutions");
    }
  }

  const PreparedMesh& prepared_;
  const Mesh& mesh_;
  const ElasticProblem& problem_;
  ElasticSolution& solution_;

  bool may_be_linkage_ = false, has_moved_support_ = false;
  Stiffness stiffness_;
  Equations equations_;
  std::vector<double> known_;  // For each unknown, its value or NaN.
  std::vector<double> x_;      // The right-hand side, and then the solution.
  double rhs_norm_ = 0;
  std::vector<double> loads_;  // With the body forces, and three for each node.
  Residual residual_;
  std::shared_ptr<sparse::Solver> solver_;
};

}  // namespace

absl::StatusOr<Materials> Materials::Create(const Mesh& mesh, absl::Span<const double> table,
                                            bool is_plane_stress) {
  if (mesh.cell_count() == 0) return absl::InvalidArgumentError("the mesh has no cells");
  if (is_plane_stress && mesh.dimension() != 2)
    return absl::InvalidArgumentError("plane stress needs a mesh of triangles or quadrangles");
  const std::vector<double> copy(table.begin(), table.end());
  HETD_RETURN_IF_ERROR(CheckFinite("materials", copy, /*is_f32=*/false));
  Materials materials;
  materials.mesh_ = &mesh;
  materials.is_plane_stress_ = is_plane_stress;
  for (size_t at = 0; at < copy.size(); at += 5) {
    const double young = copy[at], poisson = copy[at + 1];
    HETD_RETURN_IF_ERROR(CheckYoung(young));
    HETD_RETURN_IF_ERROR(CheckPoisson(poisson));
    const double mu = young / (2 * (1 + poisson));
    const double lambda = 2 * mu * poisson / (1 - (is_plane_stress ? 1 : 2) * poisson);
    materials.sets_.push_back({lambda, mu, {copy[at + 2], copy[at + 3], copy[at + 4]}});
  }
  const int64_t count = std::ssize(materials.sets_);
  for (const Block& block : mesh.blocks()) {
    if (block.sets.empty() && count != 1 && count != mesh.cell_count()) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "there are %d materials, where %d cells need one for all, for each, or for each set",
          count, mesh.cell_count()));
    }
    HETD_RETURN_IF_ERROR(
        CheckIndices(absl::StrFormat("blocks[%d].sets", block.index), block.sets, count));
  }
  return materials;
}

void Materials::StressOf(int64_t cell, const Point* gradients, double* stress) const {
  const Material& material = Of(cell);
  const double dilation = gradients[0][0] + gradients[1][1] + gradients[2][2];
  for (int m = 0; m < 3; ++m) {
    const int n = (m + 1) % 3;
    stress[m] = material.lambda * dilation + 2 * material.mu * gradients[m][m];
    stress[3 + m] = material.mu * (gradients[m][n] + gradients[n][m]);
  }
  if (is_plane_stress_) stress[2] = 0;
}

double Materials::contrast() const {
  const auto [softest, stiffest] = std::ranges::minmax(sets_, {}, &Material::mu);
  return stiffest.mu / softest.mu;
}

TaskStream AssembleStiffness(HostSteps* steps, const PreparedMesh* prepared,
                             const Materials* materials, Equations* equations, double* volume) {
  const Mesh& mesh = prepared->mesh();
  const int d = mesh.dimension();
  int m = 0, n = 0;
  Equations scalar;
  const auto component = [&](int64_t cell, double* c) {
    const auto& [lambda, mu, force] = materials->Of(cell);
    std::fill_n(c, kCoefficients, 0.0);
    for (int a = 0; a < d && m == n; ++a) c[DiffusionAt(a, a)] = mu;
    c[DiffusionAt(m, n)] += lambda;
    c[DiffusionAt(n, m)] += mu;
    c[kSource] = force[m];
  };
  const Integrand integrand = {ElementType::kF64, component};
  const HostSteps::Work begin = [&](Team& team) { return MakeBlocks(team, mesh, *equations); };
  const HostSteps::Work place = [&](Team& team) {
    return SetComponent(team, scalar, d, m, n, *equations);
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, begin));
  for (m = 0; m < d; ++m) {
    for (n = m; n < d; ++n) {
      co_yield Group(Assemble(steps, &mesh, integrand, &scalar, volume));
      co_yield Group(steps->Run(none, place));
    }
  }
  steps->Update(prepared->folds());
}

TaskStream SolveElastic(HostSteps* steps, const PreparedMesh* prepared,
                        const ElasticProblem* problem, sparse::Preconditioning preconditioning,
                        sparse::Limits limits, ElasticSolution* solution) {
  ElasticSolver solver(*prepared, *problem, *solution);
  co_yield Group(solver.Run(steps, preconditioning, limits));
}

}  // namespace hetd::fem
