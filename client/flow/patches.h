// A surface cut into patches that are nearly flat, and how it turns away at their edges.
#pragma once

#include <vector>

#include "client/flow/closed_mesh.h"
#include "client/flow/outline.h"

namespace hetd::flow {

// In lattice units.
struct Patch {
  struct Edge {
    Segment ends;
    // Of length 1 and at right angles to the edge: away from the patch in its own plane, and on
    // into the surface beyond. The second is 0 if there is none.
    Vector3 outward, onward;
    int neighbour;  // The patch beyond, or -1.
  };

  double diameter() const;  // Of a circle with its area.
  double perimeter() const;

  std::vector<int> triangles;
  bool is_hole = false;  // It is the cap that was made for an open rim.
  Vector3 centre = {};
  Vector3 normal = {};   // To either side.
  double area = 0;       // As seen along the normal.
  double thickness = 0;  // Along the normal.
  double width = 0;      // Twice the farthest that it reaches from its centre.
  std::vector<Edge> edges;
};

// Each hole's cap is one. Triangles with no area are in none.
std::vector<Patch> FindPatches(const ClosedMesh& mesh);

}  // namespace hetd::flow
