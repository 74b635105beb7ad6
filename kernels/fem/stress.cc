#include "kernels/fem/stress.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/status_macros.h"
#include "base/von_mises.h"

namespace hetd::fem {
namespace {

// A cell that strains by this fraction of its turn keeps ten digits of its stress in plain f64.
constexpr double kMinStrain = 1e-6;

// The displacements, less a rigid motion that would drown the strain.
void DeformationOf(const Cell& cell, const PreciseField& u, Rises& rises) {
  const int64_t first = cell.nodes[0];
  for (size_t i = 1; i < cell.nodes.size(); ++i) {
    for (int m = 0; m < 3; ++m) rises[i][m] = u.Rise(3 * first + m, int64_t{3} * cell.nodes[i] + m);
  }
  const Shapes& centre = cell.element->at_centre;
  const auto gradients = GradientsOf(cell, rises, 3, centre, cell.MapAt(centre).Inverse());
  std::array<Point, 3> spin;
  double turn = 0, strain = 0;
  for (int k = 0; k < 9; ++k) {
    const int m = k / 3, n = k % 3;
    spin[m][n] = (gradients[m][n] - gradients[n][m]) / 2;
    turn = std::max(turn, std::abs(spin[m][n]));
    strain = std::max(strain, std::abs(gradients[m][n] - spin[m][n]));
  }
  if (strain >= kMinStrain * turn) return;
  for (size_t i = 1; i < cell.nodes.size(); ++i) {
    for (int m = 0; m < 3; ++m) {
      DoubleDouble rise = u[int64_t{3} * cell.nodes[i] + m] - u[3 * first + m];
      for (const int n : {(m + 1) % 3, (m + 2) % 3})
        rise = rise - DoubleDouble::Sum(cell.point(i)[n], -cell.point(0)[n]) * spin[m][n];
      rises[i][m] = rise.high;
    }
  }
}

// Adds ∫ σ ∇φᵢ for each node, and returns the most that the strain moves two of them apart.
double IntegrateForces(const Mesh& mesh, const Materials& materials, const PreciseField& u,
                       int64_t number, Point* forces) {
  const Cell cell = mesh.cell(number);
  Rises rises;
  DeformationOf(cell, u, rises);
  double steepest = 0;
  for (const auto& [weight, shapes] : cell.element->samples) {
    const Mapping map = cell.MapAt(shapes);
    const std::array<Point, 3> inverse = map.Inverse();
    const std::array<Point, 3> gradients = GradientsOf(cell, rises, 3, shapes, inverse);
    double s[6];
    materials.StressOf(number, gradients.data(), s);
    const std::array<Point, 3> stress = {
        {{s[0], s[3], s[5]}, {s[3], s[1], s[4]}, {s[5], s[4], s[2]}}};
    const double volume = weight * std::abs(map.Determinant());
    for (int a = 0; a < mesh.dimension(); ++a) {
      for (int m = 0; m < mesh.dimension(); ++m) {
        const double traction = volume * Dot(stress[m], inverse[a]);
        for (size_t i = 0; i < cell.nodes.size(); ++i) forces[i][m] += traction * shapes[i][a + 1];
        double stretch = 0;
        for (int n = 0; n < 3; ++n)
          stretch += (gradients[m][n] + gradients[n][m]) / 2 * map.tangents[a][n];
        steepest = std::max(steepest, std::abs(stretch));
      }
    }
  }
  return steepest;
}

}  // namespace

absl::Status RecoverStress(Team& team, const Mesh& mesh, const Materials& materials,
                           const PreciseField& u, const Recovered& out) {
  const auto deformation = [&](const Cell& cell, Rises& rises) { DeformationOf(cell, u, rises); };
  const auto hooke = [&](int64_t cell, const Point* gradients, double* stress) {
    materials.StressOf(cell, gradients, stress);
  };
  const auto are_as_stiff = [&](int64_t cell, int64_t other) {
    const Materials::Material &one = materials.Of(cell), &two = materials.Of(other);
    return one.lambda == two.lambda && one.mu == two.mu;
  };
  return Recover(team, mesh, {3, deformation}, {hooke, are_as_stiff, space::VonMises}, out);
}

absl::StatusOr<Residual> ResidualForces(Team& team, const Mesh& mesh, const Materials& materials,
                                        const PreciseField& u, absl::Span<const double> loads,
                                        absl::FunctionRef<bool(int64_t)> is_wanted) {
  std::vector<int64_t> starts(mesh.cell_count(), -1);  // Of each wanted cell's forces.
  int64_t total = 0;
  for (int64_t node = 0; node < mesh.node_count(); ++node) {
    if (!is_wanted(node)) continue;
    for (const int32_t cell : mesh.CellsAround(node)) {
      if (starts[cell] >= 0) continue;
      starts[cell] = total;
      total += mesh.BlockOf(cell).nodes_each;
    }
  }
  std::vector<Point> forces(total);
  const auto integrate = [&](int64_t first, int64_t end, double& steepest) {
    for (int64_t cell = first; cell < end; ++cell) {
      if (starts[cell] < 0) continue;
      steepest =
          std::max(steepest, IntegrateForces(mesh, materials, u, cell, &forces[starts[cell]]));
    }
  };
  HETD_ASSIGN_OR_RETURN(const auto parts,
                        MapChunks<double>(team, mesh.cell_count(), kChunkRows, integrate));

  Residual residual = {std::vector<double>(loads.size()), std::vector<double>(loads.size()),
                       std::ranges::max(parts)};
  HETD_RETURN_IF_ERROR(ForEach(team, mesh.node_count(), kChunkCells, [&](int64_t node) {
    if (!is_wanted(node)) return;
    Point net = PointOf(loads.data(), node);
    double gross = space::Length(net);
    for (const int32_t cell : mesh.CellsAround(node)) {
      // Under an even stress, a corner of the second order bears nothing. So it is the cell's
      // greatest force that gives the scale.
      double greatest = 0;
      for (int64_t at = starts[cell]; const int32_t own : mesh.cell(cell).nodes) {
        const Point& force = forces[at++];
        if (own == node) net = Minus(net, force);
        for (const double part : force) greatest = std::max(greatest, std::abs(part));
      }
      gross += greatest;
    }
    std::ranges::copy(net, &residual.net[3 * node]);
    std::fill_n(&residual.gross[3 * node], 3, gross);
  }));
  return residual;
}

}  // namespace hetd::fem
