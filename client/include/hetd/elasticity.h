// Linear elasticity of isotropic materials on a PreparedMesh, with arrays of your own. A plane mesh
// has a thickness of 1. docs/elasticity.md has the mathematics.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/fem.h"

namespace hetd {

struct ElasticMaterial {
  double young;
  double poisson;
  std::array<double, 3> body_force = {};  // On a unit of volume.
};

// Its arrays, and the solution's, have x, y and z of each node in turn. A plane mesh ignores z.
struct ElasticProblem {
  std::vector<ElasticMaterial> materials;  // Cells take them as they take sets of coefficients.
  absl::Span<const double> fixed;          // A displacement, or NaN.
  absl::Span<const double> loads = {};     // Optional: the forces on the nodes.
  bool is_plane_stress = false;            // Otherwise a plane mesh is in plane strain.
  absl::Span<const int32_t> sides = {};    // Optional: pairs of a node and one of its cells.
};

struct ElasticSolution {
  std::vector<double> u;
  std::vector<double> reactions;  // The supports' forces on the body.
  // For each node, xx, yy, zz, xy, yz and zx, as the mean of the cells round it. Where materials
  // meet, it is that of the one whose von Mises stress is greatest.
  std::vector<double> stress;
  std::vector<double>
      side_stress;  // For each of the problem's `sides`, that of its cell's material.
  std::array<double, 3> body_force = {};  // The total.
  double volume = 0;
  IterationReport iteration;
};

// Of the six components from `stress` on.
double VonMises(const double* stress);

// It works by CG in f64, and refuses other options. Refuses a body that is free to move, and names
// the motion.
absl::StatusOr<ElasticSolution> SolveElasticity(const PreparedMesh& mesh,
                                                const ElasticProblem& problem,
                                                const FemOptions& options = {});

// The stiffness matrix and the body forces' loads, without the problem's `fixed` and `loads`. With
// d dimensions, component m of node i is unknown d i + m.
absl::StatusOr<Assembly> AssembleElasticity(const PreparedMesh& mesh, const ElasticProblem& problem,
                                            const RunOptions& options = {});

}  // namespace hetd
