#include "client/sdk/mesh_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/sdk/cell_geometry.h"

namespace hetd::internal {
namespace {

// Nodes in order round it, anticlockwise from outside. A triangle's last is −1.
using Face = std::array<int32_t, 4>;

absl::Span<const Face> FacesOf(size_t nodes) {
  static constexpr Face kTetrahedron[] = {
      {0, 2, 1, -1}, {0, 1, 3, -1}, {0, 3, 2, -1}, {1, 2, 3, -1}};
  static constexpr Face kPrism[] = {
      {0, 2, 1, -1}, {3, 4, 5, -1}, {0, 1, 4, 3}, {1, 2, 5, 4}, {2, 0, 3, 5}};
  static constexpr Face kHexahedron[] = {{0, 3, 2, 1}, {4, 5, 6, 7}, {0, 1, 5, 4},
                                         {1, 2, 6, 5}, {2, 3, 7, 6}, {3, 0, 4, 7}};
  return nodes == 4   ? absl::MakeConstSpan(kTetrahedron)
         : nodes == 6 ? absl::MakeConstSpan(kPrism)
                      : absl::MakeConstSpan(kHexahedron);
}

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

// A point just outside a face that only one cell has.
struct Probe {
  Point point;
  Point centre;  // Of the face.
  Face face;
  CellRef cell;
};

Probe ProbeOf(const Mesh& mesh, int32_t least, const Side& side) {
  constexpr double kGap = 1e-3;  // Of the face's shortest edge. A narrower gap counts as none.
  const Face face = {least, side.others[0], side.others[1], side.others[2]};
  const int count = face[3] < 0 ? 3 : 4;
  const auto at = [&](int i) { return PointOf(mesh, face[i % count]); };
  const Point normal = Cross(Minus(at(2), at(0)), Minus(at(3), at(1)));
  Point centre = {}, point;
  double shortest = HUGE_VAL;
  for (int i = 0; i < count; ++i) {
    const Point edge = Minus(at(i + 1), at(i));
    shortest = std::min(shortest, Dot(edge, edge));
    for (int m = 0; m < 3; ++m) centre[m] += at(i)[m] / count;
  }
  const double square = Dot(normal, normal);
  const double step =
      square > 0 ? (side.is_reversed ? -kGap : kGap) * std::sqrt(shortest / square) : 0;
  for (int m = 0; m < 3; ++m) point[m] = centre[m] + step * normal[m];
  return {point, centre, face, side.cell};
}

// Pairs the faces, which it sorts by their least nodes. Returns a probe for each that is left over.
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
        probes.push_back(ProbeOf(mesh, node, own[i]));
      }
    }
  }
  return probes;
}

struct Box {
  void Add(const Point& point) {
    for (int m = 0; m < 3; ++m) {
      low[m] = std::min(low[m], point[m]);
      high[m] = std::max(high[m], point[m]);
    }
  }
  bool Meets(const Box& other) const {
    for (int m = 0; m < 3; ++m) {
      if (low[m] > other.high[m] || high[m] < other.low[m]) return false;
    }
    return true;
  }

  Point low = {HUGE_VAL, HUGE_VAL, HUGE_VAL}, high = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
};

// A k-d tree. Node k has the children 2 k and 2 k + 1, with half of its probes each.
class ProbeTree {
 public:
  explicit ProbeTree(std::vector<Probe> probes) : probes_(std::move(probes)) {
    Build(1, absl::MakeSpan(probes_));
  }

  // One of those in or near `box` that passes `test`, or null.
  const Probe* Find(const Box& box, const auto& test) const { return Find(1, probes_, box, test); }

 private:
  static constexpr size_t kLeaf = 4;

  void Build(size_t k, absl::Span<Probe> probes) {
    Box box;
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

  const Probe* Find(size_t k, absl::Span<const Probe> probes, const Box& box,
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
  std::vector<Box> boxes_;
};

}  // namespace

absl::StatusOr<std::string> CheckFit(const Mesh& mesh) {
  HETD_ASSIGN_OR_RETURN(std::vector<Probe> probes, MatchFaces(mesh));
  std::string place;
  if (mesh.has_separate_bodies) return place;
  const ProbeTree tree(std::move(probes));
  ForEachCell(mesh, [&](CellRef cell) {
    if (!place.empty()) return;
    const absl::Span<const int32_t> nodes = cell.NodesIn(mesh);
    Box box;
    for (const int32_t node : nodes) box.Add(PointOf(mesh, node));
    const auto is_shared = [&](int32_t node) { return std::ranges::count(nodes, node) > 0; };
    // A quadrangle may meet two triangles on its own nodes.
    const Probe* const inside = tree.Find(box, [&](const Probe& probe) {
      return box.Meets({probe.point, probe.point}) &&
             std::ranges::count_if(probe.face, is_shared) < 3 &&
             CellContains(mesh, nodes, probe.point);
    });
    if (inside == nullptr) return;
    const auto [x, y, z] = inside->centre;
    place = absl::StrFormat(
        "%s and %s touch or overlap near (%.4g, %.4g, %.4g) without sharing their nodes there, so "
        "nothing flows between them",
        cell.NameIn(mesh), inside->cell.NameIn(mesh), x, y, z);
  });
  return place;
}

}  // namespace hetd::internal
