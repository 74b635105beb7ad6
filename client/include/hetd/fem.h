// Finite elements for scalar convection, diffusion and reaction, on arrays of your own: stage by
// stage, or all at once by SolveFem, or many times over on a PreparedMesh. The work is done by the
// job's executor. docs/finite-elements.md has the mathematics. See also time_stepper.h and
// elasticity.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/buffer.h"
#include "hetd/job.h"
#include "hetd/operations/fem.h"
#include "hetd/sparse.h"
#include "hetd/task.h"

namespace hetd {

// For one cell: C, which is 4 x 4, by rows; and then d.
inline constexpr int kCoefficients = 20;

// Each is its number of nodes, plus 100 for a plane cell. A mesh's cells have one dimension and one
// order.
enum class CellType : uint8_t {
  kTetrahedron = 4,
  kPyramid = 5,
  kPrism = 6,
  kHexahedron = 8,
  kTetrahedron10 = 10,
  kPyramid13 = 13,
  kPyramid14 = 14,
  kPrism15 = 15,
  kPrism18 = 18,
  kHexahedron20 = 20,
  kHexahedron27 = 27,
  kTriangle = 103,
  kQuadrangle = 104,
  kTriangle6 = 106,
  kQuadrangle8 = 108,
  kQuadrangle9 = 109
};

struct CellBlock {
  int nodes_each() const { return static_cast<int>(type) % 100; }
  int dimension() const { return 3 - static_cast<int>(type) / 100; }
  int64_t size() const { return std::ssize(nodes) / nodes_each(); }

  CellType type;
  absl::Span<const int32_t> nodes;  // Of each cell in turn, from 0: Gmsh's order, or its mirror.
  // Optional, for each cell: the number of its set of coefficients, and what messages call it.
  absl::Span<const int32_t> sets = {};
  absl::Span<const int64_t> tags = {};
};

struct Mesh {
  int64_t node_count() const { return std::ssize(points) / 3; }

  absl::Span<const double> points;  // x, y and z of each node in turn. A plane mesh has one z.
  std::vector<CellBlock> blocks;
  // Whether it is meant that cells may touch or overlap without sharing their nodes.
  bool has_separate_bodies = false;
};

// Whether the nodes of one of the mesh's cells are in the mirror image of Gmsh's order. They must
// be in range.
bool IsMirrored(const Mesh& mesh, absl::Span<const int32_t> nodes);

// A block's results, with a column for each cell.
struct Elements {
  Buffer matrices;  // By rows: entry (i, j) is in row i * nodes + j, and i is the test function.
  Buffer loads;
  Buffer volumes;
};

struct Integrals {
  std::vector<std::optional<Elements>> blocks;  // None for an empty block.
  RunReport run;
};

// `coefficients` has sets of 20. A block with no `sets` takes the only one, or else one for each
// cell of the mesh, block after block. Refuses an index out of range with its position, and a
// tangled or flat cell by name. After `options.timeout` the result is DeadlineExceeded.
absl::StatusOr<Integrals> Integrate(const Job& job, const Mesh& mesh,
                                    absl::Span<const double> coefficients,
                                    ElementType type = ElementType::kF64,
                                    const RunOptions& options = {});

// The same for one block that lies in buffers already, as a step of a graph. Each tile has a
// compact column for each point, cell or set. Without `sets`, there is one set for all or one for
// each cell.
inline Task IntegrateCells(const Tile& points, const Tile& cells, const Tile& coefficients,
                           const Elements& out, const std::optional<Tile>& sets = {},
                           int dimension = 3) {
  const auto& [matrices, loads, volumes] = out;
  return sets ? IntegrateBySetTask(matrices, loads, volumes, points, cells, coefficients, *sets,
                                   dimension)
              : IntegrateTask(matrices, loads, volumes, points, cells, coefficients, dimension);
}

// K u = f, with a row for each node and each row's columns ascending.
struct AssembledSystem {
  CsrView<> matrix() const { return {std::ssize(rhs), starts, columns, values}; }

  // Each of `faces` has the nodes of a cell's face, or of a plane cell's edge, in Gmsh's order.
  // `flux` is the inward one: ∂u/∂n times the diffusion.
  absl::Status AddFlux(const Mesh& mesh, absl::Span<const int32_t> faces, int nodes_each,
                       double flux);

  // Makes u equal `fixed` at each node where that is not NaN, and keeps the matrix's symmetry. Add
  // the fluxes first. A node that no cell uses becomes 0. Refuses an unglued mesh, and a connected
  // part that has neither a fixed node nor a reaction.
  absl::Status Fix(absl::Span<const double> fixed);

