#include "kernels/fem/contact.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "kernels/fem/point_tree.h"

namespace hetd::fem {
namespace {

using Entry = PointTree::Entry;

// A narrower gap counts as none. It is relative to the shortest edge nearby.
constexpr double kGap = 1e-3;

// A point just outside a face of the boundary. Each face has one at its centre, which is number 0,
// and one near each corner.
struct Probe {
  static constexpr int kMaxPerFace = 5;

  Probe(const Mesh& mesh, const Side& side, int number) {
    constexpr double kInset = 0.01;
    const int count = static_cast<int>(CornersOf(side.face).size());
    const auto at = [&](int i) { return mesh.point(side.face[i < count ? i : i - count]); };
    double shortest = HUGE_VAL;
    for (int i = 0; i < count; ++i) {
      const Point edge = Minus(at(i + 1), at(i));
      shortest = std::min(shortest, Dot(edge, edge));
    }
    Point normal;
    if (count == 2) {
      const Point edge = Minus(at(1), at(0));
      const double part = number == 0 ? 0.5 : number == 1 ? kInset : 1 - kInset;
      for (int m = 0; m < 3; ++m) on_face[m] = at(0)[m] + part * edge[m];
      normal = {edge[1], -edge[0], 0};
    } else if (number == 0) {
      for (int k = 0; k < 3 * count; ++k) on_face[k % 3] += at(k / 3)[k % 3] / count;
      normal = Cross(Minus(at(2), at(0)), Minus(at(3), at(1)));
    } else {
      on_face = at(number - 1);
      const Point next = Minus(at(number), on_face), last = Minus(at(number + count - 2), on_face);
      for (int m = 0; m < 3; ++m) on_face[m] += kInset * (next[m] + last[m]);
      normal = Cross(next, last);
    }
    const double square = Dot(normal, normal);
    const double step =
        square > 0 ? (side.is_reversed ? -kGap : kGap) * std::sqrt(shortest / square) : 0;
    for (int m = 0; m < 3; ++m) outside[m] = on_face[m] + step * normal[m];
  }

  Point on_face = {};
  Point outside;
};

std::string Describe(const Mesh& mesh, int64_t cell, int64_t other, const Point& place) {
  return absl::StrFormat(
      "%s and %s touch or overlap near (%.4g, %.4g, %.4g) without sharing their nodes there, so "
      "nothing flows between them",
      mesh.NameOf(cell), mesh.NameOf(other), place[0], place[1], place[2]);
}

// Looks for a cell that holds a probe. Curved cells count as straight, as their faces do.
absl::StatusOr<std::string> FindOverlap(Team& team, const Mesh& mesh,
                                        absl::Span<const Side> boundary) {
  space::Bounds whole;
  for (int64_t node = 0; node < mesh.node_count(); ++node) whole.Add(mesh.point(node));
  const auto add_probes = [&](int64_t i, std::vector<Entry>& entries) {
    for (int number = 0; number <= std::ssize(CornersOf(boundary[i].face)); ++number) {
      const Point place = Probe(mesh, boundary[i], number).outside;
      if (whole.Meets({place, place})) entries.push_back({place, i * Probe::kMaxPerFace + number});
    }
  };
  HETD_ASSIGN_OR_RETURN(const auto probes,
                        Collect<Entry>(team, std::ssize(boundary), kChunkRows, add_probes));
  if (probes.empty()) return std::string();
  HETD_ASSIGN_OR_RETURN(const PointTree tree, PointTree::Create(team, probes));
  // A quadrangle may meet two triangles on its own nodes, which hold its centre's probe. At the
  // second order, they would each have a node of their own there.
  const int max_shared_at_centre = mesh.dimension() == 2 ? 1 : mesh.element().order == 1 ? 2 : 3;
  const auto probe_in = [&](int64_t number) {
    const Cell cell = mesh.cell(number).Straightened();
    space::Bounds box;
    for (size_t i = 0; i < cell.nodes.size(); ++i) box.Add(cell.point(i));
    const auto is_shared = [&](int32_t node) { return std::ranges::count(cell.nodes, node) > 0; };
    return tree.Find(box, [&](const Entry& probe) {
      if (cell.is_tetrahedron() && !cell.Contains(probe.point)) return false;  // That is quick.
      // The other side of a sharp notch shares a node, and may hold a corner's probe.
      const int max_shared = probe.id % Probe::kMaxPerFace == 0 ? max_shared_at_centre : 0;
      const Side& side = boundary[probe.id / Probe::kMaxPerFace];
      return side.cell != number && std::ranges::count_if(side.face, is_shared) <= max_shared &&
             cell.Contains(probe.point);
    });
  };
  HETD_ASSIGN_OR_RETURN(const int64_t cell,
                        FindFirst(team, mesh.cell_count(), kChunkCells,
                                  [&](int64_t number) { return probe_in(number).has_value(); }));
  if (cell == mesh.cell_count()) return std::string();
  const int64_t id = *probe_in(cell);
  const Side& side = boundary[id / Probe::kMaxPerFace];
  return Describe(mesh, cell, side.cell, Probe(mesh, side, id % Probe::kMaxPerFace).on_face);
}

// Looks for two nodes of the boundary in one place. Curved faces that are meshed differently may
// meet nowhere else.
absl::StatusOr<std::string> FindDoubleNode(Team& team, const Mesh& mesh,
                                           absl::Span<const Side> boundary) {
  std::vector<std::pair<int32_t, int32_t>> corners;  // Each node, with a cell that has it.
  LargeVector<Entry> entries;
  std::vector<bool> is_listed(mesh.node_count());
  for (const Side& side : boundary) {
    for (const int32_t node : CornersOf(side.face)) {
      if (is_listed[node]) continue;
      is_listed[node] = true;
      entries.push_back({mesh.point(node), std::ssize(corners)});
      corners.emplace_back(node, side.cell);
    }
  }
  HETD_ASSIGN_OR_RETURN(const PointTree tree, PointTree::Create(team, entries));
  const auto twin_of = [&](int64_t i) -> std::optional<int64_t> {
    const int32_t node = corners[i].first;
    const auto [x, y, z] = mesh.point(node);
    double square = HUGE_VAL;  // Of the distance to its nearest neighbour.
    for (const int32_t other : mesh.pattern().row(node)) {
      const Point edge = Minus(mesh.point(other), mesh.point(node));
      if (other != node) square = std::min(square, Dot(edge, edge));
    }
    const double gap = kGap * std::sqrt(square);
    if (gap == 0) return std::nullopt;  // Its cell ties it to the other node.
    return tree.Find({{x - gap, y - gap, z - gap}, {x + gap, y + gap, z + gap}},
                     [&](const Entry& other) { return other.id != i; });
  };
  HETD_ASSIGN_OR_RETURN(const int64_t first,
                        FindFirst(team, std::ssize(corners), kChunkRows,
                                  [&](int64_t i) { return twin_of(i).has_value(); }));
  if (first == std::ssize(corners)) return std::string();
  const auto [twin, twin_cell] = corners[*twin_of(first)];
  return Describe(mesh, corners[first].second, twin_cell, mesh.point(twin));
}

}  // namespace

absl::StatusOr<std::string> FindUngluedContact(Team& team, const Mesh& mesh,
                                               absl::Span<const Side> boundary) {
  HETD_ASSIGN_OR_RETURN(std::string place, FindOverlap(team, mesh, boundary));
  if (!place.empty()) return place;
  return FindDoubleNode(team, mesh, boundary);
}

}  // namespace hetd::fem
