#include "kernels/fem/boundary_layers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

// Whether its Péclet number is above 1 or its Damköhler number above 6, by its diameter. Without
// either convection or diffusion there is no layer.
bool IsCoarse(const Cell& cell, const double* c) {
  const double speed = space::Length(VelocityOf(c));
  const auto [least, most] =
      std::minmax({c[DiffusionAt(0, 0)], c[DiffusionAt(1, 1)], c[DiffusionAt(2, 2)]});
  if (speed == 0 && (most <= 0 || c[kReaction] <= 0)) return false;
  double square = 0;
  for (int i = 1; i < cell.element->corners; ++i) {
    for (int j = 0; j < i; ++j) {
      const Point edge = Minus(cell.point(i), cell.point(j));
      square = std::max(square, Dot(edge, edge));
    }
  }
  square /= cell.element->order * cell.element->order;
  return speed * std::sqrt(square) > 2 * least || c[kReaction] * square > 6 * least;
}

// At most |v| h / 2, which cancels the pull of convection on the node downstream.
void SetStreamwise(const Cell& cell, const double* c, double* part) {
  const auto [speed, length, flux, diffusion] = Streamline::Of(cell, c);
  if (diffusion <= 0) return;
  const double fraction = std::min(speed * length / (2 * diffusion), 1.0);
  for (int k = 0; k < 9; ++k)
    part[DiffusionAt(k / 3, k % 3)] = fraction * flux[k / 3] * flux[k % 3] / diffusion;
}

// Points outward, for a face of a cell that is not mirrored.
Point AreaOf(const Cell& face) {
  Point area = {};
  for (const auto& [weight, shapes] : face.element->samples) {
    const Point normal = face.MapAt(shapes).Normal();
    for (int m = 0; m < 3; ++m) area[m] += weight * normal[m];
  }
  return area;
}

}  // namespace

BoundaryLayers::BoundaryLayers(const Problem& problem)
    : problem_(&problem), unknowns_(problem.fixed.size(), -1), inflows_(problem.fixed.size()) {}

// Calls visit(face, its sorted corners).
void BoundaryLayers::ForEachFixedFace(int32_t cell, const auto& visit) const {
  const Cell whole = problem_->mesh.cell(cell);
  const auto is_fixed = [&](int32_t node) { return problem_->IsFixed(node); };
  for (const auto& [element, positions] : whole.element->sides) {
    std::array<int32_t, kMaxFaceNodes> nodes;
    std::ranges::transform(positions, nodes.begin(), [&](int at) { return whole.nodes[at]; });
    const Cell face = {whole.points, {nodes.data(), positions.size()}, element};
    if (!std::ranges::all_of(face.nodes, is_fixed)) continue;
    Face sorted = {-1, -1, -1, -1};
    std::ranges::copy(face.Straightened().nodes, sorted.begin());
    std::ranges::sort(sorted);
    visit(face, sorted);
  }
}

absl::StatusOr<BoundaryLayers> BoundaryLayers::Find(Team& team, const Problem& problem) {
  const Mesh& mesh = problem.mesh;
  BoundaryLayers layers(problem);
  const auto is_coarse = [&](int64_t i) { return IsCoarse(mesh.cell(i), problem.SetOf(i)); };
  HETD_ASSIGN_OR_RETURN(const int64_t coarse,
                        FindFirst(team, mesh.cell_count(), kChunkCells, is_coarse));
  layers.has_coarse_cells_ = coarse < mesh.cell_count();
  HETD_ASSIGN_OR_RETURN(const LargeVector<Member> domain, layers.FindDomain(team));
  layers.FindNodes(domain);
  if (layers.empty()) return layers;
  const auto has_layer = [&](int32_t node) { return layers.HasLayer(node); };
  for (const Member& member : domain) {
    if (std::ranges::any_of(mesh.cell(member.cell).nodes, has_layer))
      layers.cells_.push_back(member.cell);
  }
  HETD_ASSIGN_OR_RETURN(layers.mesh_, mesh.Subset(team, layers.cells_));
  return layers;
}

