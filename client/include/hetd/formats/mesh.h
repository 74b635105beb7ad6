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
  // Gmsh's numbers, less one.
  enum Kind : uint8_t {
    kLine,
    kTriangle,
    kQuadrangle,
    kTetrahedron,
    kHexahedron,
    kPrism,
    kPyramid,
    kLine3,
    kTriangle6,
    kQuadrangle9,
    kTetrahedron10,
    kHexahedron27,
    kPrism18,
    kPyramid14,
    kPoint,
    kQuadrangle8,
    kHexahedron20,
    kPrism15,
    kPyramid13,
    kKinds
  };
  static constexpr std::array<int, kKinds> kNodes = {2,  3,  4,  4,  8, 6, 5,  3,  6, 9,
                                                     10, 27, 18, 14, 1, 8, 20, 15, 13};
  static constexpr std::array<int, kKinds> kDimension = {1, 2, 2, 3, 3, 3, 3, 1, 2, 2,
                                                         3, 3, 3, 3, 0, 2, 3, 3, 3};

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

  // Those that it has cells of, by their numbers of nodes.
  std::vector<Kind> cell_kinds() const;
  // As the SDK takes it, with a block for each of those. It points into this object.
  Mesh AsMesh() const;

  int dimension = 3;  // The highest of its elements'. A mesh of 2 lies in a plane of one z.
  int order = 1;
  // The nodes that cells use, by ascending tag.
  std::vector<double> points;
  std::vector<int64_t> node_tags;
  // A cell is an element of the mesh's dimension. One that the file repeats is here once.
  std::array<Block, kKinds> blocks;
  int64_t cells = 0;
  std::vector<Group> groups;   // The physical ones.
  int64_t lone_partition = 0;  // If the file holds just one of several partitions, its number.
  // A volume that has no cells in the file, and meets those there are along a surface that is in no
  // physical group; or in a plane mesh, such a surface. Only version 4 shows it.
  std::optional<int64_t> absent_volume;
};

// Refuses any other kind of element by name, and a mesh with no cell.
absl::StatusOr<GmshMesh> ReadGmsh(const std::string& path);

// The second order adds a node amid each edge, quadrangle and hexahedron, with the next free tags,
// so the sides stay straight. The first keeps only the corners.
absl::Status SetOrder(GmshMesh& mesh, int64_t order);

// The nodes of its elements, one after another, by their kind.
using MeshPart = std::array<std::vector<int32_t>, GmshMesh::kKinds>;

// By name, or else by number. Of groups that share one, the first in `dimensions` counts. By
// default those run from the faces' down to 0, and end with the cells'. Refuses a group that has no
// elements.
absl::StatusOr<const GmshMesh::Group*> FindGroup(const GmshMesh& mesh, const std::string& name,
                                                 const std::vector<int>& dimensions = {});

// Refuses a group with an element that lies on no cell.
absl::StatusOr<MeshPart> PartOf(const GmshMesh& mesh, const GmshMesh::Group& group);

// The part of a group, as FindGroup finds it. It also knows `boundary` for all outer faces, and
// `x_low` to `z_high` for those on a side of the bounding box. The part is not empty.
absl::StatusOr<MeshPart> FindPart(const GmshMesh& mesh, const std::string& name,
                                  const std::vector<int>& dimensions = {});

// For a message: "12 tetrahedra, 3 prisms".
std::string CountCells(const GmshMesh& mesh);

// For a message: "cell 7, in group 2 (volume)".
std::string DescribeCell(const GmshMesh& mesh, GmshMesh::Kind kind, int32_t cell);

// For a message: "1 inlet (surface), 2 (volume)", or "none".
std::string ListGroups(const GmshMesh& mesh);

}  // namespace hetd::formats
