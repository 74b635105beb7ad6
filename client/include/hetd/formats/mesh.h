// Gmsh meshes of version 2.2, 4.0 or 4.1, ASCII or binary, and the parts of them that users name.
// Link hetd::formats.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/fem.h"

namespace hetd::formats {

struct GmshMesh {
  // Gmsh's numbers, less one; a point's is 15.
  enum Kind : uint8_t {
    kLine,
    kTriangle,
    kQuadrangle,
    kTetrahedron,
    kHexahedron,
    kPrism,
    kPoint,
    kKinds
  };
  static constexpr std::array<int, kKinds> kNodes = {2, 3, 4, 4, 8, 6, 1};
  static constexpr std::array<int, kKinds> kDimension = {1, 2, 2, 3, 3, 3, 0};

  struct Block {
    std::vector<int32_t> nodes;  // Of each element in turn. −1 stands for one that no cell uses.
    std::vector<int64_t> tags;
    std::vector<int32_t> places;  // Of a cell, among all cells in the file's order.
  };
  struct Group {
    int dimension = 0;
    int64_t tag = 0;
    std::string name;
    std::array<std::vector<int32_t>, kKinds> members;  // Places in the blocks.
  };

  // As the SDK takes it, with a block each for tetrahedra, prisms and hexahedra. It points into
  // this object.
  Mesh AsMesh() const;
  static constexpr std::array kCellKinds = {kTetrahedron, kPrism, kHexahedron};

  // The nodes that cells use, by ascending tag.
  std::vector<double> points;
  std::vector<int64_t> node_tags;
  // A cell is an element of three dimensions. One that the file repeats is here once.
  std::array<Block, kKinds> blocks;
  int64_t cells = 0;
  std::vector<Group> groups;   // The physical ones.
  int64_t lone_partition = 0;  // If the file holds just one of several partitions, its number.
  // A volume that has no cells in the file, and meets those there are along a surface that is in no
  // physical group. Only version 4 shows it.
  std::optional<int64_t> absent_volume;
};

// Refuses any other kind of element by name, and a mesh with no cell.
absl::StatusOr<GmshMesh> ReadGmsh(const std::string& path);

// The nodes of its elements, one after another, by their kind.
using MeshPart = std::array<std::vector<int32_t>, GmshMesh::kKinds>;

// By name, or else by number. Of groups that share one, the first in `dimensions` counts. Refuses a
// group that has no elements.
absl::StatusOr<const GmshMesh::Group*> FindGroup(const GmshMesh& mesh, const std::string& name,
                                                 const std::vector<int>& dimensions = {2, 1, 0, 3});

// Refuses a group with an element that lies on no cell.
absl::StatusOr<MeshPart> PartOf(const GmshMesh& mesh, const GmshMesh::Group& group);

// The part of a group, as FindGroup finds it. It also knows `boundary` for all outer faces, and
// `x_low` to `z_high` for those on a side of the bounding box. The part is not empty.
absl::StatusOr<MeshPart> FindPart(const GmshMesh& mesh, const std::string& name,
                                  const std::vector<int>& dimensions = {2, 1, 0, 3});

// For a message: "cell 7, in group 2 (volume)".
std::string DescribeCell(const GmshMesh& mesh, GmshMesh::Kind kind, int32_t cell);

// For a message: "1 inlet (surface), 2 (volume)", or "none".
std::string ListGroups(const GmshMesh& mesh);

}  // namespace hetd::formats
