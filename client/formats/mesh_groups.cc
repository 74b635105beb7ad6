// The parts of a mesh that users name: its groups, its boundary and the sides of its box.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/status_macros.h"
#include "client/formats/decimal.h"
#include "client/formats/input_file.h"
#include "client/formats/mesh_faces.h"
#include "client/formats/mesh_kinds.h"
#include "client/formats/side_names.h"
#include "hetd/formats/mesh.h"

namespace hetd::formats {
namespace {

const char* NameOfDimension(int dimension) {
  return dimension == 0   ? "point"
         : dimension == 1 ? "curve"
         : dimension == 2 ? "surface"
                          : "volume";
}

std::vector<int> OrDefault(const GmshMesh& mesh, const std::vector<int>& dimensions) {
  if (!dimensions.empty()) return dimensions;
  return mesh.dimension == 3 ? std::vector{2, 1, 0, 3} : std::vector{1, 0, 2};
}

std::string Describe(const GmshMesh::Group& group) {
  return absl::StrCat(group.tag, group.name.empty() ? "" : " " + Quote(group.name), " (",
                      NameOfDimension(group.dimension), ")");
}

const GmshMesh::Group* GroupNamed(const GmshMesh& mesh, const std::string& name,
                                  const std::vector<int>& dimensions) {
  for (const bool by_name : {true, false}) {
    for (const int dimension : OrDefault(mesh, dimensions)) {
      for (const GmshMesh::Group& group : mesh.groups) {
        if (group.dimension != dimension) continue;
        if (by_name ? group.name == name : ParseInteger(name) == group.tag) return &group;
      }
    }
  }
  return nullptr;
}

std::string UnsavedCells(const GmshMesh& mesh) {
  return absl::Substitute(
      "Gmsh saves only the $0s that are in a physical group, so put each $0 in one",
      NameOfDimension(mesh.dimension));
}

}  // namespace

std::vector<GmshMesh::Kind> GmshMesh::cell_kinds() const {
  std::vector<Kind> kinds;
  for (int kind = 0; kind < kKinds; ++kind) {
    if (kDimension[kind] == dimension && !blocks[kind].tags.empty())
      kinds.push_back(static_cast<Kind>(kind));
  }
  std::ranges::sort(kinds, {}, [](Kind kind) { return kNodes[kind]; });
  return kinds;
}

Mesh GmshMesh::AsMesh() const {
  Mesh whole{.points = points};
  for (const Kind kind : cell_kinds()) {
    whole.blocks.push_back({static_cast<CellType>(ElementOf(kind).cell_type()),
                            blocks[kind].nodes,
                            {},
                            blocks[kind].tags});
  }
  return whole;
}

std::string CountCells(const GmshMesh& mesh) {
  return absl::StrJoin(mesh.cell_kinds(), ", ", [&](std::string* out, GmshMesh::Kind kind) {
    const size_t count = mesh.blocks[kind].tags.size();
    const fem::Element& linear = *ElementOf(kind).linear;
    absl::StrAppend(out, count, " ", count == 1 ? linear.name : linear.plural,
                    mesh.order == 1 ? "" : absl::StrCat(" of ", GmshMesh::kNodes[kind], " nodes"));
  });
}

absl::StatusOr<MeshPart> PartOf(const GmshMesh& mesh, const GmshMesh::Group& group) {
  MeshPart part;
  for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
    const int64_t count = GmshMesh::kNodes[kind];
    for (const int32_t member : group.members[kind]) {
      const auto nodes =
          absl::MakeConstSpan(mesh.blocks[kind].nodes).subspan(member * count, count);
      if (std::ranges::min(nodes) < 0) {
        return absl::InvalidArgumentError(
            absl::StrCat("element ", mesh.blocks[kind].tags[member], " of group ", Describe(group),
                         " lies on no cell: a ", NameOfDimension(mesh.dimension),
                         " is missing from the file, or the ", NameOfDimension(group.dimension),
                         " is not embedded in it. ", UnsavedCells(mesh)));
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
        dimensions == std::vector{mesh.dimension} ? ". " + UnsavedCells(mesh) : ""));
  }
  if (group->members != MeshPart()) return group;
  return absl::InvalidArgumentError(
      absl::StrCat("group ", Describe(*group), " is empty: it has no ",
                   group->dimension == mesh.dimension ? "cells" : "elements",
                   ". In version 2.2, Gmsh's Mesh.SaveAll empties the groups"));
}

absl::StatusOr<MeshPart> FindPart(const GmshMesh& mesh, const std::string& name,
                                  const std::vector<int>& dimensions) {
  const auto side = static_cast<int>(std::ranges::find(kSideNames, name) - kSideNames);
  if (GroupNamed(mesh, name, dimensions) != nullptr || (name != "boundary" && side >= 6)) {
    HETD_ASSIGN_OR_RETURN(const GmshMesh::Group* const group, FindGroup(mesh, name, dimensions));
    return PartOf(mesh, *group);
  }
  MeshPart part = side < 6 ? SideOfBox(mesh, side) : BoundaryOf(mesh);
  if (part != MeshPart()) return part;
  return absl::InvalidArgumentError(
      absl::StrCat("no face of the mesh lies on the side ", name, " of its bounding box"));
}

}  // namespace hetd::formats