  std::vector<int64_t> starts;
  std::vector<int32_t> columns;
  std::vector<double> values;
  std::vector<double> rhs;
  double volume = 0;
  std::string unglued;  // Where cells touch without sharing their nodes, for a person; or empty.
};

// Runs in the job that has the integrals. Each sum is taken in f64, in an order that the mesh
// fixes, so the result repeats bit for bit on any number of cores. Refuses cells that are folded
// over their neighbours, and integrals that have overflowed.
absl::StatusOr<AssembledSystem> Assemble(const Mesh& mesh, const Integrals& integrals);

// What to integrate in the place of a mesh and its coefficients. The mesh points into the caller's.
struct Stabilised {
  Mesh mesh;
  std::vector<double> coefficients;
  int64_t cells = 0;  // How many have changed.
};

// Adds streamline upwinding (SUPG) in each cell whose Péclet number is above 1. It is empty if
// there is none.
absl::StatusOr<std::optional<Stabilised>> Stabilise(const Mesh& mesh,
                                                    absl::Span<const double> coefficients);

// As for AddFlux. What flows in is value + transfer × (ambient − u).
struct Flux {
  absl::Span<const int32_t> faces;
  int nodes_each;
  double value;
  double transfer = 0;
  double ambient = 0;
  // Optional, in the place of those two: a value at each of the faces' QuadraturePoints.
  absl::Span<const double> transfers = {};
  absl::Span<const double> ambients = {};
};

// x, y and z of each quadrature point of each face in turn.
absl::StatusOr<std::vector<double>> QuadraturePoints(const Mesh& mesh,
                                                     absl::Span<const int32_t> faces,
                                                     int nodes_each);

struct FemProblem {
  Mesh mesh;
  absl::Span<const double> coefficients;  // As for Integrate.
  absl::Span<const double> fixed;         // For each node, its value or NaN.
  std::vector<Flux> fluxes = {};
  absl::Span<const double> loads = {};  // Optional, for each node: what is added to f.
};

struct FemOptions {
  double ToleranceIn(ElementType used) const {
    return tolerance.value_or(used == ElementType::kF32 ? 1e-5 : 1e-10);
  }

  ElementType type = ElementType::kF64;
  bool stabilise = true;
  // By default CG, unless some C is unsymmetric or a reaction negative.
  std::optional<IterationOptions::Method> method = {};
  Preconditioner preconditioner = Preconditioner::kAuto;
  std::optional<double> tolerance = {};
  std::optional<int64_t> max_iterations = {};
  RunOptions run = {};
  IterativeSolver::Progress on_progress = {};
};

struct FemSolution {
  std::vector<double> u;
  // What rounding has taken from each value of u. In a good conductor, it may hold all the
  // gradient.
  std::vector<double> remainder;
  std::vector<double> reactions;  // What flows in at each fixed node. It is 0 at the others.
  std::vector<double> inflows;    // Through the faces of each Flux.
  // Totals over the cells: of the coefficients' sources, of what convection and reaction take away,
  // and of the capacity times ∂u/∂t.
  double source = 0, absorbed = 0, stored = 0;
  double volume = 0;
  int64_t entries = 0;  // Of the assembled matrix.
  int64_t stabilised_cells = 0;
  IterationOptions::Method method = IterationOptions::Method::kCg;
  IterationReport iteration;  // The last solve's, with the iterations of all.
  std::vector<RunReport> runs;
};

// Does all that `het fem` does, and refuses what the stages refuse. Beyond them, it keeps
// convection from overshooting, and the answer's digits whatever the boundary's values and the
// contrast between materials.
absl::StatusOr<FemSolution> SolveFem(const Job& job, const FemProblem& problem,
                                     const FemOptions& options = {});

struct AssemblyOptions {
  ElementType type = ElementType::kF64;  // Of the integration.
  bool stabilise = false;                // As Stabilise does.
  RunOptions run = {};
};

struct Assembly {
  AssembledSystem system;
  int64_t convective_cells = 0;  // Those whose Péclet number is above 1.
  RunReport run;
};

// x, y and z of minus the diffusion times ∇u, as the mean of one material's cells round a node.
struct RecoveredFlux {
  std::vector<double> at_nodes;  // Where materials meet, the greatest.
  std::vector<double> at_sides;  // That of each side's cell.
};

// A handle on the executor's copy of a mesh, which has been checked and has its sparsity pattern.
// It never changes. Keep it to assemble or solve several problems on one mesh.
class PreparedMesh {
 public:
  // Refuses an index out of range or a point that is not finite, with its position. Cells that are
  // flat, tangled or folded are refused when the mesh is used.
  static absl::StatusOr<PreparedMesh> Create(const Job& job, const Mesh& mesh,
                                             const RunOptions& options = {});

  int64_t node_count() const { return node_count_; }
  int dimension() const { return 3 - static_cast<int>(type_) / 100; }
  // Of its matrices.
  int64_t entries() const { return entries_; }
  // Where cells touch without sharing their nodes, for a person; or empty.
  const std::string& unglued() const { return unglued_; }
  // The run that prepared it.
  const RunReport& run() const { return run_; }
  // For the operations in hetd/operations/fem.h.
  const Buffer& handle() const { return handle_; }

  // Integrate and then Assemble, but quicker, and without all element matrices in memory at once.
  absl::StatusOr<Assembly> Assemble(absl::Span<const double> coefficients,
                                    const AssemblyOptions& options = {}) const;

  // SolveFem on this mesh.
  absl::StatusOr<FemSolution> Solve(absl::Span<const double> coefficients,
                                    absl::Span<const double> fixed,
                                    const std::vector<Flux>& fluxes = {},
                                    const FemOptions& options = {},
                                    absl::Span<const double> loads = {}) const;

  // It reads the solution's `u`, and its `remainder` unless that is empty. `sides` has pairs of a
  // node and one of its cells, which are numbered block after block.
  absl::StatusOr<RecoveredFlux> RecoverFlux(absl::Span<const double> coefficients,
                                            const FemSolution& solution,
                                            absl::Span<const int32_t> sides = {},
                                            const RunOptions& options = {}) const;

 private:
  friend class TimeStepper;

  explicit PreparedMesh(Buffer handle) : handle_(std::move(handle)) {}

  Buffer handle_;
  CellType type_ = CellType::kTetrahedron;  // The one that says most about its faces.
  int64_t node_count_ = 0;
  int64_t cell_count_ = 0;
  int64_t entries_ = 0;
  std::string unglued_;
  RunReport run_;
};

}  // namespace hetd
