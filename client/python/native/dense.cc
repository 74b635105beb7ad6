// hetd._native: dense solves and factorisations, and the way of NumPy's matrices to them and back.
#include <optional>
#include <string>

#include "base/status_macros.h"
#include "client/formats/views.h"
#include "client/python/native/binding.h"
#include "client/python/native/matrix_copy.h"

namespace hetd::python {
namespace {

using Names = std::vector<std::string>;

// A vector counts as a column. There is none for an array that only NumPy can convert, such as one
// of integers, or of the other byte order.
std::optional<RawMatrix> RawMatrixOf(const py::array& array) {
  using enum ElementType;
  const bool is_vector = array.ndim() == 1;
  for (const ElementType type : {kF64, kF32, kComplexF64, kComplexF32}) {
    const auto has = [&]<typename T>(T) { return py::isinstance<py::array_t<T>>(array); };
    if (!formats::WithNumberType(type, has)) continue;
    return RawMatrix{static_cast<std::byte*>(const_cast<void*>(array.data())),
                     type,
                     array.shape(0),
                     is_vector ? 1 : array.shape(1),
                     array.strides(0),
                     is_vector ? 0 : array.strides(1)};
  }
  return std::nullopt;
}

template <typename T>
RawMatrix RawMatrixOf(const View<T>& view) {
  using Element = std::remove_const_t<T>;
  constexpr int64_t kSize = sizeof(T);
  return {reinterpret_cast<std::byte*>(const_cast<Element*>(view.data())),
          ElementTypeOf<Element>(),
          view.rows(),
          view.cols(),
          view.row_stride() * kSize,
          view.col_stride() * kSize};
}

// False, with nothing done, if it is for NumPy to do.
bool CopyArray(const py::array& to, const py::array& from, int part) {
  const std::optional<RawMatrix> target = RawMatrixOf(to), source = RawMatrixOf(from);
  if (!target || !source || target->rows != source->rows || target->cols != source->cols ||
      (IsComplex(source->type) && !IsComplex(target->type))) {
    return false;
  }
  const py::gil_scoped_release unlocked;
  CopyMatrix(*target, *source, static_cast<MatrixPart>(part));
  return true;
}

// A matrix in a buffer of the workspace.
class Staged {
 public:
  Staged(const Job& job, internal::Workspace& workspace, ElementType type, int64_t rows,
         int64_t cols, bool by_rows)
      : buffer_(Take(workspace.Borrow(job, type, by_rows ? cols : rows, by_rows ? rows : cols))),
        tile_(by_rows ? buffer_.tile().Transposed() : buffer_.tile()) {}

  const Buffer& buffer() const { return buffer_; }
  const Tile& tile() const { return tile_; }

  // Each is for as many of its first rows as the other matrix has.
  absl::Status Write(const RawMatrix& from) const {
    return formats::WithNumberType(tile_.type(), [&]<typename T>(T) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(const View<T> view, buffer_.Overwrite<T>({.tile = tile_}));
      CopyMatrix(RawMatrixOf(view).Rows(from.rows), from);
      return absl::OkStatus();
    });
  }
  absl::Status Read(const RawMatrix& to) const {
    return formats::WithNumberType(tile_.type(), [&]<typename T>(T) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(const View<const T> view, buffer_.Read<T>({.tile = tile_}));
      CopyMatrix(to, RawMatrixOf(view).Rows(to.rows));
      return absl::OkStatus();
    });
  }

 private:
  Buffer buffer_;
  Tile tile_;
};

SolveMethod MethodNamed(const std::string& name) {
  if (const std::optional<SolveMethod> method = SolveMethodNamed(name)) return *method;
  throw Failure(
      absl::InvalidArgumentError("the method is auto, lu, lu-nopivot, cholesky, qr or mixed"));
}

// Returns the warnings. `restore` is None, or as in SolveOptions.
Names SolveTiles(const Handle& job, const Tile& a, const Tile& b, const std::string& method,
                 const Names& on, const py::object& restore) {
  SolveOptions options = {.method = MethodNamed(method), .on = on};
  if (!restore.is_none()) {
    options.restore = [&] {
      const py::gil_scoped_acquire locked;
      restore();
      return absl::OkStatus();
    };
  }
  const auto solve = [&](const SolveOptions& given) { return Solve(*job.job(), a, b, given); };
  return Take(Interruptibly(std::move(options), solve)).Warnings();
}

// The whole of a solve on arrays, which sets x. It computes in `type`, and returns the warnings.
// There are none, and nothing is done, if NumPy has to convert a or b.
std::optional<Names> SolveArrays(const Handle& handle, const py::array& a_array,
                                 const py::array& b_array, const py::array& x_array, int type,
                                 const std::string& method, const Names& on) {
  const std::optional a = RawMatrixOf(a_array), b = RawMatrixOf(b_array), x = RawMatrixOf(x_array);
  if (!a || !b || !x) return std::nullopt;
  const py::gil_scoped_release unlocked;
  SolveOptions options = {.method = MethodNamed(method), .on = on};
  const auto job = handle.job();
  internal::Workspace& workspace = handle.workspace();
  const auto element = static_cast<ElementType>(type);
  const Staged left(*job, workspace, element, a->rows, a->cols, a->IsByRows());
  // The solution of a wide system is longer than its right-hand side.
  const Staged right(*job, workspace, element, std::max(a->rows, a->cols), b->cols, false);
  options.restore = [&] {
    HETD_RETURN_IF_ERROR(left.Write(*a));
    return right.Write(*b);
  };
  Take(options.restore());
  const SolveReport report = Take(Interruptibly(std::move(options), [&](const auto& given) {
    return Solve(*job, left.tile(), right.tile(), given);
  }));
  Take(right.Read(*x));
  workspace.GiveBack(right.buffer());
  workspace.GiveBack(left.buffer());
  return report.Warnings();
}

// A Factorization refers to its Job, which may be closed and gone by the next solve.
class Factors {
 public:
  Factors(const Handle& job, const Buffer& a, const std::string& method, const Names& on)
      : job_(job.job()),
        factorization_(Take(Interruptibly(
            SolveOptions{.method = MethodNamed(method), .on = on},
            [&](const auto& given) { return Factorization::Compute(*Held(), a, given); }))) {}

  double rcond() const { return factorization_.report().rcond; }
  Names Warnings() const { return factorization_.report().Warnings(); }

  void Solve(const Tile& b, const Names& on) const {
    const auto job = Held();
    Take(Interruptibly(SolveOptions{.on = on},
                       [&](const auto& given) { return factorization_.Solve(b, given); }));
  }

 private:
  std::shared_ptr<const Job> Held() const {
    if (auto job = job_.lock()) return job;
    throw Failure(absl::FailedPreconditionError("the job is closed"));
  }

  std::weak_ptr<const Job> job_;
  Factorization factorization_;
};

}  // namespace

void BindDense(py::module_& module) {
  module.def("copy_matrix", CopyArray);
  module.def("solve", SolveTiles, Unlocked());
  module.def("solve_arrays", SolveArrays);
  const auto factor = [](const Handle& job, const Buffer& a, const std::string& method,
                         const Names& on) {
    const py::gil_scoped_release unlocked;
    return std::make_unique<Factors>(job, a, method, on);
  };
  py::class_<Factors>(module, "Factors")
      .def(py::init(factor))
      .def("rcond", &Factors::rcond)
      .def("warnings", &Factors::Warnings)
      .def("solve", &Factors::Solve, Unlocked());
}

}  // namespace hetd::python
