#include "client/linear/decompose.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/formats/controlled.h"
#include "client/formats/element.h"
#include "client/formats/matrix_files.h"
#include "client/linear/spectrum_errors.h"
#include "client/linear/symmetry.h"
#include "client/sdk/follow.h"
#include "hetd/dense.h"

namespace hetd::linear {
namespace {

template <typename T>
std::string ElementText(T value) {
  std::string text = formats::FormatReal(std::real(value));
  if (formats::kIsComplex<T>) {
    absl::StrAppend(&text, std::signbit(std::imag(value)) ? " - " : " + ",
                    formats::FormatReal(std::abs(std::imag(value))), "i");
  }
  return text;
}

// One decomposition in the element type T.
template <typename T>
class Decomposer {
 public:
  Decomposer(const Job& job, const SpectrumOptions& options, const Control& control)
      : job_(job), options_(options), control_(control) {}

  absl::StatusOr<Spectrum> Run(const Sources& source) && {
    spectrum_ = {options_.decomposition, options_.a, ElementTypeOf<T>(), source.rows, source.n};
    // First, so that a size which the job cannot hold is refused before the file is read.
    HETD_ASSIGN_OR_RETURN(const Buffer values, CreateResults());
    HETD_ASSIGN_OR_RETURN(const Buffer a, LoadA(job_, ElementTypeOf<T>(), source));
    if (is_eigen()) HETD_RETURN_IF_ERROR(CheckHermitian(a, EpsilonOf(source)));

    const absl::Time start = absl::Now();
    HETD_RETURN_IF_ERROR(Compute(a, values));
    HETD_ASSIGN_OR_RETURN(const auto found, Fetch<Real>(values));
    HETD_ASSIGN_OR_RETURN(const auto vectors, Fetch<T>(spectrum_.vectors));
    HETD_ASSIGN_OR_RETURN(const auto u, Fetch<T>(spectrum_.u));
    HETD_ASSIGN_OR_RETURN(const auto vh, Fetch<T>(spectrum_.vh));
    spectrum_.work.time = absl::Now() - start;

    spectrum_.values.assign(found->data, found->data + found->rows);
    if (!std::ranges::all_of(spectrum_.values, [](double value) { return std::isfinite(value); })) {
      return absl::FailedPreconditionError(absl::StrCat(
          options_.a, ": the values overflow ", formats::ElementName<Real>(), "; scale it down"));
    }
    if (vectors || u || vh) HETD_RETURN_IF_ERROR(CheckVectors(a, vectors ? vectors : u, vh));

    std::vector<formats::Output> outputs;
    const auto add = [&](const std::string& path, const auto& matrix, int rank) {
      if (!path.empty()) outputs.push_back(formats::MatrixOutput(path, *matrix, rank));
    };
    add(options_.output, found, 1);
    add(options_.vectors, vectors, 2);
    add(options_.u, u, 2);
    add(options_.vh, vh, 2);
    HETD_RETURN_IF_ERROR(formats::Deliver(outputs, control_));
    return std::move(spectrum_);
  }

 private:
  using Real = decltype(std::abs(T()));
  template <typename Element>
  using Fetched = std::optional<formats::StridedMatrix<const Element>>;

  bool is_eigen() const { return options_.decomposition == Decomposition::kEigen; }

  // A file in single precision was rounded to that, whichever precision it is read in.
  static double EpsilonOf(const Sources& source) {
    const bool is_single = source.a_file &&
                           source.a_file->header().kind >= formats::ElementKind::kReal &&
                           source.a_file->header().element_bytes <= (source.is_complex() ? 8 : 4);
    return is_single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<Real>::epsilon();
  }

  // Returns the buffer for the values.
  absl::StatusOr<Buffer> CreateResults() {
    const int64_t m = spectrum_.rows, n = spectrum_.cols;
    const int64_t k = options_.largest.value_or(std::min(m, n));
    const auto create = [&](const char* name, int64_t rows, int64_t cols,
                            std::optional<Buffer>& buffer) {
      absl::StatusOr<Buffer> made = job_.CreateMatrix<T>(rows, cols, {.name = name});
      if (made.ok()) buffer = *made;
      return WithContext(options_.a, made.status());
    };
    if (options_.wants_vectors) HETD_RETURN_IF_ERROR(create("V", n, k, spectrum_.vectors));
    if (options_.wants_u) HETD_RETURN_IF_ERROR(create("U", m, k, spectrum_.u));
    if (options_.wants_vh) HETD_RETURN_IF_ERROR(create("VH", k, n, spectrum_.vh));
    return job_.CreateVector<Real>(k, {.name = "values"});
  }

