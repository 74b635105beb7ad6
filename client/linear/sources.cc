#include "client/linear/sources.h"

#include <algorithm>
#include <complex>
#include <type_traits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/formats/element.h"
#include "client/formats/matrix_files.h"
#include "client/formats/views.h"

namespace hetd::linear {
namespace {

using formats::AsConstMatrix, formats::AsMatrix, formats::CheckWorthMakingDense,
    formats::OpenMatrix;

// A file of a few bytes may declare a matrix of gigabytes. If it has too few entries to fill its
// rows, the outcome is known without that memory.
absl::Status CheckEntries(const Sources& source) {
  constexpr int64_t kMinBytes = int64_t{16} << 20;
  const formats::MatrixHeader& header = source.a_file->header();
  const int64_t bytes = header.rows * header.cols * 8, rank = std::min(header.rows, header.cols);
  if (bytes < kMinBytes || header.entries.value_or(rank) >= rank) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: the matrix is singular: it is %d x %d, which needs %s if dense, and its entries "
      "fill at most %d rows",
      source.a_name, header.rows, header.cols, ByteCount(static_cast<double>(bytes)),
      *header.entries));
}

template <typename T>
absl::Status FillA(const Sources& source, const View<T>& a) {
  if (!source.generator) return source.a_file->Read(AsMatrix(a), {.require_finite = true});
  source.generator->Fill(AsMatrix(a));
  return absl::OkStatus();
}

template <typename T>
absl::Status ReadB(const Sources& source, const View<T>& b) {
  formats::StridedMatrix<T> top = AsMatrix(b);
  top.rows = source.rows;
  return source.b_file->Read(top, {.require_finite = true});
}

// b = a·1
template <typename T>
absl::Status SumRows(const View<T>& a, const View<T>& b) {
  std::vector<std::conditional_t<formats::kIsComplex<T>, std::complex<double>, double>> sums(
      a.rows());
  for (int64_t j = 0; j < a.cols(); ++j) {
    for (int64_t i = 0; i < a.rows(); ++i) sums[i] += a(i, j);
  }
  for (int64_t i = 0; i < a.rows(); ++i) {
    if (!formats::Fits<T>(sums[i], /*require_finite=*/true)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the sum of row ", i + 1, " overflows ", formats::ElementName<T>(),
                       ", so there is no default right-hand side: give B"));
    }
    b(i) = static_cast<T>(sums[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<Buffer> CreateA(const Job& job, ElementType type, const Sources& source) {
  if (source.a_file)
    HETD_RETURN_IF_ERROR(CheckWorthMakingDense(source.a_name, source.a_file->header()));
  absl::StatusOr<Buffer> a = job.CreateBuffer({type, source.rows, source.n, {.name = "A"}});
  if (!a.ok()) return WithContext(source.a_name, a.status());
  return a;
}

absl::StatusOr<Buffer> CreateB(const Job& job, ElementType type, const Sources& source) {
  absl::StatusOr<Buffer> b = job.CreateBuffer(
      {type, std::max(source.rows, source.n), source.right_hand_sides, {.name = "B"}});
  if (!b.ok()) return WithContext(source.b_file ? source.b_name : source.a_name, b.status());
  return b;
}

}  // namespace

absl::StatusOr<Sources> Sources::Open(const std::string& a, const std::string& b,
                                      const std::string& method, uint64_t seed) {
  Sources source{.a_name = a, .b_name = b};
  HETD_RETURN_IF_ERROR(source.OpenA(seed));
  if (source.rows != source.n && method != "qr") {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: the matrix is %d x %d, and must be square, except for --method qr", a,
                        source.rows, source.n));
  }
  if (source.a_file) HETD_RETURN_IF_ERROR(CheckEntries(source));
  if (!b.empty()) HETD_RETURN_IF_ERROR(source.OpenB());
  return source;
}

absl::Status Sources::OpenA(uint64_t seed) {
  if (Generator::IsNamedBy(a_name)) {
    HETD_ASSIGN_OR_RETURN(generator, Generator::Parse(a_name, seed));
    rows = n = generator->size();
    return absl::OkStatus();
  }
  auto file = OpenMatrix(a_name);
  if (absl::IsNotFound(file.status()) && absl::StrContains(a_name, ':')) {
    return absl::NotFoundError(
        absl::StrCat(file.status().message(), "; a generator is ", Generator::kForms));
  }
  HETD_ASSIGN_OR_RETURN(a_file, std::move(file));
  const formats::MatrixHeader& header = a_file->header();
  rows = header.rows;
  n = header.cols;
  return absl::OkStatus();
}

