// hetd._native: solvers, finite elements and lattices.
#include <optional>
#include <string>

#include "client/python/native/binding.h"

namespace hetd::python {
namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <typename T>
absl::Span<const T> Flat(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

template <typename T>
Array<T> Copied(const std::vector<T>& values) {
  return Array<T>(std::ssize(values), values.data());
}

// The reciprocal condition, and whether that leaves no correct digit.
std::pair<double, bool> SolveDense(const Handle& job, const Tile& a, const Tile& b,
                                   const std::string& name, const std::vector<std::string>& on) {
  const std::optional<SolveMethod> method = SolveMethodNamed(name);
  if (!method) {
    throw Failure(
        absl::InvalidArgumentError("the method is lu, lu-nopivot, cholesky, qr or mixed"));
  }
  const SolveReport report =
      Take(Solve(*job.job(), a, b,
                 {.method = *method, .on = on, .on_progress = [](double) { CheckSignals(); }}));
  return {report.rcond, report.singular_to_working_precision};
}

SparseMatrix MakeSparse(const Handle& job, int type, int64_t cols, const Array<int64_t>& starts,
                        const Array<int64_t>& columns, const Array<double>& values) {
  const CsrView<int64_t, int64_t> csr{cols, Flat(starts), Flat(columns), Flat(values)};
  const py::gil_scoped_release unlocked;
  return Take(SparseMatrix::Create(*job.job(), csr, static_cast<ElementType>(type)));
}

std::tuple<bool, int64_t, double> Iterate(const Handle& handle, const SparseMatrix& a,
                                          const Tile& b, const Tile& x, bool is_cg, bool jacobi,
                                          double tolerance,
                                          std::optional<int64_t> most_iterations) {
  using enum IterationOptions::Method;
  const auto job = handle.job();
  const IterativeSolver solver = Take(IterativeSolver::Create(
      *job, a, {is_cg ? kCg : kBicgstab, jacobi, tolerance, most_iterations}));
  const IterationReport report =
      Take(solver.Solve(*job, b, x, {}, [](int64_t, double) { CheckSignals(); }));
  return {report.converged, report.iterations, report.relative_residual};
}

// The matrix's values, columns and starts, the right-hand side and the volume.
py::tuple AssembleMesh(const Handle& job, const Array<double>& points,
                       const std::vector<Array<int32_t>>& blocks, const Array<double>& coefficients,
                       const std::optional<Array<double>>& fixed) {
  Mesh mesh{Flat(points)};
  for (const Array<int32_t>& cells : blocks)
    mesh.blocks.push_back({static_cast<CellType>(cells.shape(1)), Flat(cells)});
  AssembledSystem system;
  {
    const py::gil_scoped_release unlocked;
    system = Take(Assemble(mesh, Take(Integrate(*job.job(), mesh, Flat(coefficients)))));
    if (fixed) Take(system.Fix(Flat(*fixed)));
  }
  return py::make_tuple(Copied(system.values), Copied(system.columns), Copied(system.starts),
                        Copied(system.rhs), system.volume);
}

using Side = std::optional<std::tuple<int, Vector3, double>>;  // A kind, a velocity and a density.

Lattice MakeLattice(const Handle& job, const std::vector<int64_t>& size, int type, double tau,
                    bool is_trt, const Vector3& force, const std::array<Side, 6>& sides,
                    const Array<uint8_t>& solid) {
  Geometry geometry{.solid = {Flat(solid).begin(), Flat(solid).end()}};
  for (size_t i = 0; i < sides.size(); ++i) {
    if (!sides[i]) continue;
    const auto& [kind, velocity, density] = *sides[i];
    geometry.sides[i] = geometry.Add(
        {.kind = static_cast<Surface::Kind>(kind), .velocity = velocity, .density = density});
  }
  const py::gil_scoped_release unlocked;
  return Take(Lattice::Create(*job.job(),
                              {size, static_cast<ElementType>(type), tau,
                               is_trt ? Collision::kTrt : Collision::kBgk, force},
                              geometry));
}

// Fields are arrays of shape (4, NZ, NY, NX): the density, and then the velocity.
void Initialise(const Lattice& lattice, const Array<double>& fields) {
  const auto at = fields.unchecked<4>();
  const py::gil_scoped_release unlocked;
  Take(lattice.Initialise([&](const Cell& cell) {
    const auto [x, y, z] = cell;
    return Flow{at(0, z, y, x), {at(1, z, y, x), at(2, z, y, x), at(3, z, y, x)}};
  }));
}

// With the warnings.
std::pair<Array<double>, std::vector<std::string>> Fields(const Lattice& lattice,
                                                          const Handle& job) {
  const auto [nx, ny, nz] = lattice.spec().extent();
  Array<double> fields({int64_t{4}, nz, ny, nx});
  double* const values = fields.mutable_data();
  std::vector<std::string> warnings;
  {
    const py::gil_scoped_release unlocked;
    AwaitTasks(job, In(lattice.clock()));
    const FlowField field = Take(lattice.Fields(*job.job()));
    for (int64_t i = 0, cells = nx * ny * nz; i < cells; ++i) {
      const Flow flow = field({i % nx, i / nx % ny, i / nx / ny});
      values[i] = flow.density;
      for (int k = 0; k < 3; ++k) values[i + (k + 1) * cells] = flow.velocity[k];
    }
    warnings = field.Warnings();
  }
  return {fields, warnings};
}

}  // namespace

void BindNumerics(py::module_& module) {
  module.def("solve", SolveDense, Unlocked());
  py::class_<SparseMatrix>(module, "SparseMatrix").def(py::init(&MakeSparse));
  module.def("iterate", Iterate, Unlocked());
  module.def("assemble", AssembleMesh);
  py::class_<Lattice>(module, "Lattice")
      .def(py::init(&MakeLattice))
      .def("warnings", [](const Lattice& lattice) { return lattice.Warnings(); })
      .def("steps", &Lattice::Steps)
      .def("initialise", Initialise)
      .def("fields", Fields);
}

}  // namespace hetd::python
