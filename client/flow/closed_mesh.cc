#include "client/flow/closed_mesh.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/disjoint_sets.h"
#include "client/flow/cells.h"

namespace hetd::flow {
namespace {

using Edge = std::pair<int, int>;

// In cells. Products of two coordinates then fit 128 bits, and a double holds one exactly.
constexpr double kFarthest = 0x1p32;

// The edges that lack a partner running the other way, grouped by the hole that they border.
std::map<int, std::vector<Edge>> FindRims(ClosedMesh& mesh) {
  absl::flat_hash_map<Edge, int> surplus;
  for (const std::array<int, 3>& triangle : mesh.triangles) {
    for (int i = 0; i < 3; ++i) {
      const int from = triangle[i], to = triangle[(i + 1) % 3];
      if (from != to) surplus[std::minmax(from, to)] += from < to ? 1 : -1;
    }
  }
  std::vector<Edge> edges;
  for (const auto& [edge, count] : surplus) {
    if (std::abs(count) > 1) mesh.is_oriented = false;
    if (count % 2 != 0) edges.push_back(count > 0 ? edge : Edge(edge.second, edge.first));
  }
  std::ranges::sort(edges);  // The table's order differs from run to run.
  DisjointSets joined(mesh.points.size());
  for (const auto& [from, to] : edges) joined.Join(from, to);
  std::map<int, std::vector<Edge>> rims;
  for (const Edge& edge : edges) rims[joined.Find(edge.first)].push_back(edge);
  return rims;
}

Vector3 HubOf(const std::vector<Edge>& rim, const ClosedMesh& mesh) {
  Vector3 sum = {};
  for (const auto& [from, to] : rim)
    sum = Moved(Moved(sum, mesh.points[from], 0.5), mesh.points[to], 0.5);
  return Scaled(sum, 1.0 / static_cast<double>(rim.size()));
}

// For each body, whether it has a single rim that is not flat, and that a cap of most of the body's
// own area would take to close. No solid with a missing face looks like that.
std::vector<bool> FindSheets(const std::map<int, std::vector<Edge>>& rims, const ClosedMesh& mesh) {
  std::vector<double> areas(mesh.body_count);
  for (int i = 0; i < mesh.first_cap; ++i) areas[mesh.BodyOf(i)] += Length(mesh.AreaOf(i));
  std::vector<bool> is_sheet(mesh.body_count), has_rim(mesh.body_count);
  for (const auto& [root, rim] : rims) {
    const Vector3 hub = HubOf(rim, mesh);
    Vector3 shadow = {};
    double area = 0;
    for (const auto& [from, to] : rim) {
      const Vector3 twice =
          Cross(Moved(hub, mesh.points[from], -1.0), Moved(hub, mesh.points[to], -1.0));
      shadow = Moved(shadow, twice, 0.5);
      area += Length(twice) / 2;
    }
    const int body = mesh.bodies[root];
    is_sheet[body] = !has_rim[body] && Length(shadow) < 0.999 * area && area > 0.6 * areas[body];
    has_rim[body] = true;
  }
  return is_sheet;
}

void Cap(const std::vector<Edge>& rim, ClosedMesh& mesh) {
  const Vector3 hub = HubOf(rim, mesh);
  double radius = 0;
  for (const auto& [from, to] : rim) {
    mesh.triangles.push_back({to, from, static_cast<int>(mesh.points.size())});
    radius = std::max(radius, Length(Moved(hub, mesh.points[from], -1.0)));
  }
  mesh.bodies.push_back(mesh.bodies[rim[0].first]);
  mesh.points.push_back({std::llround(hub[0]), std::llround(hub[1]), std::llround(hub[2])});
  mesh.holes.push_back({Moved(CentreOf({}), hub, 1.0 / ClosedMesh::kUnit),
                        radius / ClosedMesh::kUnit,
                        static_cast<int>(mesh.triangles.size() - rim.size()),
                        static_cast<int>(mesh.triangles.size())});
}

void NumberBodies(ClosedMesh& mesh) {
  DisjointSets joined(mesh.points.size());
  for (const auto& [a, b, c] : mesh.triangles) {
    joined.Join(b, a);
    joined.Join(c, a);
  }
  mesh.bodies.assign(mesh.points.size(), -1);
  for (int point = 0; point < std::ssize(mesh.points); ++point) {
    int& body = mesh.bodies[joined.Find(point)];
    if (body < 0) body = mesh.body_count++;
    mesh.bodies[point] = body;
  }
}

}  // namespace

Bounds BoundsOf(absl::Span<const formats::Triangle> triangles) {
  Bounds bounds;
  for (const formats::Triangle& triangle : triangles) {
    for (const Vector3& vertex : triangle) bounds.Add(vertex);
  }
  return bounds;
}

Grid Grid::Centred(const Bounds& bounds, double spacing, const Cell& extent) {
  const Vector3 middle = {bounds.middle(0), bounds.middle(1), bounds.middle(2)};
  return {Moved(middle, extent, -spacing / 2), spacing, extent};
}

absl::StatusOr<ClosedMesh> ClosedMesh::Create(absl::Span<const formats::Triangle> triangles,
                                              const Grid& grid, bool keeps_sheets) {
  ClosedMesh mesh;
  absl::flat_hash_map<Point, int> numbers;
  for (const formats::Triangle& triangle : triangles) {
    std::array<int, 3>& corners = mesh.triangles.emplace_back();
    for (int i = 0; i < 3; ++i) {
      Point point;
      for (int axis = 0; axis < 3; ++axis) {
        const double at = (triangle[i][axis] - grid.corner[axis]) / grid.spacing - 0.5;
        if (!(std::abs(at) < kFarthest)) {
          return absl::InvalidArgumentError("a vertex lies more than 2^32 cells from the lattice");
        }
        point[axis] = std::llround(at * kUnit);
      }
      const auto [entry, is_new] = numbers.try_emplace(point, mesh.points.size());
      if (is_new) mesh.points.push_back(point);
      corners[i] = entry->second;
    }
  }
  mesh.first_cap = static_cast<int>(mesh.triangles.size());
  NumberBodies(mesh);
  const std::map<int, std::vector<Edge>> rims = FindRims(mesh);
  std::vector<bool> is_sheet(mesh.body_count);
  if (keeps_sheets && mesh.is_oriented) is_sheet = FindSheets(rims, mesh);
  for (const auto& [root, rim] : rims) {
    if (!is_sheet[mesh.bodies[root]]) Cap(rim, mesh);
  }
  for (int i = 0; i < mesh.first_cap; ++i) {
    const auto [a, b, c] = mesh.triangles[i];
    if (is_sheet[mesh.BodyOf(i)]) mesh.triangles.push_back({a, c, b});
  }
  return mesh;
}

Vector3 ClosedMesh::AreaOf(int triangle) const {
  const std::array<int, 3>& corners = triangles[triangle];
  const auto edge = [&](int i) {
    return Moved(Moved(Vector3(), points[corners[i]], 1.0), points[corners[0]], -1.0);
  };
  return Scaled(Cross(edge(1), edge(2)), 0.5);
}

Vector3 ClosedMesh::NormalOf(int triangle) const {
  const Vector3 area = AreaOf(triangle);
  return Scaled(area, 1 / Length(area));
}

}  // namespace hetd::flow
