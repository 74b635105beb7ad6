// hetd._native: the libraries' computations on files.
#include "client/reports/computations.h"

#include <map>
#include <variant>

#include "base/status_macros.h"
#include "client/fem/options.h"
#include "client/formats/views.h"
#include "client/python/native/library_call.h"
#include "hetd/graphs/kernel_file.h"

namespace hetd::python {
namespace {

void GetIteration(const py::dict& keywords, linear::IterationSettings& settings) {
  Get(keywords, "preconditioner", settings.preconditioner);
  Get(keywords, "tolerance", settings.tolerance);
  Get(keywords, "max_iterations", settings.max_iterations);
}

// Its first `rows`, by columns.
py::array ValuesOf(const Buffer& buffer, int64_t rows) {
  return formats::WithNumberType(buffer.type(), [&]<typename T>(T) {
    const View<const T> view = Take(buffer.Read<T>());
    std::vector<T> values(rows * view.cols());
    for (int64_t j = 0; j < view.cols(); ++j) std::copy_n(&view(0, j), rows, &values[j * rows]);
    return Owning(std::move(values));
  });
}

// The report, X or None, and its rank.
py::tuple SolveFiles(const Handle& handle, const py::dict& keywords) {
  linear::Options options;
  Get(keywords, "a", options.a);
  Get(keywords, "b", options.b);
  Get(keywords, "output", options.output);
  Get(keywords, "method", options.method);
  Get(keywords, "precision", options.precision);
  Get(keywords, "seed", options.seed);
  Get(keywords, "tile", options.tile);
  Get(keywords, "dot", options.dot);
  GetIteration(keywords, options.iteration);
  Get(keywords, "block_size", options.block_size);
  Get(keywords, "near_null_space", options.near_null_space);
  Get(keywords, "name", options.keep_as);
  Get(keywords, "readers", options.publish.readers);
  Get(keywords, "public", options.publish.is_public);
  absl::Duration lifetime;
  Get(keywords, "lifetime", lifetime);
  if (lifetime > absl::ZeroDuration()) options.publish.lifetime = lifetime;

  const auto job = handle.job();
  const linear::Solution solution =
      CallLibrary(keywords, [&](const Control& control) -> absl::StatusOr<linear::Solution> {
        HETD_ASSIGN_OR_RETURN(linear::System system, linear::System::Open(options));
        return std::move(system).Run(*job, control);
      });
  py::object x = py::none();
  if (solution.x) x = ValuesOf(*solution.x, solution.cols);
  return py::make_tuple(ToPython(reports::OfSolution(solution)), x, solution.rank);
}

// Text, a number, or an array of doubles.
fem::Values FemValuesOf(py::handle given) {
  if (py::isinstance<py::bytes>(given)) return given.cast<std::string>();
  if (py::isinstance<py::float_>(given)) return given.cast<double>();
  const auto array = given.cast<py::array_t<double, py::array::c_style | py::array::forcecast>>();
  return std::vector<double>(array.data(), array.data() + array.size());
}

std::vector<fem::GroupValues> GroupValuesOf(const py::dict& given) {
  std::vector<fem::GroupValues> all;
  all.reserve(given.size());
  for (const auto& [group, values] : given)
    all.push_back({group.cast<std::string>(), FemValuesOf(values)});
  return all;
}

// The result's fields, by their names in Python.
py::dict TakeFields(fem::Result& result) {
  py::dict fields;
  if (result.solution) {
    fields["u"] = Owning(std::move(result.solution->u));
    fields["flux"] = Owning(std::move(result.flows.flux));
  } else if (result.elastic) {
    fields["u"] = Owning(std::move(result.elastic->u));
    fields["stress"] = Owning(std::move(result.elastic->stress));
    fields["von_mises"] = Owning(std::move(result.forces.von_mises));
  }
  return fields;
}

// The report; the fields; and the system's arrays or None.
py::tuple RunFem(const Handle& handle, const py::dict& keywords) {
  fem::Options options = {.materials = GroupValuesOf(keywords["materials"])};
  for (const fem::GroupOption& option : fem::GroupOptions())
    options.*option.member = GroupValuesOf(keywords[option.name]);
  if (!keywords["coefficients"].is_none())
    options.coefficients = FemValuesOf(keywords["coefficients"]);
  if (!keywords["initial"].is_none()) options.initial = FemValuesOf(keywords["initial"]);
  Get(keywords, "mesh", options.mesh);
  Get(keywords, "case", options.case_file);
  Get(keywords, "order", options.order);
  Get(keywords, "time", options.time);
  Get(keywords, "time_step", options.time_step);
  Get(keywords, "plane", options.plane);
  Get(keywords, "gravity", options.gravity);
  Get(keywords, "probes", options.probes);
  Get(keywords, "every", options.every);
  Get(keywords, "series", options.series);
  Get(keywords, "picture", options.picture);
  Get(keywords, "separate_bodies", options.separate_bodies);
  Get(keywords, "solve", options.solve);
  Get(keywords, "stabilisation", options.stabilisation);
  Get(keywords, "precision", options.precision);
  Get(keywords, "method", options.method);
  GetIteration(keywords, options.iteration);
  Get(keywords, "output", options.outputs);
  Get(keywords, "wedges", options.wedges);
  Get(keywords, "matrix", options.matrix);
  Get(keywords, "rhs", options.rhs);

  const auto job = handle.job();
  std::optional<fem::Model> model;
  fem::Result result =
      CallLibrary(keywords, [&](const Control& control) -> absl::StatusOr<fem::Result> {
        HETD_ASSIGN_OR_RETURN(model, fem::Model::Load(std::move(options)));
        return model->Run(*job, control);
      });
  const py::tuple report = ToPython(reports::OfFem(*model, result));
  py::object system = py::none();
  if (result.system) system = TakeArrays(*result.system);
  return py::make_tuple(report, TakeFields(result), system);
}

// `keywords["settings"]` has the text of a case file's keys, which outranks the file.
flow::Settings FlowSettingsOf(const py::dict& keywords) {
  flow::Settings settings;
  std::string case_file;
  std::map<std::string, std::string> keys;
  Get(keywords, "case", case_file);
  Get(keywords, "solid", settings.solid);
  Get(keywords, "vessel", settings.vessel.path);
  Get(keywords, "waveform", settings.vessel.waveform);
  Get(keywords, "settings", keys);
  if (!case_file.empty()) Take(ReadCaseFile(case_file, settings));
  for (const auto& [key, text] : keys) Take(Set(key, text, settings));
  return settings;
}

// The report, and a byte for each cell that is not 0 if it is solid. There are none if none is.
py::tuple VoxeliseCase(const py::dict& keywords) {
  const flow::Settings settings = FlowSettingsOf(keywords);
  flow::Voxelised made = CallLibrary(keywords, [&](const Control&) { return Voxelise(settings); });
  std::vector<uint8_t>& solid = made.geometry.solid;
  const auto [nx, ny, nz] = made.description.spec.extent();
  if (!made.geometry.fluid.empty()) solid.assign(nx * ny * nz, 1);
  for (const auto& [first, length] : made.geometry.fluid)
    std::fill_n(solid.begin() + first[0] + nx * (first[1] + ny * first[2]), length, 0);
  return py::make_tuple(ToPython(reports::OfCase(made.description)), Owning(std::move(solid)));
}

// The fields of the cells that the lattice stores, and their places in the box unless they are all.
py::tuple StoredFields(const flow::Result& result) {
  const LatticeSpec& spec = result.description.spec;
  std::vector<int64_t> places;
  if (spec.storage == Storage::kBox)
    return py::make_tuple(Owning(FieldsOf(result.field, spec)), Owning(std::move(places)));
  const int64_t count = result.description.fluid_cells;
  const Cell extent = spec.extent();
  std::vector<double> values((1 + spec.dimensions()) * count);
  result.field.ForEach([&](const Cell& cell, const Flow& flow) {
    values[places.size()] = flow.density;
    for (int k = 0; k < spec.dimensions(); ++k)
      values[places.size() + (k + 1) * count] = flow.velocity[k];
    places.push_back(cell[0] + extent[0] * (cell[1] + extent[1] * cell[2]));
  });
  return py::make_tuple(Owning(std::move(values)), Owning(std::move(places)));
}

// The report, and those fields.
py::tuple RunFlow(const Handle& handle, const py::dict& keywords) {
  const flow::Settings settings = FlowSettingsOf(keywords);
  flow::Options options;
  Get(keywords, "init", options.init);
  Get(keywords, "restart", options.restart);
  Get(keywords, "output", options.outputs);
  Get(keywords, "picture", options.picture);
  Get(keywords, "every", options.every);
  Get(keywords, "forces", options.forces);
  Get(keywords, "series", options.series);
  Get(keywords, "save_state", options.save_state);
  Get(keywords, "checkpoint", options.checkpoint);
  Get(keywords, "checkpoint_every", options.checkpoint_every);

  const auto job = handle.job();
  const flow::Result result =
      CallLibrary(keywords, [&](const Control& control) -> absl::StatusOr<flow::Result> {
        HETD_ASSIGN_OR_RETURN(auto simulation, flow::Simulation::Create(*job, settings, options));
        return std::move(simulation).Run(control);
      });
  return py::make_tuple(ToPython(reports::OfFlow(result)), StoredFields(result));
}

// The report, and the results, which its JSON cannot hold if they are not finite.
py::tuple RunGraphFile(const Handle& handle, const py::dict& keywords) {
  graphs::GraphOptions options;
  Get(keywords, "path", options.path);
  Get(keywords, "inputs", options.inputs);
  Get(keywords, "outputs", options.outputs);
  Get(keywords, "parameters", options.parameters);
  Get(keywords, "dot", options.dot);
  const auto job = handle.job();
  const graphs::Outcome outcome =
      CallLibrary(keywords, [&](const Control& control) -> absl::StatusOr<graphs::Outcome> {
        HETD_ASSIGN_OR_RETURN(graphs::GraphFile file, graphs::GraphFile::Open(options));
        return std::move(file).Run(*job, control);
      });
  return py::make_tuple(ToPython(reports::OfGraph(outcome)), outcome.results,
                        outcome.integer_results);
}

// Likewise.
py::tuple RunKernelFile(const Handle& handle, const py::dict& keywords) {
  graphs::KernelOptions options;
  Get(keywords, "path", options.path);
  Get(keywords, "name", options.name);
  Get(keywords, "range", options.range);
  Get(keywords, "arguments", options.arguments);
  Get(keywords, "reduce", options.reduce);
  Get(keywords, "save", options.save);
  Get(keywords, "by_tile", options.by_tile);
  Get(keywords, "variants", options.variants);
  Get(keywords, "group_size", options.group_size);
  const auto job = handle.job();
  const graphs::Outcome outcome =
      CallLibrary(keywords, [&](const Control& control) -> absl::StatusOr<graphs::Outcome> {
        HETD_ASSIGN_OR_RETURN(const graphs::KernelFile file, graphs::KernelFile::Open(options));
        return file.Run(*job, control);
      });
  return py::make_tuple(ToPython(reports::OfKernel(outcome)), outcome.results,
                        outcome.integer_results);
}

}  // namespace

void BindComputations(py::module_& module) {
  module.def("solve_files", SolveFiles);
  module.def("run_fem", RunFem);
  module.def("voxelise", VoxeliseCase);
  module.def("run_flow", RunFlow);
  module.def("run_graph_file", RunGraphFile);
  module.def("run_kernel_file", RunKernelFile);
}

}  // namespace hetd::python
