// Where the lines of a lattice pierce a closed surface. That tells which cells lie inside it, and
// how far along each link it is.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "client/flow/cells.h"
#include "client/flow/closed_mesh.h"

namespace hetd::flow {

class Voxels {
 public:
  // With 1 for `dimensions`, only the lines along x are followed, which is enough for Inside.
  Voxels(ClosedMesh mesh, const Cell& extent, int dimensions);

  const ClosedMesh& mesh() const { return mesh_; }

  // The cells whose centres are inside, in the order of z, y and x. Bodies that overlap are united.
  std::vector<lbm::RunRecord> Inside() const;

  struct Hit {
    double distance;  // As a fraction of the link.
    Vector3 normal;   // Of length 1, towards the cell.
    int triangle;
  };
  // The first on the link from `cell` to `cell + step`.
  std::optional<Hit> Cast(const Cell& cell, const Cell& step) const;

  struct Intersection {
    auto operator<=>(const Intersection&) const = default;

    std::array<int32_t, 2> line;
    double at;  // The coordinate along the family's axis.
    int triangle;
    int sense;
  };

  // All the lines of one direction, whose first component that is not zero is 1.
  struct LineFamily {
    // The two coordinates that stay the same along a line.
    std::array<int64_t, 2> LineOf(const Cell& point) const;
    // The cell of a line at which `at` is 0.
    Cell FootOf(const std::array<int32_t, 2>& line) const;

    Cell direction;
    int axis;
    std::vector<Intersection> intersections;  // Sorted.
  };
  const std::vector<LineFamily>& families() const { return families_; }

 private:
  void Intersect(int triangle, LineFamily& family) const;

  ClosedMesh mesh_;
  Block block_;
  std::vector<LineFamily> families_;
};

}  // namespace hetd::flow