// A cell whose nodes are all fixed is part of a body that is held, and no part of the domain. But
// meshes also have such cells where two walls meet, and the flow passes through those.
absl::StatusOr<LargeVector<BoundaryLayers::Member>> BoundaryLayers::FindDomain(Team& team) const {
  const Mesh& mesh = problem_->mesh;
  const auto add_member = [&](int64_t number, std::vector<Member>& list) {
    const Cell cell = mesh.cell(number);
    const auto fixed =
        std::ranges::count_if(cell.nodes, [&](int32_t node) { return problem_->IsFixed(node); });
    if (fixed == 0) return;
    list.push_back({static_cast<int32_t>(number), fixed < std::ssize(cell.nodes),
                    IsCoarse(cell, problem_->SetOf(number))});
  };
  HETD_ASSIGN_OR_RETURN(LargeVector<Member> members,
                        Collect<Member>(team, mesh.cell_count(), kChunkCells, add_member));
  absl::flat_hash_map<Face, int> sides;
  for (const Member& member : members)
    ForEachFixedFace(member.cell, [&](const Cell&, const Face& sorted) { ++sides[sorted]; });
  std::vector<bool> is_on_wall(mesh.node_count());
  for (const Member& member : members) {
    ForEachFixedFace(member.cell, [&](const Cell& face, const Face& sorted) {
      if (!member.has_free_node || sides[sorted] > 1) return;
      for (const int32_t node : face.nodes) is_on_wall[node] = true;
    });
  }
  std::erase_if(members, [&](const Member& member) {
    const absl::Span<const int32_t> nodes = mesh.cell(member.cell).nodes;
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
  const Mesh& mesh = problem_->mesh;
  absl::flat_hash_map<Face, Sides> sides;
  for (const Member& member : domain) {
    ForEachFixedFace(member.cell, [&](const Cell&, const Face& sorted) {
      ++sides[sorted].all;
      sides[sorted].with_free_node += member.has_free_node ? 1 : 0;
    });
  }
  std::vector<Node> found(mesh.node_count());
  for (const Member& member : domain) {
    const Cell cell = mesh.cell(member.cell);
    for (const int32_t node : cell.nodes) {
      found[node].is_in_domain = true;
      found[node].is_coarse |= member.is_coarse;
    }
    ForEachFixedFace(member.cell, [&](const Cell& face, const Face& sorted) {
      const Point v = VelocityOf(problem_->SetOf(member.cell)), area = AreaOf(face);
      const auto shares = static_cast<double>(face.nodes.size());
      const double inflow = Dot(v, area) / shares * (cell.IsMirrored() ? 1 : -1);
      const Sides own = sides[sorted];
      for (const int32_t node : face.nodes) {
        found[node].is_on_sheet |= own.with_free_node > 1;
        if (own.all > 1) continue;
        found[node].is_on_boundary = true;
        found[node].sweep += space::Length(v) * space::Length(area) / shares;
        inflows_[node] += inflow;
      }
    });
  }
  for (int32_t node = 0; node < std::ssize(found); ++node) {
    const auto& [is_in_domain, is_coarse, is_on_boundary, is_on_sheet, sweep] = found[node];
    if (!is_in_domain || !problem_->IsFixed(node)) continue;
    const bool has_layer = is_coarse && is_on_boundary && !is_on_sheet;
    are_all_at_outlets_ &= has_layer && inflows_[node] < -0.1 * sweep;
    if (!has_layer) continue;
    unknowns_[node] = static_cast<int32_t>(unknowns_.size() + nodes_.size());
    nodes_.push_back(node);
  }
}

void BoundaryLayers::CoefficientsOf(int term, int64_t cell, double* own) const {
  const Cell shape = mesh_->cell(cell);
  const double* const c = problem_->SetOf(cells_[cell]);
  std::fill_n(own, kCoefficients, 0.0);
  if (term == kDiffusion) {
    for (int a = 0; a < 3; ++a) std::copy_n(&c[DiffusionAt(a, 0)], 3, &own[DiffusionAt(a, 0)]);
    return;
  }
  if (!IsCoarse(shape, c)) return;
  if (term == kStreamwise) {
    SetStreamwise(shape, c, own);
    return;
  }
  own[kReaction] = c[kReaction];
  std::ranges::copy(VelocityOf(c), &own[1]);
  own[kSource] = c[kSource];
  AddUpwinding(shape, c, own);
}

absl::StatusOr<bool> BoundaryLayers::AnyRepels(Team& team, const Equations& whole) const {
  const Pattern pattern = whole.pattern();
  const auto is_repelled = [&](int64_t row) {
    double tie = 0;
    for (int64_t at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at)
      tie += HasLayer(pattern.columns[at]) ? whole.values[at] : 0;
    return tie > 0 && !problem_->IsFixed(row);
  };
  HETD_ASSIGN_OR_RETURN(const int64_t row, FindFirst(team, whole.rows(), kChunkCells, is_repelled));
  return row < whole.rows();
}

bool BoundaryLayers::AreOnlyError(absl::Span<const double> values) const {
  constexpr double kNegligible = 1e-3, kMinLayer = 0.05;
  double jump = 0, least = HUGE_VAL, most = -HUGE_VAL;
  for (const int32_t node : nodes_)
    jump = std::max(jump, std::abs(values[unknowns_[node]] - values[node]));
  for (int64_t node = 0; node < problem_->mesh.node_count(); ++node) {
    if (problem_->mesh.CellsAround(node).empty()) continue;
    least = std::min(least, values[node]);
    most = std::max(most, values[node]);
  }
  return jump > kNegligible * (most - least) && jump < kMinLayer * (most - least);
}

// Transport and streamwise diffusion move from each g to its w. The terms' pattern is part of that
// of `whole`.
void BoundaryLayers::WriteNodeRow(int64_t row, const Equations& whole,
                                  const std::array<Equations, kTerms>& terms,
                                  RowWriter& writer) const {
  const Pattern old = whole.pattern(), near = mesh_->pattern();
  const int64_t shift = std::ssize(writer.values) - old.starts[row];
  for (int64_t at = old.starts[row]; at < old.starts[row + 1]; ++at)
    writer.Add(old.columns[at], whole.values[at]);
  for (int64_t at = near.starts[row]; at < near.starts[row + 1]; ++at) {
    const int32_t column = near.columns[at];
    if (!HasLayer(column)) continue;
    const double moved = terms[kTransport].values[at] + terms[kStreamwise].values[at];
    writer.values[shift + old.PositionOf(row, column)] -= moved;
    writer.Add(unknowns_[column], moved);
  }
}

// N (u, w) + (D + inflow) (w − g)
void BoundaryLayers::WriteLayerRow(int32_t node, const std::array<Equations, kTerms>& terms,
                                   RowWriter& writer) const {
  const Pattern near = mesh_->pattern();
  const LargeVector<double>& n = terms[kTransport].values;
  const auto hold = [&](int64_t at) {
    return terms[kDiffusion].values[at] +
           (near.columns[at] == node ? std::max(inflows_[node], 0.0) : 0);
  };
  for (int64_t at = near.starts[node]; at < near.starts[node + 1]; ++at)
    writer.Add(near.columns[at], HasLayer(near.columns[at]) ? -hold(at) : n[at]);
  for (int64_t at = near.starts[node]; at < near.starts[node + 1]; ++at) {
    if (HasLayer(near.columns[at])) writer.Add(unknowns_[near.columns[at]], n[at] + hold(at));
  }
}

absl::StatusOr<Equations> BoundaryLayers::Extend(Team& team, const Equations& whole,
                                                 const std::array<Equations, kTerms>& terms) const {
  Equations extended{.rhs = whole.rhs, .sums = whole.sums};
  for (const int32_t node : nodes_) {
    extended.rhs.push_back(terms[kTransport].rhs[node] + problem_->loads[node]);
    extended.sums.push_back(terms[kTransport].sums[node]);
  }
  const auto write = [&](int64_t first, int64_t end, RowWriter& writer) {
    for (int64_t row = first; row < end; ++row) {
      if (row < whole.rows()) {
        WriteNodeRow(row, whole, terms, writer);
      } else {
        WriteLayerRow(nodes_[row - whole.rows()], terms, writer);
      }
      writer.EndRow();
    }
  };
  HETD_RETURN_IF_ERROR(BuildRows(team, std::ssize(extended.rhs), write, extended));
  return extended;
}

}  // namespace hetd::fem
