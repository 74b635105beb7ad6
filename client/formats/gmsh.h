// Reads a Gmsh mesh of version 2.2, 4.0 or 4.1, ASCII or binary.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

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

}  // namespace hetd::formats
