#include "client/formats/mesh_faces.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fem/face_hash.h"
#include "client/formats/mesh_kinds.h"

namespace hetd::formats {
namespace {

using fem::Face;

struct CellSide {
  Face corners;
  int32_t cell;  // Its place in its block.
  GmshMesh::Kind kind;
  uint8_t number;
};

// Calls visit(kind, element, cell, corners) on each cell.
void ForEachCell(const GmshMesh& mesh, const auto& visit) {
  for (const GmshMesh::Kind kind : mesh.cell_kinds()) {
    const fem::Element& element = ElementOf(kind);
    const int32_t* nodes = mesh.blocks[kind].nodes.data();
    const int64_t cells = std::ssize(mesh.blocks[kind].tags);
    for (int32_t cell = 0; cell < cells; ++cell, nodes += element.nodes)
      visit(kind, element, cell, absl::MakeSpan(nodes, element.corners));
  }
}

Face Sorted(Face face) {
  std::ranges::sort(face);
  return face;
}

// The faces that only one cell has, among those whose corners all pass `is_on`, by their sorted
// corners.
absl::flat_hash_map<Face, CellSide> OuterSides(const GmshMesh& mesh, const auto& is_on) {
  absl::flat_hash_map<Face, CellSide> open;
  ForEachCell(mesh, [&](GmshMesh::Kind kind, const fem::Element& element, int32_t cell,
                        absl::Span<const int32_t> nodes) {
    int corners_on = 0;
    for (const int32_t node : nodes) corners_on += is_on(node) ? 1 : 0;
    if (corners_on < element.dimension) return;
    for (uint8_t number = 0; const auto [a, b, c, d] : element.faces) {
      const Face corners = {nodes[a], nodes[b], c < 0 ? -1 : nodes[c], d < 0 ? -1 : nodes[d]};
      const CellSide side = {corners, cell, kind, number++};
      if (!std::ranges::all_of(fem::CornersOf(corners), is_on)) continue;
      const auto [entry, is_new] = open.try_emplace(Sorted(corners), side);
      if (!is_new) open.erase(entry);
    }
  });
  return open;
}

void AppendFacingOutward(const GmshMesh& mesh, const CellSide& side, MeshPart& part) {
  const fem::Cell cell = CellOf(mesh, side.kind, mesh.blocks[side.kind].nodes, side.cell);
  const auto& [element, positions] = cell.element->sides[side.number];
  const bool is_mirrored = cell.IsMirrored();
  for (int i = 0; i < element->nodes; ++i)
    part[GmshKindOf(*element)].push_back(
        cell.nodes[positions[is_mirrored ? element->mirror[i] : i]]);
}

MeshPart OuterFaces(const GmshMesh& mesh, const auto& is_on) {
  std::vector<CellSide> sides;
  for (const auto& [key, side] : OuterSides(mesh, is_on)) sides.push_back(side);
  std::ranges::sort(sides, {}, &CellSide::corners);  // The table's order differs from run to run.
  MeshPart part;
  for (const CellSide& side : sides) AppendFacingOutward(mesh, side, part);
  return part;
}

}  // namespace

// Each node gathers the hashes of its faces, where those that two cells have cancel. What is left
// shows the outer nodes, but for a chance of 2⁻⁶⁴, and so the inner faces need no look-up.
MeshPart BoundaryOf(const GmshMesh& mesh) {
  std::vector<uint64_t> unpaired(mesh.node_tags.size());
  ForEachCell(mesh, [&](GmshMesh::Kind, const fem::Element& element, int32_t,
                        absl::Span<const int32_t> nodes) {
    if (element.figure == fem::Figure::kTetrahedron) {  // A corner has all faces but one.
      const std::array<uint64_t, 4> hashes = fem::HashOppositeFaces(nodes.data());
      const uint64_t all = hashes[0] ^ hashes[1] ^ hashes[2] ^ hashes[3];
      for (int i = 0; i < 4; ++i) unpaired[nodes[i]] ^= all ^ hashes[i];
      return;
    }
    for (const Face& face : element.faces) {
      uint64_t sum = 0;
      for (const int32_t at : fem::CornersOf(face)) sum += fem::Scramble(nodes[at]);
      for (const int32_t at : fem::CornersOf(face)) unpaired[nodes[at]] ^= fem::Scramble(sum);
    }
  });
  std::vector<uint8_t> is_outer(unpaired.size());
  std::ranges::transform(unpaired, is_outer.begin(), [](uint64_t rest) { return rest != 0; });
  return OuterFaces(mesh, [&](int32_t node) { return is_outer[node] != 0; });
}

MeshPart SideOfBox(const GmshMesh& mesh, int side) {
  if (side / 2 >= mesh.dimension) return {};
  const auto at = [&](int64_t node) { return mesh.points[3 * node + side / 2]; };
  double low = at(0), high = low;
  for (int64_t node = 0; node < std::ssize(mesh.node_tags); ++node) {
    low = std::min(low, at(node));
    high = std::max(high, at(node));
  }
  return OuterFaces(mesh, [&](int32_t node) {
    return std::abs(at(node) - (side % 2 == 0 ? low : high)) <= 1e-6 * (high - low);
  });
}

absl::StatusOr<MeshPart> FacingOutward(const GmshMesh& mesh, const MeshPart& faces) {
  std::vector<bool> is_on(mesh.node_tags.size());
  for (const std::vector<int32_t>& nodes : faces) {
    for (const int32_t node : nodes) is_on[node] = true;
  }
  const auto outer = OuterSides(mesh, [&](int32_t node) -> bool { return is_on[node]; });
  MeshPart part;
  absl::Status status;
  ForEachElement(mesh, faces, [&](const fem::Cell& face) {
    const absl::Span<const int32_t> corners = face.Straightened().nodes;
    Face key = {-1, -1, -1, -1};
    std::ranges::copy(corners, key.begin());
    if (const auto found = outer.find(Sorted(key)); found != outer.end()) {
      AppendFacingOutward(mesh, found->second, part);
    } else if (status.ok()) {
      const auto add_tag = [&](std::string* out, int32_t node) {
        absl::StrAppend(out, mesh.node_tags[node]);
      };
      status = absl::InvalidArgumentError(absl::StrCat("the face on the nodes ",
                                                       absl::StrJoin(corners, ", ", add_tag),
                                                       " is not on the outside of the mesh"));
    }
  });
  if (!status.ok()) return status;
  return part;
}

}  // namespace hetd::formats
