// hetd._native: finite elements on arrays.
#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "client/python/native/binding.h"

namespace hetd::python {
namespace {

// Each with its CellType.
using Blocks = std::vector<std::pair<int, Array<int32_t>>>;
// The faces and the given flux. For a film, the transfer coefficient and the ambient value at each
// quadrature point, which are otherwise empty.
using Surfaces = std::vector<std::tuple<Array<int32_t>, double, Array<double>, Array<double>>>;
// Whether to stabilise, the tolerance, and the most iterations.
using Settings = std::tuple<bool, std::optional<double>, std::optional<int64_t>>;

Mesh MeshOf(const Array<double>& points, const Blocks& blocks, bool has_separate_bodies) {
  Mesh mesh{.points = Flat(points), .has_separate_bodies = has_separate_bodies};
  mesh.blocks.reserve(blocks.size());
  for (const auto& [type, cells] : blocks)
    mesh.blocks.push_back({static_cast<CellType>(type), Flat(cells)});
  return mesh;
}

std::vector<Flux> FluxesOf(const Surfaces& surfaces) {
  std::vector<Flux> fluxes;
  for (const auto& [faces, value, transfers, ambients] : surfaces) {
    fluxes.push_back({.faces = Flat(faces),
                      .nodes_each = static_cast<int>(faces.shape(1)),
                      .value = value,
                      .transfers = Flat(transfers),
                      .ambients = Flat(ambients)});
  }
  return fluxes;
}

FemOptions OptionsOf(const Settings& settings) {
  const auto& [stabilise, tolerance, max_iterations] = settings;
  return {.stabilise = stabilise,
          .tolerance = tolerance,
          .max_iterations = max_iterations,
          .on_progress = [](int64_t, double) { CheckSignals(); }};
}

PreparedMesh Prepare(const Handle& job, const Array<double>& points, const Blocks& blocks,
                     bool has_separate_bodies) {
  const Mesh mesh = MeshOf(points, blocks, has_separate_bodies);
  return WithoutLock([&] { return PreparedMesh::Create(*job.job(), mesh); });
}

py::array PointsOn(const Array<double>& points, const Blocks& blocks, const Array<int32_t>& faces) {
  return Owning(Take(QuadraturePoints(MeshOf(points, blocks, /*has_separate_bodies=*/false),
                                      Flat(faces), static_cast<int>(faces.shape(1)))));
}

// The system's arrays, the volume, where the mesh is not glued, and how many cells need
// stabilising.
py::tuple AssembleOn(const PreparedMesh& mesh, const Array<double>& coefficients,
                     const std::optional<Array<double>>& fixed, bool stabilise) {
  Assembly assembly =
      WithoutLock([&] { return mesh.Assemble(Flat(coefficients), {.stabilise = stabilise}); });
  AssembledSystem& system = assembly.system;
  if (fixed) WithoutLock([&] { return system.Fix(Flat(*fixed)); });
  return py::make_tuple(TakeArrays(system), system.volume, system.unglued,
                        fixed ? assembly.convective_cells : 0);
}

FemSolution SolveScalar(const PreparedMesh& mesh, const Array<double>& coefficients,
                        const Array<double>& fixed, const Surfaces& surfaces,
                        const Array<double>& loads, const Settings& settings) {
  const std::vector<Flux> fluxes = FluxesOf(surfaces);
  return WithoutLock([&] {
    return mesh.Solve(Flat(coefficients), Flat(fixed), fluxes, OptionsOf(settings), Flat(loads));
  });
}

py::array FluxOf(const PreparedMesh& mesh, const Array<double>& coefficients,
                 const FemSolution& solution) {
  return Owning(
      WithoutLock([&] { return mesh.RecoverFlux(Flat(coefficients), solution); }).at_nodes);
}

// u, the stress, von Mises's, the reactions, the iterations and the warnings. `materials` has five
// numbers for each.
py::tuple SolveElastic(const PreparedMesh& mesh, const Array<double>& materials,
                       const Array<double>& fixed, const Array<double>& loads, bool is_plane_stress,
                       const Settings& settings) {
  ElasticProblem problem = {{}, Flat(fixed), Flat(loads), is_plane_stress};
  for (absl::Span<const double> m = Flat(materials); m.size() >= 5; m.remove_prefix(5))
    problem.materials.push_back({m[0], m[1], {m[2], m[3], m[4]}});
  ElasticSolution solution =
      WithoutLock([&] { return SolveElasticity(mesh, problem, OptionsOf(settings)); });
  std::vector<double> von_mises;
  for (size_t at = 0; at < solution.stress.size(); at += 6)
    von_mises.push_back(VonMises(&solution.stress[at]));
  return py::make_tuple(Owning(std::move(solution.u)), Owning(std::move(solution.stress)),
                        Owning(std::move(von_mises)), Owning(std::move(solution.reactions)),
                        solution.iteration.iterations, solution.iteration.warnings);
}

absl::Status CopyTo(const py::handle& given, absl::Span<double> values) {
  const auto array = given.cast<Array<double>>();
  if (array.size() != std::ssize(values))
    return absl::InvalidArgumentError("a condition has changed its number of values");
  std::ranges::copy(Flat(array), values.begin());
  return absl::OkStatus();
}

// conditions(time) gives the fixed values and the loads, and ambients(time, surface) that one's
// values. The stepper only borrows them, since it is copied and freed without the lock.
TimeStepper MakeStepper(const PreparedMesh& mesh, const Array<double>& coefficients,
                        const Array<double>& capacities, const Array<double>& fixed,
                        const Surfaces& surfaces, py::handle conditions, py::handle ambients,
                        double time_step, const Settings& settings) {
  TransientProblem problem = {Flat(coefficients), Flat(capacities), Flat(fixed),
                              FluxesOf(surfaces)};
  if (!conditions.is_none()) {
    problem.conditions = [conditions](double time, absl::Span<double> values,
                                      absl::Span<double> loads) {
      const py::gil_scoped_acquire locked;
      const py::tuple both = conditions(time);
      absl::Status status = CopyTo(both[0], values);
      status.Update(CopyTo(both[1], loads));
      return status;
    };
  }
  if (!ambients.is_none()) {
    problem.ambients = [ambients](double time, size_t surface, absl::Span<double> values) {
      const py::gil_scoped_acquire locked;
      const py::object given = ambients(time, surface);
      return given.is_none() ? absl::OkStatus() : CopyTo(given, values);
    };
  }
  return WithoutLock(
      [&] { return TimeStepper::Create(mesh, problem, time_step, OptionsOf(settings)); });
}

FemSolution Step(TimeStepper& stepper, const Array<double>& u, double time) {
  return WithoutLock([&] { return stepper.Step(Flat(u), time); });
}

}  // namespace

void BindFem(py::module_& module) {
  const auto copy_of = [](std::vector<double> FemSolution::* member) {
    return [member](const FemSolution& solution) { return Owning(solution.*member); };
  };
  py::class_<FemSolution>(module, "FemSolution")
      .def("u", copy_of(&FemSolution::u))
      .def("reactions", copy_of(&FemSolution::reactions))
      .def("inflows", copy_of(&FemSolution::inflows))
      .def("totals",
           [](const FemSolution& s) { return std::tuple(s.source, s.absorbed, s.stored); })
      .def("iterations", [](const FemSolution& s) { return s.iteration.iterations; })
      .def("warnings", [](const FemSolution& s) { return s.iteration.warnings; });
  py::class_<PreparedMesh>(module, "PreparedMesh")
      .def(py::init(&Prepare))
      .def("assemble", AssembleOn)
      .def("solve", SolveScalar)
      .def("flux", FluxOf)
      .def("solve_elasticity", SolveElastic);
  // Counting itself as 1, arguments 7 and 8 are the two functions.
  py::class_<TimeStepper>(module, "TimeStepper")
      .def(py::init(&MakeStepper), py::keep_alive<1, 7>(), py::keep_alive<1, 8>())
      .def("step", Step);
  module.def("quadrature_points", PointsOn);
}

}  // namespace hetd::python
