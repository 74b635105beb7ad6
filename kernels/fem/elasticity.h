// Linear elasticity of isotropic materials, in three dimensions, plane strain or plane stress.
//
// The tie between component m of one node and n of another is a scalar problem's, with the
// diffusion C[a][b] = λ δₐₘ δ_bn + μ (δₘₙ δₐ_b + δₐₙ δ_bm). So the scalar kernels integrate it, on
// any device.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/precise_field.h"
#include "kernels/fem/prepared_mesh.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/solver.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

class Materials {
 public:
  struct Material {
    double lambda, mu;  // Lamé's. In plane stress, λ is that of the plane.
    Point force;        // On a unit of volume.
  };

  // `table` is the operations' `materials`. `mesh` must outlive the result.
  static absl::StatusOr<Materials> Create(const Mesh& mesh, absl::Span<const double> table,
                                          bool is_plane_stress);

  const Material& Of(int64_t cell) const { return sets_[mesh_->SetOf(cell, std::ssize(sets_))]; }
  // As xx, yy, zz, xy, yz and zx, from the gradient of each component of the displacement.
  void StressOf(int64_t cell, const Point* gradients, double* stress) const;
  // The ratio of the greatest shear modulus to the least.
  double contrast() const;

 private:
  const Mesh* mesh_ = nullptr;
  std::vector<Material> sets_;
  bool is_plane_stress_ = false;
};

// With d dimensions, component m of node i is unknown d i + m. It leaves `sums` empty. A failure
// goes to `steps`.
scheduler::TaskStream AssembleStiffness(prepared::HostSteps* steps, const PreparedMesh* prepared,
                                        const Materials* materials, Equations* equations,
                                        double* volume);

// Its arrays, and the solution's, have x, y and z of each node in turn.
struct ElasticProblem {
  Materials materials;
  std::vector<double> fixed;  // NaN where it is free.
  std::vector<double> loads;
};

struct ElasticSolution {
  PreciseField u;
  std::vector<double> reactions;
  double volume = 0;
  Point body_force = {};  // The total.
  sparse::Outcome outcome;
};

// Refuses a body that is free to move. A failure goes to `steps`.
scheduler::TaskStream SolveElastic(prepared::HostSteps* steps, const PreparedMesh* prepared,
                                   const ElasticProblem* problem,
                                   sparse::Preconditioning preconditioning, sparse::Limits limits,
                                   ElasticSolution* solution);

}  // namespace hetd::fem
