// hetd._native: jobs, buffers and views.
#include <cstdlib>
#include <optional>
#include <string>
#include <type_traits>

#include "client/formats/views.h"
#include "client/python/native/binding.h"
#include "client/sdk/detachable_pages.h"

namespace hetd::python {
namespace {

// A view of any type. Its pages stay mapped for as long as this object lives, closed or not.
struct AnyView {
  template <typename T>
  explicit AnyView(View<T> view)
      : data(reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(view.data()))),
        shape{view.rows(), view.cols()},
        strides{view.row_stride() * int64_t{sizeof(T)}, view.col_stride() * int64_t{sizeof(T)}},
        hold(std::make_shared<View<T>>(std::move(view))) {}

  void Close() {
    pages.Detach();
    hold = nullptr;
  }

  std::byte* data;
  std::vector<int64_t> shape, strides;
  std::shared_ptr<void> hold;
  std::optional<Buffer> buffer;
  internal::DetachablePages pages;
};

absl::StatusOr<AnyView> OpenAny(const Buffer& buffer, Access access, const ViewOptions& options) {
  const auto erased = [](auto view) -> absl::StatusOr<AnyView> {
    if (!view.ok()) return view.status();
    return AnyView(*std::move(view));
  };
  return formats::WithElementType(buffer.type(), [&]<typename T>(T) {
    if (access == Access::kRead) return erased(buffer.Read<T>(options));
    return erased(access == Access::kWrite ? buffer.Overwrite<T>(options)
                                           : buffer.Write<T>(options));
  });
}

AnyView Open(const Buffer& buffer, const Handle& job, const Tile& tile, Access access) {
  absl::StatusOr<AnyView> view = OpenAny(buffer, access, {tile, 5 * kSignalCheck});
  if (!absl::IsDeadlineExceeded(view.status())) return Take(std::move(view));
  AwaitTasks(job, access == Access::kRead ? In(tile) : InOut(tile));
  return Take(OpenAny(buffer, access, {.tile = tile}));
}

// `may_escape` if the user is to have its array, who may keep that or a slice of it.
AnyView OpenView(const Buffer& buffer, const Handle& job, const Tile& tile, int number,
                 bool may_escape) {
  const auto access = static_cast<Access>(number);
  AnyView view = Open(buffer, job, tile, access);
  view.buffer = buffer;
  if (!may_escape) return view;
  view.pages = Take(internal::DetachablePages::Map(buffer, tile, access, view.data));
  view.data = view.pages.data();
  return view;
}

void Raise(std::exception_ptr thrown) try {  // NOLINT(performance-unnecessary-value-param)
  if (thrown) std::rethrow_exception(thrown);
} catch (const Failure& failure) {
  const py::object error = py::module_::import("hetd._errors")
                               .attr("error_for")(absl::StatusCodeToString(failure.status.code()),
                                                  py::bytes(std::string(failure.status.message())));
  PyErr_SetObject(py::type::of(error).ptr(), error.ptr());
}

void BindData(py::module_& module) {
  py::class_<Tile>(module, "Tile")
      .def("block", &Tile::Block)
      .def("transposed", &Tile::Transposed)
      .def("conjugated", &Tile::Conjugated);
  py::class_<AnyView>(module, "View")
      .def("array",
           [](const py::object& owner, const py::dtype& type) {
             const auto& view = owner.cast<const AnyView&>();
             return py::array(type, view.shape, view.strides, view.data, owner);
           })
      .def("close", &AnyView::Close, Unlocked());
  py::class_<Buffer>(module, "Buffer")
      .def("tile", &Buffer::tile, py::return_value_policy::copy)
      .def("open", OpenView, Unlocked());
}

// Whether the job is alive and within reach. An empty graph needs no device.
bool Answers(const Handle& job, double seconds) {
  return job.job()->Submit(Graph()).Wait(absl::Seconds(seconds)).ok();
}

// The variables' values as the SDK sees them. os.environ misses what os.putenv or C has set.
py::list Environment(const std::vector<std::string>& names) {
  py::list values;
  for (const std::string& name : names) {
    const char* const value = std::getenv(name.c_str());
    values.append(py::bytes(value == nullptr ? "" : value));
  }
  return values;
}

void BindJobs(py::module_& module) {
  const auto open = [](const std::string& address, int job_class, const std::string& name,
                       const std::string& policy, const std::optional<Journal>& journal) {
    const py::gil_scoped_release unlocked;
    return std::make_unique<Handle>(Take(Job::Open({.address = address,
                                                    .policy = policy,
                                                    .journal = journal,
                                                    .job_class = static_cast<JobClass>(job_class),
                                                    .name = name})));
  };
  const auto create = [](const Handle& job, int type, int64_t rows, int64_t cols, bool by_rows,
                         bool scratch) {
    return Take(job.workspace().CreateBuffer(
        *job.job(),
        {static_cast<ElementType>(type),
         rows,
         cols,
         {.layout = by_rows ? Layout::kRowMajor : Layout::kColumnMajor, .scratch = scratch}}));
  };
  const auto borrow = [](const Handle& job, int type, int64_t rows, int64_t cols) {
    return Take(job.workspace().Borrow(*job.job(), static_cast<ElementType>(type), rows, cols));
  };
  const auto give_back = [](const Handle& job, const Buffer& buffer) {
    job.workspace().GiveBack(buffer);
  };
  const auto devices = [](const Handle& handle) {
    std::vector<std::tuple<std::string, std::string, std::string, int64_t>> all;
    for (const auto job = handle.job(); const DeviceInfo& device : job->inventory().devices)
      all.emplace_back(device.name, device.backend, device.model, device.memory_bytes);
    return all;
  };
  py::class_<Handle>(module, "Job")
      .def(py::init(open))
      .def("close", &Handle::Close, Unlocked())
      .def("id", [](const Handle& job) { return job.job()->id(); })
      .def("answers", Answers, Unlocked())
      .def("devices", devices)
      .def("create", create, Unlocked())
      .def("borrow", borrow, Unlocked())
      .def("give_back", give_back, Unlocked());
  module.def("environment", Environment);
}

}  // namespace
}  // namespace hetd::python

PYBIND11_MODULE(_native, module) {  // NOLINT: the macro's own names.
  pybind11::register_exception_translator(hetd::python::Raise);
  hetd::python::BindData(module);
  hetd::python::BindJobs(module);
  hetd::python::BindGraphs(module);
  hetd::python::BindDense(module);
  hetd::python::BindNumerics(module);
  hetd::python::BindFem(module);
  hetd::python::BindFiles(module);
  hetd::python::BindComputations(module);
  hetd::python::BindSpectrumFiles(module);
  hetd::python::BindNode(module);
}
