#include "client/sdk/boundary_layers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "client/sdk/convection.h"
#include "client/sdk/mesh_check.h"

namespace hetd::internal {
namespace {

// Whether its Péclet number is above 1 or its Damköhler number above 6, by its diameter. Without
// either convection or diffusion there is no layer.
bool IsCoarse(const Mesh& mesh, absl::Span<const int32_t> nodes, const double* c) {
  const double speed = space::Length(VelocityOf(c));
  const auto [least, most] =
      std::minmax({c[DiffusionAt(0, 0)], c[DiffusionAt(1, 1)], c[DiffusionAt(2, 2)]});
  if (speed == 0 && (most <= 0 || c[kReaction] <= 0)) return false;
  double square = 0;
  for (size_t i = 1; i < nodes.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Point edge = Minus(PointOf(mesh, nodes[i]), PointOf(mesh, nodes[j]));
      square = std::max(square, Dot(edge, edge));
    }
  }
  return speed * std::sqrt(square) > 2 * least || c[kReaction] * square > 6 * least;
}

// At most |v| h / 2, which cancels the pull of convection on the node downstream.
void SetStreamwise(const Mesh& mesh, absl::Span<const int32_t> nodes, const double* c,
                   double* part) {
  Point along = VelocityOf(c), flux;
  const double speed = space::Length(along);
  if (speed == 0) return;
  for (double& component : along) component /= speed;
  for (int a = 0; a < 3; ++a) flux[a] = Dot(&c[DiffusionAt(a, 0)], along);
  const double diffusion = Dot(flux, along);
  if (diffusion <= 0) return;
  const double fraction = std::min(speed * LengthAlong(mesh, nodes, along) / (2 * diffusion), 1.0);
  for (int k = 0; k < 9; ++k)
    part[DiffusionAt(k / 3, k % 3)] = fraction * flux[k / 3] * flux[k % 3] / diffusion;
}

int CornersOf(const Face& face) { return face[3] < 0 ? 3 : 4; }

// Points outward, for a face of a cell that is not mirrored.
Point AreaOf(const Mesh& mesh, const Face& face) {
  const auto at = [&](int i) { return PointOf(mesh, face[i % CornersOf(face)]); };
  const auto [x, y, z] = Cross(Minus(at(2), at(0)), Minus(at(3), at(1)));
  return {x / 2, y / 2, z / 2};
}

}  // namespace

BoundaryLayers::BoundaryLayers(const FemProblem& problem)
    : problem_(problem),
      unknowns_(problem.fixed.size(), -1),
      inflows_(problem.fixed.size()),
      cells_(problem.mesh.blocks.size()) {
  FindNodes();
  CollectCells();
}

// Cells whose nodes are all fixed are no part of the domain. A layer needs a fixed face with the
// domain on one side only: a flow that passes through a fixed sheet must take on its value.
void BoundaryLayers::FindNodes() {
  const Mesh& mesh = problem_.mesh;
  const auto is_fixed = [&](int32_t node) { return node < 0 || !std::isnan(problem_.fixed[node]); };
  std::vector<bool> is_coarse(problem_.fixed.size());
  absl::flat_hash_map<Face, int> sides;  // Of the fixed faces, by their sorted nodes.
  ForEachCellWith(mesh, problem_.coefficients, [&](CellRef cell, const double* c) {
    const absl::Span<const int32_t> nodes = cell.NodesIn(mesh);
    if (std::ranges::all_of(nodes, is_fixed)) return;
    if (has_coarse_cells_ && std::ranges::none_of(nodes, is_fixed)) return;
    if (IsCoarse(mesh, nodes, c)) {
      has_coarse_cells_ = true;
      for (const int32_t node : nodes) is_coarse[node] = true;
    }
    for (Face face : FacesOf(nodes.size())) {
      for (int32_t& node : face) node = node < 0 ? node : nodes[node];
      if (!std::ranges::all_of(face, is_fixed)) continue;
      const double inflow =
          Dot(VelocityOf(c), AreaOf(mesh, face)) * (IsMirrored(mesh, nodes) ? 1 : -1);
      for (int i = 0; i < CornersOf(face); ++i)
        inflows_[face[i]] += std::max(inflow, 0.0) / CornersOf(face);
      std::ranges::sort(face);
      ++sides[face];
    }
  });
  std::vector<int> most_sides(problem_.fixed.size());
  for (const auto& [face, count] : sides) {
    for (const int32_t node : face) {
      if (node >= 0) most_sides[node] = std::max(most_sides[node], count);
    }
  }
  for (int32_t node = 0; node < std::ssize(most_sides); ++node) {
    if (most_sides[node] != 1 || !is_coarse[node]) continue;
    unknowns_[node] = static_cast<int32_t>(unknowns_.size() + nodes_.size());
    nodes_.push_back(node);
  }
}

