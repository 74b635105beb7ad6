// hetd._native: eigenvalues and singular values of a matrix from a file.
#include "base/status_macros.h"
#include "client/formats/views.h"
#include "client/python/native/library_call.h"
#include "client/reports/spectrum.h"

namespace hetd::python {
namespace {

// Its elements by columns, or None.
py::object ElementsOrNone(const std::optional<Buffer>& buffer) {
  if (!buffer) return py::none();
  return formats::WithNumberType(buffer->type(), [&]<typename T>(T) {
    const View<const T> view = Take(buffer->Read<T>());
    return Owning(std::vector<T>(view.flat().begin(), view.flat().end()));
  });
}

// The report, the values, the eigenvectors or U, and Vᴴ.
py::tuple DecomposeFile(const Handle& handle, const py::dict& keywords) {
  linear::SpectrumOptions options;
  if (keywords["is_svd"].cast<bool>()) options.decomposition = linear::Decomposition::kSvd;
  Get(keywords, "a", options.a);
  Get(keywords, "largest", options.largest);
  Get(keywords, "output", options.output);
  Get(keywords, "vectors", options.vectors);
  Get(keywords, "u", options.u);
  Get(keywords, "vh", options.vh);
  Get(keywords, "wants_vectors", options.wants_vectors);
  Get(keywords, "wants_u", options.wants_u);
  Get(keywords, "wants_vh", options.wants_vh);
  Get(keywords, "precision", options.precision);
  Get(keywords, "seed", options.seed);
  Get(keywords, "tile", options.tile);

  const auto job = handle.job();
  const linear::Spectrum spectrum =
      CallLibrary(keywords, [&](const Control& control) -> absl::StatusOr<linear::Spectrum> {
        HETD_ASSIGN_OR_RETURN(auto problem, linear::SpectralProblem::Open(options));
        return std::move(problem).Run(*job, control);
      });
  return py::make_tuple(ToPython(reports::OfSpectrum(spectrum)), Owning(spectrum.values),
                        ElementsOrNone(spectrum.vectors ? spectrum.vectors : spectrum.u),
                        ElementsOrNone(spectrum.vh));
}

}  // namespace

void BindSpectrumFiles(py::module_& module) { module.def("decompose_file", DecomposeFile); }

}  // namespace hetd::python
