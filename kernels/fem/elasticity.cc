#include "kernels/fem/elasticity.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fem/checks.h"
#include "base/fem/conditions.h"
#include "base/status_macros.h"
#include "base/von_mises.h"
#include "kernels/fem/assembly.h"
#include "kernels/fem/iteration.h"
#include "kernels/fem/supports.h"

namespace hetd::fem {
namespace {

using prepared::HostSteps;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::TaskStream;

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

// Its streams do nothing once a step has failed.
class ElasticSolver {
 public:
  ElasticSolver(const PreparedMesh& prepared, const ElasticProblem& problem,
                ElasticSolution& solution)
      : prepared_(prepared), mesh_(prepared.mesh()), problem_(problem), solution_(solution) {}

  TaskStream Run(HostSteps* steps, sparse::Preconditioning preconditioning, sparse::Limits limits) {
    const HostSteps::Work prepare = [&](Team& team) { return Prepare(team, preconditioning); };
    const HostSteps::Work finish = [&](Team&) {
      Finish();
      return absl::OkStatus();
    };
    const std::vector<scheduler::Operand> none;
    co_yield Group(
        AssembleStiffness(steps, &prepared_, &problem_.materials, &equations_, &solution_.volume));
    co_yield Group(steps->Run(none, prepare));
    if (!steps->ok()) co_return;
    co_yield Group(SolveInPlace(steps, solver_.get(), limits, &x_, &solution_.outcome));
    co_yield Group(steps->Run(none, finish));
  }

 private:
  // An equation that a support has taken the place of.
  struct Replaced {
    int64_t row;
    double rhs;
    std::vector<double> values;
  };

  // From an unknown to its place in the arrays that have three numbers for each node.
  int64_t PlaceOf(int64_t row) const { return mesh_.dimension() == 3 ? row : row + row / 2; }

  absl::Status Prepare(Team& team, sparse::Preconditioning preconditioning) {
    HETD_RETURN_IF_ERROR(CheckGlued(prepared_.unglued()));
    HETD_ASSIGN_OR_RETURN(may_be_linkage_, CheckSupports(team, mesh_, problem_.fixed));
    x_ = std::move(equations_.rhs);
    known_.resize(x_.size());
    for (int64_t row = 0; row < std::ssize(x_); ++row) {
      const int64_t place = PlaceOf(row);
      solution_.body_force[place % 3] += x_[row];
      x_[row] += problem_.loads[place];
      known_[row] = problem_.fixed[place];
      if (std::isnan(known_[row]) && mesh_.CellsAround(place / 3).empty()) known_[row] = 0;
    }
    const auto hold = [this](int64_t row, std::vector<Replaced>& list) { Hold(row, list); };
    HETD_ASSIGN_OR_RETURN(replaced_, Collect<Replaced>(team, std::ssize(x_), kChunkRows, hold));
    HETD_ASSIGN_OR_RETURN(auto matrix, Pack(team, equations_, ElementType::kF64));
    equations_.values = {};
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
  // each node still has all its rows.
  void Hold(int64_t row, std::vector<Replaced>& replaced) {
    const Pattern pattern = equations_.pattern();
    const absl::Span<const int32_t> columns = pattern.row(row);
    double* const values = &equations_.values[pattern.starts[row]];
    if (std::isnan(known_[row])) {
      for (size_t k = 0; k < columns.size(); ++k) {
        const double known = known_[columns[k]];
        if (!std::isnan(known)) x_[row] -= std::exchange(values[k], 0) * known;
      }
      return;
    }
    replaced.push_back({row, std::exchange(x_[row], 0), {values, values + columns.size()}});
    for (size_t k = 0; k < columns.size(); ++k)
      values[k] = columns[k] != row ? 0 : values[k] > 0 ? values[k] : 1;
  }

  void Finish() {
    solver_ = nullptr;
    solution_.u.assign(3 * mesh_.node_count(), 0);
    solution_.reactions = solution_.u;
    for (int64_t row = 0; row < std::ssize(x_); ++row) {
      if (!std::isnan(known_[row])) x_[row] = known_[row];
      solution_.u[PlaceOf(row)] = x_[row];
    }
    for (const auto& [row, rhs, values] : replaced_) {
      double force = -rhs;
      for (size_t k = 0; const int32_t column : equations_.pattern().row(row))
        force += values[k++] * x_[column];
      solution_.reactions[PlaceOf(row)] = force;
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

  bool may_be_linkage_ = false;
  Equations equations_;
  std::vector<double> known_;  // For each unknown, its value or NaN.
  std::vector<double> x_;      // The right-hand side, and then the solution.
  LargeVector<Replaced> replaced_;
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

absl::Status Materials::RecoverStress(Team& team, absl::Span<const double> u,
                                      const Recovered& out) const {
  const auto hooke = [this](int64_t cell, const Point* gradients, double* stress) {
    StressOf(cell, gradients, stress);
  };
  const auto are_as_stiff = [this](int64_t cell, int64_t other) {
    const Material &one = Of(cell), &two = Of(other);
    return one.lambda == two.lambda && one.mu == two.mu;
  };
  return Recover(team, *mesh_, u, {hooke, are_as_stiff, space::VonMises}, out);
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