void BoundaryLayers::CollectCells() {
  const Mesh& mesh = problem_.mesh;
  ForEachCellWith(mesh, problem_.coefficients, [&](CellRef cell, const double* c) {
    const absl::Span<const int32_t> nodes = cell.NodesIn(mesh);
    if (std::ranges::none_of(nodes, [&](int32_t node) { return unknowns_[node] >= 0; }) ||
        std::ranges::none_of(nodes, [&](int32_t node) { return std::isnan(problem_.fixed[node]); }))
      return;
    cells_[cell.block].insert(cells_[cell.block].end(), nodes.begin(), nodes.end());
    std::array<double*, kTerms> own;
    for (int term = 0; term < kTerms; ++term)
      own[term] = &*coefficients_[term].insert(coefficients_[term].end(), kCoefficients, 0);
    for (int a = 0; a < 3; ++a)
      std::copy_n(&c[DiffusionAt(a, 0)], 3, &own[kDiffusion][DiffusionAt(a, 0)]);
    if (!IsCoarse(mesh, nodes, c)) return;
    own[kTransport][kReaction] = c[kReaction];
    std::ranges::copy(VelocityOf(c), &own[kTransport][1]);
    own[kTransport][kSource] = c[kSource];
    AddUpwinding(mesh, nodes, c, own[kTransport]);
    SetStreamwise(mesh, nodes, c, own[kStreamwise]);
  });
}

Mesh BoundaryLayers::mesh() const {
  Mesh mesh{.points = problem_.mesh.points, .has_separate_bodies = true};
  mesh.blocks.reserve(cells_.size());
  for (size_t i = 0; i < cells_.size(); ++i)
    mesh.blocks.push_back({problem_.mesh.blocks[i].type, cells_[i]});
  return mesh;
}

bool BoundaryLayers::AreOnlyError(absl::Span<const double> values) const {
  constexpr double kNegligible = 1e-3, kLeastLayer = 0.05;
  double jump = 0, least = HUGE_VAL, most = -HUGE_VAL;
  for (const int32_t node : nodes_)
    jump = std::max(jump, std::abs(values[unknowns_[node]] - values[node]));
  ForEachCell(problem_.mesh, [&](CellRef cell) {
    for (const int32_t node : cell.NodesIn(problem_.mesh)) {
      least = std::min(least, values[node]);
      most = std::max(most, values[node]);
    }
  });
  return jump > kNegligible * (most - least) && jump < kLeastLayer * (most - least);
}

// The terms have one pattern, which is part of that of `whole`.
Equations BoundaryLayers::Extend(const Equations& whole,
                                 const std::array<Equations, kTerms>& terms) const {
  const AssembledSystem &old = whole.system, &n = terms[kTransport].system;
  Equations extended{{.starts = {0}, .rhs = old.rhs}, whole.sums};
  AssembledSystem& system = extended.system;
  const auto add = [&](int32_t column, double value) {
    system.columns.push_back(column);
    system.values.push_back(value);
  };
  for (int32_t row = 0; row < std::ssize(old.rhs); ++row) {
    const int64_t shift = system.starts.back() - old.starts[row];
    for (int64_t at = old.starts[row]; at < old.starts[row + 1]; ++at)
      add(old.columns[at], old.values[at]);
    for (int64_t at = n.starts[row]; at < n.starts[row + 1]; ++at) {
      const int32_t column = n.columns[at];
      if (unknowns_[column] < 0) continue;
      const double moved = n.values[at] + terms[kStreamwise].system.values[at];
      system.values[shift + PlaceOf(old, row, column)] -= moved;
      add(unknowns_[column], moved);
    }
    system.starts.push_back(std::ssize(system.values));
  }
  for (const int32_t node : nodes_) {
    const auto hold = [&](int64_t at) {
      return terms[kDiffusion].system.values[at] + (n.columns[at] == node ? inflows_[node] : 0);
    };
    for (int64_t at = n.starts[node]; at < n.starts[node + 1]; ++at)
      add(n.columns[at], unknowns_[n.columns[at]] < 0 ? n.values[at] : -hold(at));
    for (int64_t at = n.starts[node]; at < n.starts[node + 1]; ++at) {
      if (unknowns_[n.columns[at]] >= 0) add(unknowns_[n.columns[at]], n.values[at] + hold(at));
    }
    system.starts.push_back(std::ssize(system.values));
    system.rhs.push_back(n.rhs[node]);
    extended.sums.push_back(terms[kTransport].sums[node]);
  }
  return extended;
}

}  // namespace hetd::internal
