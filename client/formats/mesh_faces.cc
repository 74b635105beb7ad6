#include "client/formats/mesh_faces.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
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

void ForEachSide(const GmshMesh& mesh, const auto& visit) {
  for (const GmshMesh::Kind kind : mesh.cell_kinds()) {
    const GmshMesh::Block& block = mesh.blocks[kind];
    const std::vector<Face>& faces = ElementOf(kind).faces;
    for (int32_t cell = 0; cell < std::ssize(block.tags); ++cell) {
      const int32_t* const nodes = &block.nodes[int64_t{cell} * GmshMesh::kNodes[kind]];
      for (uint8_t number = 0; const auto [a, b, c, d] : faces) {
        visit(CellSide{{nodes[a], nodes[b], c < 0 ? -1 : nodes[c], d < 0 ? -1 : nodes[d]},
                       cell,
                       kind,
                       number++});
      }
    }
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
  ForEachSide(mesh, [&](const CellSide& side) {
    if (!std::ranges::all_of(fem::CornersOf(side.corners), is_on)) return;
    const auto [entry, is_new] = open.try_emplace(Sorted(side.corners), side);
    if (!is_new) open.erase(entry);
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
  std::vector<uint64_t> labels(mesh.node_tags.size()), unpaired(labels.size());
  std::ranges::generate(labels, std::mt19937_64());
  ForEachSide(mesh, [&](const CellSide& side) {
    uint64_t sum = 0;
    for (const int32_t node : fem::CornersOf(side.corners)) sum += labels[node];
    const uint64_t hash = absl::HashOf(sum);
    for (const int32_t node : fem::CornersOf(side.corners)) unpaired[node] ^= hash;
  });
  return OuterFaces(mesh, [&](int32_t node) { return unpaired[node] != 0; });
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