  absl::Status CheckHermitian(const Buffer& a, double epsilon) {
    HETD_ASSIGN_OR_RETURN(const View<const T> view, a.Read<T>());
    const std::optional<Asymmetry> found = FindAsymmetry(formats::AsMatrix(view), epsilon);
    if (!found) return absl::OkStatus();
    const auto element = [&](int64_t i, int64_t j) {
      return absl::StrFormat("(%d, %d) is %s", i + 1, j + 1, ElementText(view(i, j)));
    };
    const auto [i, j, is_negligible] = *found;
    const std::string finding =
        absl::StrCat(options_.a, ": the matrix is not ",
                     formats::kIsComplex<T> ? "Hermitian: " : "symmetric: ", element(i, j),
                     i == j ? ", which is not real" : ", but " + element(j, i));
    if (!is_negligible)
      return absl::InvalidArgumentError(finding + "; for any other matrix there is het svd");
    spectrum_.warnings.push_back(
        finding + "; that is rounding beside its largest element, so its lower triangle was used");
    return absl::OkStatus();
  }

  absl::Status Compute(const Buffer& a, const Buffer& values) {
    const hetd::Run run = job_.Submit(
        is_eigen() ? TiledEigh(a, values, spectrum_.vectors, Triangle::kLower, options_.tile)
                   : TiledSvd(a, values, spectrum_.u, spectrum_.vh, options_.tile),
        {.on = control_.on});
    std::function<void(const RunReport&)> tell;
    if (control_.on_progress) {
      tell = [this](const RunReport& so_far) {
        if (so_far.flops_expected > 0)
          control_.on_progress(std::min(so_far.flops_done / so_far.flops_expected, 1.0), "");
      };
    }
    const absl::Status status =
        internal::Follow(run, absl::Now() + control_.timeout, tell, control_.is_cancelled);
    if (absl::IsDeadlineExceeded(status)) return formats::TimedOut(control_);
    HETD_RETURN_IF_ERROR(status);
    const RunReport report = run.report();
    spectrum_.work.Add(report, absl::ZeroDuration());
    spectrum_.warnings.insert(spectrum_.warnings.end(), report.warnings.begin(),
                              report.warnings.end());
    return absl::OkStatus();
  }

  // The elements stay readable for as long as this object lives.
  template <typename Element>
  absl::StatusOr<Fetched<Element>> Fetch(const std::optional<Buffer>& buffer) {
    if (!buffer) return Fetched<Element>();
    HETD_ASSIGN_OR_RETURN(View<const Element> view, buffer->Read<Element>());
    spectrum_.work.bytes_copied += view.bytes_copied();
    const Fetched<Element> matrix = formats::AsMatrix(view);
    views_.push_back(std::make_shared<View<const Element>>(std::move(view)));
    return matrix;
  }

  // `columns` are the eigenvectors, or U.
  absl::Status CheckVectors(const Buffer& a, const Fetched<T>& columns, const Fetched<T>& vh) {
    HETD_ASSIGN_OR_RETURN(const View<const T> view, a.Read<T>());
    const formats::StridedMatrix<const T> matrix = formats::AsMatrix(view);
    const SpectrumErrors errors =
        is_eigen() ? SpectrumCheck<T>::OfEigenvectors(matrix, spectrum_.values, *columns)
                   : SpectrumCheck<T>::OfSingularVectors(matrix, spectrum_.values, columns, vh);
    spectrum_.errors = errors;
    if (errors.residual < kSpectrumErrorLimit && errors.orthogonality < kSpectrumErrorLimit)
      return absl::OkStatus();
    spectrum_.warnings.push_back(absl::StrFormat(
        "the vectors' residual is %.3g and their loss of orthogonality %.3g, where sound ones stay "
        "below %g",
        errors.residual, errors.orthogonality, kSpectrumErrorLimit));
    return absl::OkStatus();
  }

  const Job& job_;
  const SpectrumOptions& options_;
  const Control& control_;
  Spectrum spectrum_;
  std::vector<std::shared_ptr<void>> views_;
};

}  // namespace

absl::StatusOr<Spectrum> Decompose(const Job& job, const Sources& source,
                                   const SpectrumOptions& options, const Control& control) {
  const bool is_single = options.precision == "f32";
  const ElementType real = is_single ? ElementType::kF32 : ElementType::kF64;
  const ElementType complex = is_single ? ElementType::kComplexF32 : ElementType::kComplexF64;
  return formats::WithNumberType(source.is_complex() ? complex : real, [&]<typename T>(T) {
    return Decomposer<T>(job, options, control).Run(source);
  });
}

}  // namespace hetd::linear