absl::Status Sources::OpenB() {
  HETD_ASSIGN_OR_RETURN(b_file, OpenMatrix(b_name));
  const formats::MatrixHeader& header = b_file->header();
  if (header.rows != rows) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: B is %d x %d, and must have the %d rows of %s", b_name, header.rows,
                        header.cols, rows, a_name));
  }
  // One right-hand side is no larger than the solution.
  if (header.cols > 1) HETD_RETURN_IF_ERROR(CheckWorthMakingDense(b_name, header));
  right_hand_sides = header.cols;
  b_rank = header.rank;
  return absl::OkStatus();
}

bool Sources::is_complex() const {
  return (a_file && a_file->header().is_complex()) || (b_file && b_file->header().is_complex());
}

absl::StatusOr<Buffer> LoadA(const Job& job, ElementType type, const Sources& source) {
  HETD_ASSIGN_OR_RETURN(Buffer a, CreateA(job, type, source));
  HETD_RETURN_IF_ERROR(formats::WithNumberType(type, [&]<typename T>(T) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const View<T> view, a.Overwrite<T>());
    return FillA(source, view);
  }));
  return a;
}

absl::StatusOr<Buffer> LoadB(const Job& job, ElementType type, const Sources& source) {
  HETD_ASSIGN_OR_RETURN(Buffer b, CreateB(job, type, source));
  HETD_RETURN_IF_ERROR(formats::WithNumberType(type, [&]<typename T>(T) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const View<T> view, b.Write<T>());
    return ReadB(source, view);
  }));
  return b;
}

template <typename T>
absl::StatusOr<DenseSystem<T>> DenseSystem<T>::Load(const Job& job, Sources source) {
  HETD_ASSIGN_OR_RETURN(Buffer a, CreateA(job, ElementTypeOf<T>(), source));
  HETD_ASSIGN_OR_RETURN(Buffer b, CreateB(job, ElementTypeOf<T>(), source));
  HETD_ASSIGN_OR_RETURN(const View<T> a_view, a.Overwrite<T>());
  HETD_ASSIGN_OR_RETURN(const View<T> b_view, b.Write<T>());
  DenseSystem system(std::move(a), std::move(b));

  HETD_RETURN_IF_ERROR(FillA(source, a_view));
  system.generator_ = source.generator;
  if (!source.generator) system.original_a_.assign(a_view.flat().begin(), a_view.flat().end());
  HETD_RETURN_IF_ERROR(source.b_file ? ReadB(source, b_view)
                                     : WithContext(source.a_name, SumRows(a_view, b_view)));
  system.original_b_.assign(b_view.flat().begin(), b_view.flat().end());
  return system;
}

template <typename T>
absl::Status DenseSystem<T>::Restore() const {
  HETD_ASSIGN_OR_RETURN(const View<T> a, a_.Overwrite<T>());
  HETD_ASSIGN_OR_RETURN(const View<T> b, b_.Overwrite<T>());
  if (generator_) generator_->Fill(AsMatrix(a));
  std::ranges::copy(original_a_, a.data());
  std::ranges::copy(original_b_, b.data());
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<Residual> DenseSystem<T>::Check(const formats::StridedMatrix<const T>& x) const {
  const formats::StridedMatrix<const T> b{original_b_.data(), a_.rows(), b_.cols(), 1, b_.rows()};
  if (!generator_)
    return ResidualOf(formats::ColumnMajor(original_a_.data(), a_.rows(), a_.cols()), x, b);
  HETD_ASSIGN_OR_RETURN(const View<T> a, a_.Overwrite<T>());
  generator_->Fill(AsMatrix(a));
  return ResidualOf(AsConstMatrix(a), x, b);
}

template class DenseSystem<float>;
template class DenseSystem<double>;
template class DenseSystem<std::complex<float>>;
template class DenseSystem<std::complex<double>>;

}  // namespace hetd::linear
