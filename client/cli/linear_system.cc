#include "client/cli/linear_system.h"

#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/matrix_files.h"
#include "client/cli/report.h"
#include "client/cli/residual.h"
#include "client/cli/views.h"
#include "client/formats/element.h"

namespace hetd::cli {
namespace {

absl::Status OpenA(uint64_t seed, SystemSource& source) {
  if (Generator::IsNamedBy(source.a_name)) {
    HETD_ASSIGN_OR_RETURN(source.generator, Generator::Parse(source.a_name, seed));
    source.n = source.generator->size();
    return absl::OkStatus();
  }
  auto file = OpenRealMatrix(source.a_name);
  if (absl::IsNotFound(file.status()) && absl::StrContains(source.a_name, ':')) {
    return absl::NotFoundError(
        absl::StrCat(file.status().message(), "; a generator is ", Generator::kForms));
  }
  HETD_ASSIGN_OR_RETURN(source.a_file, std::move(file));
  const formats::MatrixHeader& header = source.a_file->header();
  if (header.rows != header.cols) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: the matrix is %d x %d, and must be square", source.a_name, header.rows, header.cols));
  }
  source.n = header.rows;
  return absl::OkStatus();
}

template <typename T>
absl::Status FillA(const SystemSource& source, const View<T>& a) {
  if (!source.generator) return source.a_file->Read(AsMatrix(a), {.require_finite = true});
  source.generator->Fill(AsMatrix(a));
  return absl::OkStatus();
}

// b = a·1
template <typename T>
absl::Status SumRows(const View<T>& a, const View<T>& b) {
  std::vector<double> sums(a.rows());
  for (int64_t j = 0; j < a.cols(); ++j) {
    for (int64_t i = 0; i < a.rows(); ++i) sums[i] += a(i, j);
  }
  for (int64_t i = 0; i < a.rows(); ++i) {
    b(i) = static_cast<T>(sums[i]);
    if (!std::isfinite(b(i))) {
      return absl::InvalidArgumentError(
          absl::StrCat("the sum of row ", i + 1, " overflows ", formats::ElementName<T>(),
                       ", so there is no default right-hand side: give B"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SystemSource> SystemSource::Open(const std::string& a, const std::string& b,
                                                uint64_t seed) {
  SystemSource source{.a_name = a, .b_name = b};
  HETD_RETURN_IF_ERROR(OpenA(seed, source));
  if (!b.empty()) HETD_RETURN_IF_ERROR(source.OpenB());
  return source;
}

absl::Status SystemSource::OpenB() {
  HETD_ASSIGN_OR_RETURN(b_file, OpenRealMatrix(b_name));
  const formats::MatrixHeader& header = b_file->header();
  if (header.rows != n) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: B is %d x %d, and must have the %d rows of %s", b_name, header.rows,
                        header.cols, n, a_name));
  }
  right_hand_sides = header.cols;
  b_rank = header.rank;
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<Buffer> LoadA(const Job& job, const SystemSource& source) {
  absl::StatusOr<Buffer> a = job.CreateMatrix<T>(source.n, source.n, {.name = "A"});
  if (!a.ok()) return At(source.a_name, a.status());
  HETD_ASSIGN_OR_RETURN(const View<T> view, a->template Overwrite<T>());
  HETD_RETURN_IF_ERROR(FillA(source, view));
  return a;
}

template <typename T>
LinearSystem<T>::LinearSystem(Buffer a, Buffer b) : a_(std::move(a)), b_(std::move(b)) {}

template <typename T>
absl::StatusOr<LinearSystem<T>> LinearSystem<T>::Load(const Job& job, SystemSource source) {
  auto a = job.CreateMatrix<T>(source.n, source.n, {.name = "A"});
  if (!a.ok()) return At(source.a_name, a.status());
  auto b = job.CreateMatrix<T>(source.n, source.right_hand_sides, {.name = "B"});
  if (!b.ok()) return At(source.b_file ? source.b_name : source.a_name, b.status());
  HETD_ASSIGN_OR_RETURN(const View<T> a_view, a->template Overwrite<T>());
  HETD_ASSIGN_OR_RETURN(const View<T> b_view, b->template Overwrite<T>());
  LinearSystem system(*std::move(a), *std::move(b));

  HETD_RETURN_IF_ERROR(FillA(source, a_view));
  system.generator_ = source.generator;
  if (!source.generator) system.original_a_.assign(a_view.flat().begin(), a_view.flat().end());
  HETD_RETURN_IF_ERROR(source.b_file
                           ? source.b_file->Read(AsMatrix(b_view), {.require_finite = true})
                           : At(source.a_name, SumRows(a_view, b_view)));
  system.original_b_.assign(b_view.flat().begin(), b_view.flat().end());
  return system;
}

template <typename T>
absl::StatusOr<double> LinearSystem<T>::Residual(const formats::StridedMatrix<const T>& x) const {
  const auto b = formats::ColumnMajor(original_b_.data(), x.rows, x.cols);
  if (!generator_)
    return HplResidual(formats::ColumnMajor(original_a_.data(), x.rows, x.rows), x, b);
  HETD_ASSIGN_OR_RETURN(const View<T> a, a_.Overwrite<T>());
  generator_->Fill(AsMatrix(a));
  return HplResidual(AsConstMatrix(a), x, b);
}

template absl::StatusOr<Buffer> LoadA<float>(const Job&, const SystemSource&);
template absl::StatusOr<Buffer> LoadA<double>(const Job&, const SystemSource&);
template class LinearSystem<float>;
template class LinearSystem<double>;

}  // namespace hetd::cli
