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

void Cap(const std::vector<Edge>& rim, ClosedMesh& mesh) {
  Vector3 sum = {};
  for (const auto& [from, to] : rim) {
    sum = Moved(Moved(sum, mesh.points[from], 0.5), mesh.points[to], 0.5);
    mesh.triangles.push_back({to, from, static_cast<int>(mesh.points.size())});
  }
  const Vector3 hub = Scaled(sum, 1.0 / static_cast<double>(rim.size()));
  double radius = 0;
  for (const Edge& edge : rim) {
    radius = std::max(radius, Length(Moved(hub, mesh.points[edge.first], -1.0)));
  }
  mesh.points.push_back({std::llround(hub[0]), std::llround(hub[1]), std::llround(hub[2])});
  mesh.holes.push_back(
      {Moved(CentreOf({}), hub, 1.0 / ClosedMesh::kUnit), radius / ClosedMesh::kUnit});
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
                                              const Grid& grid) {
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
  for (const auto& [root, rim] : FindRims(mesh)) Cap(rim, mesh);
  NumberBodies(mesh);
  return mesh;
}

Vector3 ClosedMesh::NormalOf(int triangle) const {
  const std::array<int, 3>& corners = triangles[triangle];
  const auto edge = [&](int i) {
    return Moved(Moved(Vector3(), points[corners[i]], 1.0), points[corners[0]], -1.0);
  };
  const Vector3 normal = Cross(edge(1), edge(2));
  return Scaled(normal, 1 / Length(normal));
}

}  // namespace hetd::flow
