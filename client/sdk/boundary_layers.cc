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
  const auto [speed, length, flux, diffusion] = Streamline::Of(mesh, nodes, c);
  if (diffusion <= 0) return;
  const double fraction = std::min(speed * length / (2 * diffusion), 1.0);
  for (int k = 0; k < 9; ++k)
    part[DiffusionAt(k / 3, k % 3)] = fraction * flux[k / 3] * flux[k % 3] / diffusion;
}

absl::Span<const int32_t> CornersOf(const Face& face) {
  return {face.data(), face[3] < 0 ? 3U : 4U};
}

// Points outward, for a face of a cell that is not mirrored.
Point AreaOf(const Mesh& mesh, const Face& face) {
  const auto at = [&](int i) { return PointOf(mesh, face[i % CornersOf(face).size()]); };
  const auto [x, y, z] = Cross(Minus(at(2), at(0)), Minus(at(3), at(1)));
  return {x / 2, y / 2, z / 2};
}

}  // namespace

BoundaryLayers::BoundaryLayers(const FemProblem& problem)
    : problem_(problem),
      unknowns_(problem.fixed.size(), -1),
      inflows_(problem.fixed.size()),
      cells_(problem.mesh.blocks.size()) {
  const std::vector<Member> domain = FindDomain();
  FindNodes(domain);
  CollectCells(domain);
}

// Calls visit(face, its sorted nodes).
void BoundaryLayers::ForEachFixedFace(CellRef cell, const auto& visit) const {
  const absl::Span<const int32_t> nodes = cell.NodesIn(problem_.mesh);
  for (Face face : FacesOf(nodes.size())) {
    for (int32_t& node : face) node = node < 0 ? node : nodes[node];
    if (!std::ranges::all_of(CornersOf(face), [&](int32_t node) { return IsFixed(node); }))
      continue;
    Face sorted = face;
    std::ranges::sort(sorted);
    visit(face, sorted);
  }
}

// A cell whose nodes are all fixed is part of a body that is held, and no part of the domain. But
// meshes also have such cells where two walls meet, and the flow passes through those.
std::vector<BoundaryLayers::Member> BoundaryLayers::FindDomain() {
  const Mesh& mesh = problem_.mesh;
  std::vector<Member> members;
  absl::flat_hash_map<Face, int> sides;
  ForEachCellWith(mesh, problem_.coefficients, [&](CellRef cell, const double* c) {
    const absl::Span<const int32_t> nodes = cell.NodesIn(mesh);
    has_coarse_cells_ = has_coarse_cells_ || IsCoarse(mesh, nodes, c);
    const auto fixed = std::ranges::count_if(nodes, [&](int32_t node) { return IsFixed(node); });
    if (fixed == 0) return;
    members.push_back({cell, c, fixed < std::ssize(nodes)});
    ForEachFixedFace(cell, [&](const Face&, const Face& sorted) { ++sides[sorted]; });
  });
  std::vector<bool> is_on_wall(problem_.fixed.size());
  for (const Member& member : members) {
    ForEachFixedFace(member.cell, [&](const Face& face, const Face& sorted) {
      if (!member.has_free_node || sides[sorted] > 1) return;
      for (const int32_t node : CornersOf(face)) is_on_wall[node] = true;
    });
  }
  std::erase_if(members, [&](const Member& member) {
    const absl::Span<const int32_t> nodes = member.cell.NodesIn(mesh);
    const auto on_wall =
        std::ranges::count_if(nodes, [&](int32_t node) { return is_on_wall[node]; });
    return !member.has_free_node && 2 * on_wall < std::ssize(nodes);
  });
  return members;
}

