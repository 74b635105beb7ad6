// The parts of a mesh that users name: its groups, its boundary and the sides of its box.

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fem/cell.h"
#include "base/status_macros.h"
#include "client/formats/decimal.h"
#include "client/formats/input_file.h"
#include "client/formats/side_names.h"
#include "hetd/formats/mesh.h"

namespace hetd::formats {
namespace {

using fem::Face;

const char* NameOfDimension(int dimension) {
  return dimension == 0   ? "point"
         : dimension == 1 ? "curve"
         : dimension == 2 ? "surface"
                          : "volume";
}

void ForEachFace(const GmshMesh& mesh, const auto& visit) {
  for (const int kind : {GmshMesh::kTetrahedron, GmshMesh::kHexahedron, GmshMesh::kPrism}) {
    const std::vector<int32_t>& nodes = mesh.blocks[kind].nodes;
    const absl::Span<const Face> faces = fem::FacesOf(GmshMesh::kNodes[kind]);
    for (size_t first = 0; first < nodes.size(); first += GmshMesh::kNodes[kind]) {
      const int32_t* const cell = &nodes[first];
      for (const auto [a, b, c, d] : faces)
        visit(Face{cell[a], cell[b], cell[c], d < 0 ? -1 : cell[d]});
    }
  }
}

// The faces that only one cell has, among those whose nodes all pass `is_on`.
MeshPart OuterFaces(const GmshMesh& mesh, const auto& is_on) {
  absl::flat_hash_map<Face, Face> open;  // By their sorted nodes.
  ForEachFace(mesh, [&](const Face& face) {
    if (!std::ranges::all_of(fem::CornersOf(face), is_on)) return;
    Face key = face;
    std::ranges::sort(key);
    if (const auto [entry, is_new] = open.try_emplace(key, face); !is_new) open.erase(entry);
  });
  std::vector<Face> faces;
  faces.reserve(open.size());
  for (const auto& [key, face] : open) faces.push_back(face);
  std::ranges::sort(faces);  // The table's order differs from run to run.
  MeshPart part;
  for (const Face& face : faces) {
    std::vector<int32_t>& nodes = part[face[3] < 0 ? GmshMesh::kTriangle : GmshMesh::kQuadrangle];
    nodes.insert(nodes.end(), face.begin(), face.end() - (face[3] < 0 ? 1 : 0));
  }
  return part;
}

// Each node gathers the hashes of its faces, where those that two cells have cancel. What is left
// shows the outer nodes, but for a chance of 2⁻⁶⁴, and so the inner faces need no look-up.
MeshPart Boundary(const GmshMesh& mesh) {
  std::vector<uint64_t> labels(mesh.node_tags.size()), unpaired(labels.size());
  std::ranges::generate(labels, std::mt19937_64());
  ForEachFace(mesh, [&](const Face& face) {
    uint64_t sum = 0;
    for (const int32_t node : fem::CornersOf(face)) sum += labels[node];
    const uint64_t hash = absl::HashOf(sum);
    for (const int32_t node : fem::CornersOf(face)) unpaired[node] ^= hash;
  });
  return OuterFaces(mesh, [&](int32_t node) { return unpaired[node] != 0; });
}

MeshPart SideOfBox(const GmshMesh& mesh, int side) {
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

std::string Describe(const GmshMesh::Group& group) {
  return absl::StrCat(group.tag, group.name.empty() ? "" : " " + Quote(group.name), " (",
                      NameOfDimension(group.dimension), ")");
}

const GmshMesh::Group* GroupNamed(const GmshMesh& mesh, const std::string& name,
                                  const std::vector<int>& dimensions) {
  for (const bool by_name : {true, false}) {
    for (const int dimension : dimensions) {
      for (const GmshMesh::Group& group : mesh.groups) {
        if (group.dimension != dimension) continue;
        if (by_name ? group.name == name : ParseInteger(name) == group.tag) return &group;
      }
    }
  }
  return nullptr;
}

constexpr char kUnsavedVolume[] =
    "Gmsh saves only the volumes that are in a physical group, so put each volume in one";

}  // namespace

Mesh GmshMesh::AsMesh() const {
  Mesh whole{.points = points};
  whole.blocks.reserve(kCellKinds.size());
  for (const Kind kind : kCellKinds)
    whole.blocks.push_back(
        {static_cast<CellType>(kNodes[kind]), blocks[kind].nodes, {}, blocks[kind].tags});
  return whole;
}

absl::StatusOr<MeshPart> PartOf(const GmshMesh& mesh, const GmshMesh::Group& group) {
  MeshPart part;
  for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
    const int64_t count = GmshMesh::kNodes[kind];
    for (const int32_t member : group.members[kind]) {
      const auto nodes =
          absl::MakeConstSpan(mesh.blocks[kind].nodes).subspan(member * count, count);
      if (std::ranges::min(nodes) < 0) {
        return absl::InvalidArgumentError(absl::StrCat(
            "element ", mesh.blocks[kind].tags[member], " of group ", Describe(group),
            " lies on no cell: a volume is missing from the file, or the ",
            NameOfDimension(group.dimension), " is not embedded in it. ", kUnsavedVolume));
      }
      part[kind].insert(part[kind].end(), nodes.begin(), nodes.end());
    }
  }
  return part;
}

std::string DescribeCell(const GmshMesh& mesh, GmshMesh::Kind kind, int32_t cell) {
  const auto group = std::ranges::find_if(mesh.groups, [&](const GmshMesh::Group& one) {
    return std::ranges::count(one.members[kind], cell) > 0;
  });
  return absl::StrCat(
      "cell ", mesh.blocks[kind].tags[cell], ", in ",
      group == mesh.groups.end() ? "no physical group" : "group " + Describe(*group));
}

std::string ListGroups(const GmshMesh& mesh) {
  constexpr size_t kMaxListed = 40;
  if (mesh.groups.empty()) return "none";
  const auto describe = [](std::string* out, const GmshMesh::Group& group) {
    *out += Describe(group);
  };
  return absl::StrJoin(absl::MakeConstSpan(mesh.groups).subspan(0, kMaxListed), ", ", describe) +
         (mesh.groups.size() > kMaxListed ? ", ..." : "");
}

absl::StatusOr<const GmshMesh::Group*> FindGroup(const GmshMesh& mesh, const std::string& name,
                                                 const std::vector<int>& dimensions) {
  const GmshMesh::Group* const group = GroupNamed(mesh, name, dimensions);
  if (group == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there is no ", dimensions.size() == 1 ? NameOfDimension(dimensions[0]) : "physical",
        " group ", Quote(name), "; the mesh has ", ListGroups(mesh),
        dimensions[0] == 3 ? absl::StrCat(". ", kUnsavedVolume) : ""));
  }
  if (group->members != MeshPart()) return group;
  return absl::InvalidArgumentError(
      absl::StrCat("group ", Describe(*group), " is empty: it has no ",
                   group->dimension == 3 ? "cells" : "elements",
                   ". In version 2.2, Gmsh's Mesh.SaveAll empties the groups"));
}

absl::StatusOr<MeshPart> FindPart(const GmshMesh& mesh, const std::string& name,
                                  const std::vector<int>& dimensions) {
  const auto side = static_cast<int>(std::ranges::find(kSideNames, name) - kSideNames);
  if (GroupNamed(mesh, name, dimensions) != nullptr || (name != "boundary" && side >= 6)) {
    HETD_ASSIGN_OR_RETURN(const GmshMesh::Group* const group, FindGroup(mesh, name, dimensions));
    return PartOf(mesh, *group);
  }
  MeshPart part = side < 6 ? SideOfBox(mesh, side) : Boundary(mesh);
  if (part != MeshPart()) return part;
  return absl::InvalidArgumentError(
      absl::StrCat("no face of the mesh lies on the side ", name, " of its bounding box"));
}

}  // namespace hetd::formats
