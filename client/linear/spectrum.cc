#include "hetd/linear/spectrum.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/formats/matrix_files.h"
#include "client/formats/option.h"
#include "client/linear/decompose.h"

namespace hetd::linear {
namespace {

absl::Status CheckSpectrumOptions(const SpectrumOptions& options) {
  if (options.a.empty()) return absl::InvalidArgumentError("A is required");
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--largest", options.largest.value_or(1), 1));
  HETD_RETURN_IF_ERROR(
      formats::CheckChoice("--precision", options.precision, formats::kPrecisions));
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--tile", options.tile, 0));
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--seed", options.seed, 0));
  if (options.decomposition == Decomposition::kEigen ? options.wants_u || options.wants_vh
                                                     : options.wants_vectors) {
    return absl::InvalidArgumentError("--vectors is for het eig, and --u and --vh are for het svd");
  }
  return CheckOutputs(options.files());
}

absl::Status CheckSpectrumShape(const Sources& source, const SpectrumOptions& options) {
  const bool is_eigen = options.decomposition == Decomposition::kEigen;
  const std::string shape =
      absl::StrFormat("%s: the matrix is %d x %d", options.a, source.rows, source.n);
  if (is_eigen && source.rows != source.n)
    return absl::InvalidArgumentError(shape + ", and must be square, except for het svd");
  if (const int64_t count = std::min(source.rows, source.n); options.largest > count) {
    return absl::InvalidArgumentError(absl::StrFormat("%s, so --largest can be at most %d, not %d",
                                                      shape, count, *options.largest));
  }
  return source.a_file ? formats::CheckWorthMakingDense(options.a, source.a_file->header())
                       : absl::OkStatus();
}

}  // namespace

formats::Files SpectrumOptions::files() const {
  formats::Files all;
  if (!Generator::IsNamedBy(a)) all.inputs.push_back(a);
  for (const std::string& path : {output, vectors, u, vh}) {
    if (!path.empty()) all.matrix_outputs.push_back(path);
  }
  return all;
}

SpectralProblem::SpectralProblem(SpectrumOptions options, Sources source)
    : options_(std::move(options)), source_(std::make_unique<Sources>(std::move(source))) {}
SpectralProblem::SpectralProblem(SpectralProblem&& other) noexcept = default;
SpectralProblem::~SpectralProblem() = default;

absl::StatusOr<SpectralProblem> SpectralProblem::Open(SpectrumOptions options) {
  options.wants_vectors |= !options.vectors.empty();
  options.wants_u |= !options.u.empty();
  options.wants_vh |= !options.vh.empty();
  HETD_RETURN_IF_ERROR(CheckSpectrumOptions(options));
  Sources source{.a_name = options.a};
  HETD_RETURN_IF_ERROR(source.OpenA(options.seed));
  HETD_RETURN_IF_ERROR(CheckSpectrumShape(source, options));
  return SpectralProblem(std::move(options), std::move(source));
}

absl::StatusOr<Spectrum> SpectralProblem::Run(const Job& job, const Control& control) && {
  return Decompose(job, *source_, options_, control);
}

}  // namespace hetd::linear
