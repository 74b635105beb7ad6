#include "client/sdk/mesh_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/sdk/cell_geometry.h"

namespace hetd::internal {
namespace {

using space::Bounds;

// Calls `visit` on each face, which starts at its least node. A cell may have a node twice.
void ForEachFace(absl::Span<const int32_t> nodes, const auto& visit) {
  for (const Face& corners : FacesOf(nodes.size())) {
    Face face = {-1, -1, -1, -1};
    const int size = corners[3] < 0 ? 3 : 4;
    int count = 0;
    for (int i = 0, last = size - 1; i < size; last = i++) {
      if (nodes[corners[i]] != nodes[corners[last]]) face[count++] = nodes[corners[i]];
    }
    if (count < 3) continue;
    const auto least = std::min_element(face.begin(), face.begin() + count) - face.begin();
    const auto at = [&](int64_t i) { return face[i < count ? i : i - count]; };
    visit(Face{at(least), at(least + 1), at(least + 2), count == 4 ? at(least + 3) : -1});
  }
}

// One cell's side of a face. Both sides have the same `others`.
struct Side {
  std::array<int32_t, 3> others;  // The nodes after the least.
  bool is_reversed;               // Whether they run clockwise from outside.
  CellRef cell;
};

// A narrower gap counts as none. It is relative to the shortest edge nearby.
constexpr double kGap = 1e-3;

// A point just outside a face that only one cell has.
struct Probe {
  Point point;
  Point place;  // On the face.
  Face face;
  CellRef cell;
  int max_shared = 0;  // A cell with more of the face's nodes may hold the point.
};

// One at the face's centre, and one near each corner.
void AddProbes(const Mesh& mesh, int32_t least, const Side& side, std::vector<Probe>& probes) {
  constexpr double kInset = 0.01;
  const Face face = {least, side.others[0], side.others[1], side.others[2]};
  const int count = face[3] < 0 ? 3 : 4;
  const auto at = [&](int i) { return PointOf(mesh, face[i % count]); };
  Point centre = {};
  double shortest = HUGE_VAL;
  for (int i = 0; i < count; ++i) {
    const Point edge = Minus(at(i + 1), at(i));
    shortest = std::min(shortest, Dot(edge, edge));
    for (int m = 0; m < 3; ++m) centre[m] += at(i)[m] / count;
  }
  const auto add = [&](const Point& place, const Point& normal, int max_shared) {
    const double square = Dot(normal, normal);
    const double step =
        square > 0 ? (side.is_reversed ? -kGap : kGap) * std::sqrt(shortest / square) : 0;
    Point point;
    for (int m = 0; m < 3; ++m) point[m] = place[m] + step * normal[m];
    probes.push_back({point, place, face, side.cell, max_shared});
  };
  // A quadrangle may meet two triangles on its own nodes.
  add(centre, Cross(Minus(at(2), at(0)), Minus(at(3), at(1))), 2);
  for (int i = 0; i < count; ++i) {
    Point place = at(i);
    const Point next = Minus(at(i + 1), place), last = Minus(at(i + count - 1), place);
    for (int m = 0; m < 3; ++m) place[m] += kInset * (next[m] + last[m]);
    add(place, Cross(next, last), 0);  // The other side of a sharp notch shares a node.
  }
}

// Pairs the faces, which it sorts by their least nodes. Returns probes for those left over.
absl::StatusOr<std::vector<Probe>> MatchFaces(const Mesh& mesh) {
  std::vector<int64_t> ends(mesh.node_count() + 1);
  ForEachCell(mesh, [&](CellRef cell) {
    ForEachFace(cell.NodesIn(mesh), [&](const Face& face) { ++ends[face[0] + 1]; });
  });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Side> sides(ends.back());
  ForEachCell(mesh, [&](CellRef cell) {
    const bool is_mirrored = IsMirrored(mesh, cell.NodesIn(mesh));
    ForEachFace(cell.NodesIn(mesh), [&](Face face) {
      int32_t& last = face[face[3] < 0 ? 2 : 3];
      const bool turns = face[1] > last;
      if (turns) std::swap(face[1], last);
      sides[ends[face[0]]++] = {{face[1], face[2], face[3]}, turns != is_mirrored, cell};
    });
  });

  std::vector<Probe> probes;
  for (int32_t node = 0; node < mesh.node_count(); ++node) {
    const int64_t first = node == 0 ? 0 : ends[node - 1];
    const absl::Span<Side> own = absl::MakeSpan(sides).subspan(first, ends[node] - first);
    std::ranges::sort(own, {}, [](const Side& side) {
      return std::tuple(side.others[0], side.others[1], side.others[2], side.is_reversed);
    });
    for (size_t i = 0; i < own.size(); ++i) {
      const bool has_next = i + 1 < own.size() && own[i + 1].others == own[i].others;
      if (has_next && own[i + 1].is_reversed == own[i].is_reversed) {
        return absl::InvalidArgumentError(absl::StrFormat(
            "the mesh is tangled: %s and %s lie on the same side of a face that they share",
            own[i].cell.NameIn(mesh), own[i + 1].cell.NameIn(mesh)));
      }
      if (!has_next && (i == 0 || own[i - 1].others != own[i].others)) {
        AddProbes(mesh, node, own[i], probes);
      }
    }
  }
  return probes;
}

// A k-d tree. Node k has the children 2 k and 2 k + 1, with half of its probes each.
class ProbeTree {
 public:
  explicit ProbeTree(std::vector<Probe> probes) : probes_(std::move(probes)) {
    Build(1, absl::MakeSpan(probes_));
  }