// A layer needs a fixed face with the domain on one side only. A flow that passes through a fixed
// sheet must take on its value, so the nodes of that have none.
void BoundaryLayers::FindNodes(absl::Span<const Member> domain) {
  struct Sides {
    int all = 0;
    int with_free_node = 0;
  };
  struct Node {
    bool is_in_domain = false, is_coarse = false, is_on_boundary = false, is_on_sheet = false;
    double sweep = 0;  // The speed times its share of the boundary's area.
  };
  const Mesh& mesh = problem_.mesh;
  absl::flat_hash_map<Face, Sides> sides;
  for (const Member& member : domain) {
    ForEachFixedFace(member.cell, [&](const Face&, const Face& sorted) {
      ++sides[sorted].all;
      sides[sorted].with_free_node += member.has_free_node ? 1 : 0;
    });
  }
  std::vector<Node> found(problem_.fixed.size());
  for (const Member& member : domain) {
    const absl::Span<const int32_t> nodes = member.cell.NodesIn(mesh);
    const bool is_coarse = IsCoarse(mesh, nodes, member.c);
    for (const int32_t node : nodes) {
      found[node].is_in_domain = true;
      found[node].is_coarse |= is_coarse;
    }
    ForEachFixedFace(member.cell, [&](const Face& face, const Face& sorted) {
      const Point v = VelocityOf(member.c), area = AreaOf(mesh, face);
      const auto corners = static_cast<double>(CornersOf(face).size());
      for (const int32_t node : CornersOf(face)) {
        found[node].is_on_sheet |= sides[sorted].with_free_node > 1;
        if (sides[sorted].all > 1) continue;
        found[node].is_on_boundary = true;
        found[node].sweep += space::Length(v) * space::Length(area) / corners;
        inflows_[node] += Dot(v, area) / corners * (IsMirrored(mesh, nodes) ? 1 : -1);
      }
    });
  }
  for (int32_t node = 0; node < std::ssize(found); ++node) {
    const auto& [is_in_domain, is_coarse, is_on_boundary, is_on_sheet, sweep] = found[node];
    if (!is_in_domain || !IsFixed(node)) continue;
    const bool has_layer = is_coarse && is_on_boundary && !is_on_sheet;
    are_all_at_outlets_ &= has_layer && inflows_[node] < -0.1 * sweep;
    if (!has_layer) continue;
    unknowns_[node] = static_cast<int32_t>(unknowns_.size() + nodes_.size());
    nodes_.push_back(node);
  }
}

void BoundaryLayers::CollectCells(absl::Span<const Member> domain) {
  const Mesh& mesh = problem_.mesh;
  for (const auto& [cell, c, has_free_node] : domain) {
    const absl::Span<const int32_t> nodes = cell.NodesIn(mesh);
    if (std::ranges::none_of(nodes, [&](int32_t node) { return unknowns_[node] >= 0; })) continue;
    cells_[cell.block].insert(cells_[cell.block].end(), nodes.begin(), nodes.end());
    std::array<double*, kTerms> own;
    for (int term = 0; term < kTerms; ++term)
      own[term] = &*coefficients_[term].insert(coefficients_[term].end(), kCoefficients, 0);
    for (int a = 0; a < 3; ++a)
      std::copy_n(&c[DiffusionAt(a, 0)], 3, &own[kDiffusion][DiffusionAt(a, 0)]);
    if (!IsCoarse(mesh, nodes, c)) continue;
    own[kTransport][kReaction] = c[kReaction];
    std::ranges::copy(VelocityOf(c), &own[kTransport][1]);
    own[kTransport][kSource] = c[kSource];
    AddUpwinding(mesh, nodes, c, own[kTransport]);
    SetStreamwise(mesh, nodes, c, own[kStreamwise]);
  }
}

bool BoundaryLayers::AnyRepels(const AssembledSystem& whole) const {
  for (int32_t row = 0; row < std::ssize(unknowns_); ++row) {
    double tie = 0;
    for (int64_t at = whole.starts[row]; at < whole.starts[row + 1]; ++at)
      tie += unknowns_[whole.columns[at]] >= 0 ? whole.values[at] : 0;
    if (tie > 0 && !IsFixed(row)) return true;
  }
  return false;
}

Mesh BoundaryLayers::mesh() const {
  Mesh mesh{.points = problem_.mesh.points, .has_separate_bodies = true};
  mesh.blocks.reserve(cells_.size());
  for (size_t i = 0; i < cells_.size(); ++i)
    mesh.blocks.push_back({problem_.mesh.blocks[i].type, cells_[i]});
  return mesh;
}

bool BoundaryLayers::AreOnlyError(absl::Span<const double> values) const {
  constexpr double kNegligible = 1e-3, kMinLayer = 0.05;
  double jump = 0, least = HUGE_VAL, most = -HUGE_VAL;
  for (const int32_t node : nodes_)
    jump = std::max(jump, std::abs(values[unknowns_[node]] - values[node]));
  ForEachCell(problem_.mesh, [&](CellRef cell) {
    for (const int32_t node : cell.NodesIn(problem_.mesh)) {
      least = std::min(least, values[node]);
      most = std::max(most, values[node]);
    }
  });
  return jump > kNegligible * (most - least) && jump < kMinLayer * (most - least);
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
      return terms[kDiffusion].system.values[at] +
             (n.columns[at] == node ? std::max(inflows_[node], 0.0) : 0);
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
