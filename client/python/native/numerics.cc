// hetd._native: sparse solvers and lattices.
#include <cmath>
#include <complex>
#include <optional>
#include <string>

#include "client/python/native/binding.h"

namespace hetd::python {
namespace {

template <typename Index, typename Value>
SparseMatrix MakeSparseOf(const Handle& job, ElementType type, int64_t cols,
                          const Array<Index>& starts, const Array<Index>& columns,
                          const Array<Value>& values) {
  const CsrView<Index, Index, Value> csr{cols, Flat(starts), Flat(columns), Flat(values)};
  return WithoutLock([&] { return SparseMatrix::Create(*job.job(), csr, type); });
}

// SciPy's indices mostly have 32 bits, and widening them would take longer than packing them.
SparseMatrix MakeSparse(const Handle& job, int code, int64_t cols, const py::array& starts,
                        const py::array& columns, const py::array& values) {
  const auto type = static_cast<ElementType>(code);
  if (type == ElementType::kComplexF32 || type == ElementType::kComplexF64)
    return MakeSparseOf<int64_t, std::complex<double>>(job, type, cols, starts, columns, values);
  if (py::isinstance<Array<int32_t>>(starts) && py::isinstance<Array<int32_t>>(columns))
    return MakeSparseOf<int32_t, double>(job, type, cols, starts, columns, values);
  return MakeSparseOf<int64_t, double>(job, type, cols, starts, columns, values);
}

py::array RigidBodyModes(const Array<double>& points, int dimensions) {
  return Owning(Take(NearNullSpace::OfRigidBody(Flat(points), dimensions)).vectors);
}

// The iterations, the residual, the estimate of the error, and the warnings.
using Iterated = std::tuple<int64_t, double, std::optional<double>, std::vector<std::string>>;

Iterated Summary(const IterationReport& report) {
  return {report.iterations, report.relative_residual, report.error_estimate, report.warnings};
}

IterativeSolver MakeIterative(const Handle& job, const SparseMatrix& a, int method,
                              int preconditioner, std::optional<double> tolerance,
                              std::optional<int64_t> max_iterations, int64_t block_size,
                              const Array<double>& modes) {
  const IterationOptions options = {
      .method = static_cast<IterationOptions::Method>(method),
      .tolerance = tolerance,
      .most_iterations = max_iterations,
      .preconditioner = static_cast<Preconditioner>(preconditioner),
      .near_null_space = {block_size, {modes.data(), modes.data() + modes.size()}}};
  return WithoutLock([&] { return IterativeSolver::Create(*job.job(), a, options); });
}

// Where the iterations find no answer, it returns why and how far they came. Otherwise why is
// empty. The last two are the preconditioner that was used, and why that is not multigrid.
std::tuple<std::string, Iterated, int, std::string> Iterate(const IterativeSolver& solver,
                                                            const Handle& handle, const Tile& b,
                                                            const Tile& x,
                                                            const std::vector<std::string>& on) {
  const auto job = handle.job();
  IterationReport last{.relative_residual = NAN};
  const auto note = [&](int64_t iterations, double residual) {
    last = {.iterations = iterations, .relative_residual = residual};
  };
  const absl::StatusOr<IterationReport> report =
      Interruptibly(RunOptions{.on = on},
                    [&](const auto& given) { return solver.Solve(*job, b, x, given, note); });
  if (absl::IsFailedPrecondition(report.status()))
    return {std::string(report.status().message()), Summary(last), 0, ""};
  const IterationReport solved = Take(report);
  return {"", Summary(solved), static_cast<int>(solved.preconditioning.used),
          solved.preconditioning.fallback};
}

using Side = std::optional<std::tuple<int, Vector3, double>>;  // A kind, a velocity and a density.

Lattice MakeLattice(const Handle& job, const std::vector<int64_t>& size, int type, double tau,
                    int collision, const Vector3& force, const std::array<Side, 6>& sides,
                    const Array<uint8_t>& solid) {
  Geometry geometry{.solid = {Flat(solid).begin(), Flat(solid).end()}};
  for (size_t i = 0; i < sides.size(); ++i) {
    if (!sides[i]) continue;
    const auto& [kind, velocity, density] = *sides[i];
    geometry.sides[i] = geometry.Add(
        {.kind = static_cast<Surface::Kind>(kind),
         .velocity = velocity,
         .density = density,
         .stabilises_backflow =
             static_cast<Collision>(collision) == Collision::kCumulant && density == 1});
  }
  const py::gil_scoped_release unlocked;
  LatticeSpec spec = {size, static_cast<ElementType>(type), tau, static_cast<Collision>(collision),
                      force};
  spec.storage = BestStorage(spec, geometry);
  return Take(Lattice::Create(*job.job(), spec, geometry));
}

// `fields` has the shape (4, NZ, NY, NX): the density, and then the velocity.
void Initialise(const Lattice& lattice, const Array<double>& fields) {
  const auto at = fields.unchecked<4>();
  const py::gil_scoped_release unlocked;
  Take(lattice.Initialise([&](const Cell& cell) {
    const auto [x, y, z] = cell;
    return Flow{at(0, z, y, x), {at(1, z, y, x), at(2, z, y, x), at(3, z, y, x)}};
  }));
}

// With the warnings.
py::tuple Fields(const Lattice& lattice, const Handle& job) {
  auto [fields, warnings] = [&] {
    const py::gil_scoped_release unlocked;
    AwaitTasks(job, In(lattice.clock()));
    const FlowField field = Take(lattice.Fields(*job.job()));
    return std::pair(FieldsOf(field, lattice.spec()), field.Warnings());
  }();
  return py::make_tuple(Owning(std::move(fields)), warnings);
}

}  // namespace

std::vector<double> FieldsOf(const FlowField& field, const LatticeSpec& spec) {
  const auto [nx, ny, nz] = spec.extent();
  const int64_t cells = nx * ny * nz;
  std::vector<double> fields((1 + spec.dimensions()) * cells);
  for (int64_t i = 0; i < cells; ++i) {
    const Flow at = field({i % nx, i / nx % ny, i / nx / ny});
    fields[i] = at.density;
    for (int k = 0; k < spec.dimensions(); ++k) fields[i + (k + 1) * cells] = at.velocity[k];
  }
  return fields;
}

void BindNumerics(py::module_& module) {
  py::class_<SparseMatrix>(module, "SparseMatrix").def(py::init(&MakeSparse));
  py::class_<IterativeSolver>(module, "IterativeSolver")
      .def(py::init(&MakeIterative))
      .def("solve", Iterate, Unlocked());
  module.def("rigid_body_modes", RigidBodyModes);
  py::class_<Lattice>(module, "Lattice")
      .def(py::init(&MakeLattice))
      .def("warnings", [](const Lattice& lattice) { return lattice.Warnings(); })
      .def("steps", &Lattice::Steps)
      .def("initialise", Initialise)
      .def("fields", Fields);
}

}  // namespace hetd::python