  // One of those in or near `box` that passes `test`, or null.
  const Probe* Find(const Bounds& box, const auto& test) const {
    return Find(1, probes_, box, test);
  }

 private:
  static constexpr size_t kLeaf = 4;

  void Build(size_t k, absl::Span<Probe> probes) {
    Bounds box;
    for (const Probe& probe : probes) box.Add(probe.point);
    boxes_.resize(std::max(boxes_.size(), k + 1));
    boxes_[k] = box;
    if (probes.size() <= kLeaf) return;
    const Point size = Minus(box.high, box.low);
    const auto axis = std::ranges::max_element(size) - size.begin();
    const size_t half = probes.size() / 2;
    std::ranges::nth_element(probes, probes.begin() + half, {},
                             [&](const Probe& probe) { return probe.point[axis]; });
    Build(2 * k, probes.first(half));
    Build(2 * k + 1, probes.subspan(half));
  }

  const Probe* Find(size_t k, absl::Span<const Probe> probes, const Bounds& box,
                    const auto& test) const {
    if (!box.Meets(boxes_[k])) return nullptr;
    if (probes.size() <= kLeaf) {
      const Probe* const found = std::ranges::find_if(probes, test);
      return found != probes.end() ? found : nullptr;
    }
    const Probe* const found = Find(2 * k, probes.first(probes.size() / 2), box, test);
    return found != nullptr ? found : Find(2 * k + 1, probes.subspan(probes.size() / 2), box, test);
  }

  std::vector<Probe> probes_;
  std::vector<Bounds> boxes_;
};

std::string Describe(const Mesh& mesh, CellRef cell, const Probe& probe) {
  const auto [x, y, z] = probe.place;
  return absl::StrFormat(
      "%s and %s touch or overlap near (%.4g, %.4g, %.4g) without sharing their nodes there, so "
      "nothing flows between them",
      cell.NameIn(mesh), probe.cell.NameIn(mesh), x, y, z);
}

// Describes a place with two nodes of the boundary, or is empty. Curved faces that are meshed
// differently may meet nowhere else.
std::string FindDoubleNode(const Mesh& mesh, absl::Span<const Probe> probes) {
  std::vector<Probe> corners;  // The face of each is only its node.
  std::vector<double> squares(mesh.node_count(),
                              -1);  // Of the way to a corner's nearest neighbour.
  for (const Probe& probe : probes) {
    for (const int32_t node : probe.face) {
      if (node < 0 || std::exchange(squares[node], HUGE_VAL) > 0) continue;
      corners.push_back({PointOf(mesh, node), PointOf(mesh, node), {node}, probe.cell});
    }
  }
  ForEachCell(mesh, [&](CellRef cell) {
    for (const int32_t node : cell.NodesIn(mesh)) {
      if (squares[node] < 0) continue;
      for (const int32_t other : cell.NodesIn(mesh)) {
        const Point edge = Minus(PointOf(mesh, other), PointOf(mesh, node));
        if (other != node) squares[node] = std::min(squares[node], Dot(edge, edge));
      }
    }
  });
  const ProbeTree tree(corners);
  for (const Probe& corner : corners) {
    const double gap = kGap * std::sqrt(squares[corner.face[0]]);
    if (gap == 0) continue;  // Its cell ties it to the other node.
    const auto [x, y, z] = corner.point;
    const Bounds box = {{x - gap, y - gap, z - gap}, {x + gap, y + gap, z + gap}};
    const Probe* const twin = tree.Find(box, [&](const Probe& other) {
      return other.face != corner.face && box.Meets({other.point, other.point});
    });
    if (twin != nullptr) return Describe(mesh, corner.cell, *twin);
  }
  return "";
}

}  // namespace

absl::StatusOr<std::string> CheckFit(const Mesh& mesh) {
  HETD_ASSIGN_OR_RETURN(std::vector<Probe> probes, MatchFaces(mesh));
  std::string place;
  if (mesh.has_separate_bodies) return place;
  const std::string double_node = FindDoubleNode(mesh, probes);
  const ProbeTree tree(std::move(probes));
  ForEachCell(mesh, [&](CellRef cell) {
    if (!place.empty()) return;
    const absl::Span<const int32_t> nodes = cell.NodesIn(mesh);
    Bounds box;
    for (const int32_t node : nodes) box.Add(PointOf(mesh, node));
    const auto is_shared = [&](int32_t node) { return std::ranges::count(nodes, node) > 0; };
    const Probe* const inside = tree.Find(box, [&](const Probe& probe) {
      return box.Meets({probe.point, probe.point}) &&
             std::ranges::count_if(probe.face, is_shared) <= probe.max_shared &&
             CellContains(mesh, nodes, probe.point);
    });
    if (inside != nullptr) place = Describe(mesh, cell, *inside);
  });
  return place.empty() ? double_node : place;
}

}  // namespace hetd::internal
