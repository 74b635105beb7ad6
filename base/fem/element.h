// The kinds of element: each one's reference cell, shape functions and quadrature. Nodes are in
// Gmsh's order, which has the corners first.
//
// base/fem/ holds what concerns a single cell, face or array. The executor's parallel loops over a
// mesh call it, and so does the client where it works on a caller's arrays without a job.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/fem/quadrature.h"
#include "base/vector3.h"

namespace hetd::fem {

inline constexpr int kMaxNodes = 27, kMaxCorners = 8, kMaxFaceNodes = 9;

// For each node, its shape function's value and three derivatives in the reference cell.
using Shapes = std::array<std::array<double, 4>, kMaxNodes>;

// Corners in order round a face, anticlockwise from outside, and then −1s. A plane cell's faces are
// its edges, which run anticlockwise round it.
using Face = std::array<int32_t, 4>;

inline absl::Span<const int32_t> CornersOf(const Face& face) {
  return {face.data(), face[2] < 0 ? 2U : face[3] < 0 ? 3U : 4U};
}

// Reads lists of corners, such as "01 12 0123", as a bit for each corner.
std::vector<uint8_t> CornerSets(absl::string_view lists);

class Element {
 public:
  struct Side {
    const Element* element;
    std::vector<int> nodes;  // Positions in the cell.
  };
  struct Sample {
    double weight;
    Shapes shapes;
  };

  // In the order of Gmsh's types, which count from 1. They last for ever.
  static absl::Span<const Element> All();
  // These three are null if there is none.
  static const Element* Find(int64_t dimension, int64_t nodes);
  // By the number that CellType and the protocol give it.
  static const Element* OfCellType(int64_t type);
  // The face with so many nodes that a mesh of these cells can have.
  const Element* FaceWith(int64_t face_nodes) const;

  int cell_type() const { return nodes + 100 * (3 - dimension); }
  // Whether the map from the reference cell has the same Jacobian everywhere.
  bool is_affine() const { return nodes == dimension + 1; }
  // Whether the two have the same nodes along any edge or face that they can share.
  bool ConformsTo(const Element& other) const;
  // The position of the node that lies in the middle of these corners, or −1.
  int NodeAmid(uint8_t corner_set) const;
  Shapes ShapesAt(const Point& at) const;

  std::string name;
  std::string plural;
  Figure figure;
  int gmsh_type, dimension, nodes, corners, order;
  int quadrangle_nodes = 0;  // Of itself or of its faces, if there is a quadrangle.
  const Element* linear;     // On the corners alone.
  const Element* quadratic;  // With a node on every edge and quadrangle, and inside a hexahedron.

  std::vector<Point> places;     // Of the nodes, in the reference cell.
  std::vector<uint8_t> parents;  // For each node, a bit for each corner that it lies amid.
  std::vector<int> mirror;       // The nodes in the order of the mirror image.
  std::vector<Face> faces;       // They hold positions in the cell.
  std::vector<Side> sides;       // The same faces, with all their nodes.

  Point centre;
  Shapes at_centre;
  std::vector<Sample> samples;  // Exact for the mass matrix of an undistorted cell.
  // For each corner, the weights of the samples in a least-squares fit by the linear element.
  std::vector<std::vector<double>> extrapolation;

 private:
  friend class ElementBuilder;

  // The powers of x, y, z and 1 − z. The last is negative in a pyramid's rational terms.
  std::vector<std::array<int, 4>> terms_;
  std::vector<double> factors_;  // Of each term, for each node in turn.
};

}  // namespace hetd::fem
