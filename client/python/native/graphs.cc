// hetd._native: kernels, graphs and runs.
#include <complex>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "client/python/native/binding.h"

namespace hetd::python {
namespace {

// A string is a parameter's name.
using Number = std::variant<int64_t, double, std::complex<double>, std::string>;
using Numbers = std::vector<Number>;
// Numbers come first, since pybind11 is slow to find that an object is not of a bound class.
using Arguments = std::vector<std::variant<Number, Tile>>;

Scalar ToScalar(const Number& number) {
  return std::visit(
      []<typename T>(const T& value) -> Scalar {
        if constexpr (std::is_same_v<T, std::string>) {
          return Parameter{value};
        } else {
          return value;
        }
      },
      number);
}

Task MakeTask(const std::string& kernel, const std::vector<std::optional<Tile>>& tiles,
              const Numbers& scalars) {
  Task task{kernel};
  for (const auto& tile : tiles) task.operands.push_back({tile.value_or(Tile())});
  for (const Number& number : scalars) task.scalars.push_back(ToScalar(number));
  return task;
}

Loop MakeLoop(const Source& source, const std::string& name, const Numbers& extents,
              const Arguments& arguments,
              const std::variant<std::monostate, Tile, std::string>& result, int reduction) {
  Loop loop{{source, name}, {}, {}, result, static_cast<Reduction>(reduction)};
  for (const Number& extent : extents) loop.range.extents.push_back(ToScalar(extent));
  for (const auto& argument : arguments) {
    const Tile* const tile = std::get_if<Tile>(&argument);
    loop.arguments.push_back(tile != nullptr ? Argument(*tile)
                                             : Argument(ToScalar(std::get<Number>(argument))));
  }
  return loop;
}

// For each kernel, its parameters' names, types and accesses, which are 0 for a value.
auto Compile(const Handle& job, const Source& source) {
  std::map<std::string, std::vector<std::tuple<std::string, int, int>>> kernels;
  for (const Signature& kernel : Take(job.job()->Compile(source))) {
    auto& parameters = kernels[kernel.name];
    for (const Signature::Parameter& parameter : kernel.parameters) {
      parameters.emplace_back(parameter.name, static_cast<int>(parameter.type),
                              parameter.access ? static_cast<int>(*parameter.access) : 0);
    }
  }
  return kernels;
}

Run Submit(const Handle& job, const Graph& graph, const std::vector<std::string>& on,
           const std::map<std::string, Number>& parameters, double seconds) {
  RunOptions options{.on = on, .timeout = absl::Seconds(seconds)};
  for (const auto& [name, number] : parameters) options.parameters.emplace(name, ToScalar(number));
  return job.job()->Submit(graph, options);
}

// Whether it has ended. Its failure is thrown.
bool Wait(const Run& run, double seconds) {
  if (absl::IsDeadlineExceeded(run.Wait(absl::Seconds(seconds))) && !run.done()) return false;
  Take(run.Wait());
  return true;
}

// Waits for its end, and throws its failure. Ctrl-C cancels it.
void Finish(const Run& run) try {
  absl::Status status = run.Wait(kSignalCheck);
  while (absl::IsDeadlineExceeded(status) && !run.done()) {
    CheckSignals();
    status = run.Wait(kSignalCheck);
  }
  if (!status.ok()) Take(run.Wait());  // It may have ended just after the deadline.
} catch (const py::error_already_set&) {
  run.Cancel();
  throw;
}

// A blocking loop in one call from Python. Returns its value, which is 0 if `reduction` is, and its
// warnings.
std::pair<std::variant<int64_t, double>, std::vector<std::string>> RunLoop(
    const Handle& job, const Source& source, const std::string& name, const Numbers& extents,
    const Arguments& arguments, int reduction, const std::vector<std::string>& on) {
  const Loop loop =
      reduction == 0
          ? MakeLoop(source, name, extents, arguments, {}, static_cast<int>(Reduction::kSum))
          : MakeLoop(source, name, extents, arguments, "result", reduction);
  const Run run = job.job()->Submit(loop, {.on = on});
  Finish(run);
  RunReport report = run.report();
  std::variant<int64_t, double> value;
  if (!report.results.empty()) value = report.results.begin()->second;
  if (!report.integer_results.empty()) value = report.integer_results.begin()->second;
  return {value, std::move(report.warnings)};
}

template <typename Step>
void Add(Graph& graph, const Step& step, const std::vector<std::string>& on) {
  graph.Add(step, {.on = on});
}

void Repeat(Graph& graph, const Graph& body, uint64_t times, const std::optional<Tile>& tile,
            bool is_above, const Number& threshold) {
  std::optional<Until> until;
  if (tile) until = (is_above ? Until::Above : Until::Below)(*tile, ToScalar(threshold));
  graph.Repeat(body, times, until);
}

}  // namespace

void BindGraphs(py::module_& module) {
  py::class_<Source>(module, "Source").def(py::init<std::string>());
  py::class_<Task>(module, "Task").def(py::init(&MakeTask));
  py::class_<Loop>(module, "Loop").def(py::init(&MakeLoop));
  py::class_<Graph>(module, "Graph")
      .def(py::init<>())
      .def("add", Add<Task>)
      .def("add", Add<Loop>)
      .def("repeat", Repeat)
      .def("add_result", [](Graph& graph, const std::string& name, const Tile& tile) {
        graph.AddResult(name, tile);
      });
  py::class_<RunReport>(module, "RunReport")
      .def_readonly("seconds", &RunReport::seconds)
      .def_readonly("tasks", &RunReport::tasks)
      .def_readonly("tasks_by_device", &RunReport::tasks_by_device)
      .def_readonly("bytes_copied", &RunReport::bytes_copied)
      .def_readonly("warnings", &RunReport::warnings)
      .def_readonly("results", &RunReport::results)
      .def_readonly("integer_results", &RunReport::integer_results);
  py::class_<Run>(module, "Run")
      .def("wait", Wait, Unlocked())
      .def("cancel", &Run::Cancel, Unlocked())
      .def("report", &Run::report);
  module.def("compile", Compile, Unlocked());
  module.def("run_loop", RunLoop, Unlocked());
  module.def("submit", Submit, Unlocked());
}

}  // namespace hetd::python
