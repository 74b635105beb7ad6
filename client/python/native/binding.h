// What the parts of hetd._native share. It is a thin layer: the package's Python has the interface.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/sdk/workspace.h"
#include "hetd/hetd.h"

namespace hetd::python {

namespace py = pybind11;

// Becomes a hetd.Error. It may be thrown without the interpreter's lock.
struct Failure : std::exception {
  explicit Failure(absl::Status given) : status(std::move(given)) {}
  absl::Status status;
};

inline void Take(absl::Status status) {
  if (!status.ok()) throw Failure(std::move(status));
}
template <typename T>
T Take(absl::StatusOr<T> result) {
  Take(result.status());
  return *std::move(result);
}

// Lets other threads run, for a call that may wait and that touches no Python object.
using Unlocked = py::call_guard<py::gil_scoped_release>;

// The same within a function. It returns the value of `call()`.
template <typename Call>
auto WithoutLock(const Call& call) {
  const py::gil_scoped_release unlocked;
  return Take(call());
}

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <typename T>
absl::Span<const T> Flat(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

// A flat array that owns the values.
template <typename T>
py::array Owning(std::vector<T> values) {
  auto held = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(held.get(),
                          [](void* gone) { delete static_cast<std::vector<T>*>(gone); });
  const std::vector<T>& kept = *held.release();
  // With its stride: pybind11 before 2.12 would look for that where NumPy 2 no longer keeps it.
  return py::array_t<T>({std::ssize(kept)}, {ssize_t{sizeof(T)}}, kept.data(), owner);
}

// Takes its values, columns, starts and right-hand side.
inline py::tuple TakeArrays(AssembledSystem& system) {
  return py::make_tuple(Owning(std::move(system.values)), Owning(std::move(system.columns)),
                        Owning(std::move(system.starts)), Owning(std::move(system.rhs)));
}

// For each cell the density, then for each the first component of the velocity, and so on.
std::vector<double> FieldsOf(const FlowField& field, const LatticeSpec& spec);

// A job that can be closed while other threads use it. It ends when they have returned.
class Handle {
 public:
  explicit Handle(Job job)
      : job_(std::shared_ptr<const Job>(
            new Job(std::move(job)), [outcome = outcome_](const Job* last) {
              if (const std::shared_ptr<const absl::Status> given = outcome->load())
                last->Close(*given);
              delete last;
            })) {}

  std::shared_ptr<const Job> job() const {
    if (auto job = job_.load()) return job;
    throw Failure(absl::FailedPreconditionError("the job is closed"));
  }
  internal::Workspace& workspace() const { return workspace_; }

  // `failure` is empty for a job that is done, and nothing leaves that to the job's last run.
  void Close(const std::optional<std::string>& failure) {
    if (failure) {
      outcome_->store(std::make_shared<const absl::Status>(
          failure->empty() ? absl::OkStatus() : absl::UnknownError(*failure)));
    }
    workspace_.Close();
    job_.store(nullptr);
  }

 private:
  using Outcome = std::atomic<std::shared_ptr<const absl::Status>>;

  const std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
  std::atomic<std::shared_ptr<const Job>> job_;
  mutable internal::Workspace workspace_;
};

// How often a wait looks for Ctrl-C.
inline constexpr absl::Duration kSignalCheck = absl::Milliseconds(100);

// Without the interpreter's lock. It throws what a signal's handler has raised.
inline void CheckSignals() {
  const py::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// Without the interpreter's lock. Returns `call(options)`, with an `is_cancelled` among the options
// by which Ctrl-C cancels the run. That is then thrown.
template <typename Options, typename Call>
auto Interruptibly(Options options, const Call& call) {
  std::optional<py::error_already_set> raised;
  options.is_cancelled = [&] {
    const py::gil_scoped_acquire locked;
    if (!raised && PyErr_CheckSignals() != 0) raised.emplace();
    return raised.has_value();
  };
  auto result = call(options);
  if (raised) throw *std::move(raised);
  return result;
}

// Waits for the tasks that a view would wait for. Unlike that wait, Ctrl-C ends this one.
inline void AwaitTasks(const Handle& job, const Operand& operand) {
  const Run run = job.job()->Submit(Noop({operand}));
  while (absl::IsDeadlineExceeded(run.Wait(kSignalCheck)) && !run.done()) CheckSignals();
}

void BindComputations(py::module_& module);
void BindDense(py::module_& module);
void BindFem(py::module_& module);
void BindFiles(py::module_& module);
void BindGraphs(py::module_& module);
void BindNode(py::module_& module);
void BindNumerics(py::module_& module);
void BindSpectrumFiles(py::module_& module);

}  // namespace hetd::python
