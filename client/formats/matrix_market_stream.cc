#include "client/formats/matrix_market_stream.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/formats/decimal.h"

namespace hetd::formats {
namespace {

using Field = MatrixMarketHeader::Field;
using Layout = MatrixMarketHeader::Layout;
using Symmetry = MatrixMarketHeader::Symmetry;

size_t ValueWords(Field field) {
  if (field == Field::kPattern) return 0;
  return field == Field::kComplex ? 2 : 1;
}

// "1,234" has three readings, so none is guessed.
absl::string_view CommaAdvice(absl::string_view text) {
  return absl::StrContains(text, ',')
             ? "; write no commas: a point marks decimals, and spaces separate numbers"
             : "";
}

}  // namespace

absl::StatusOr<MatrixMarketStream> MatrixMarketStream::Open(InputFile file) {
  HETD_ASSIGN_OR_RETURN(const MatrixMarketHeader header, ReadMatrixMarketHeader(file));
  return MatrixMarketStream(std::move(file), header);
}

MatrixMarketStream::MatrixMarketStream(InputFile file, const MatrixMarketHeader& header)
    : file_(std::move(file)),
      header_(header),
      index_words_(header.layout == Layout::kCoordinate ? 2 : 0),
      value_words_(ValueWords(header.field)),
      row_(FirstStoredRow(0)) {}

absl::StatusOr<bool> MatrixMarketStream::Next(MatrixMarketEntry& entry) {
  HETD_RETURN_IF_ERROR(line_.ReadFrom(file_));
  if (entries_read_ == header_.entries) {
    if (line_.count == 0) return false;
    return RefuseSurplus();
  }
  if (line_.count == 0) {
    return Refuse(absl::StrFormat("the file ends after %d of the %d declared entries",
                                  entries_read_, header_.entries));
  }
  if (line_.count != index_words_ + value_words_) return RefuseWordCount();
  HETD_RETURN_IF_ERROR(ParsePosition(entry));
  HETD_RETURN_IF_ERROR(ParseValue(entry));
  if (entry.row == entry.col) {
    if (header_.symmetry == Symmetry::kSkewSymmetric && (entry.real != 0 || entry.imaginary != 0)) {
      return Refuse("a skew-symmetric matrix has zeros on its diagonal, not " + Quote(line_.text));
    }
    if (header_.symmetry == Symmetry::kHermitian && entry.imaginary != 0) {
      return Refuse("a hermitian matrix has a real diagonal, not " + Quote(line_.text));
    }
  }
  ++entries_read_;
  return true;
}

absl::StatusOr<bool> MatrixMarketStream::IsTooShort() {
  // Each word has a digit, and each but the last a blank after it.
  const auto min_bytes = static_cast<int64_t>(2 * (index_words_ + value_words_));
  const int64_t entries = std::min(header_.entries - entries_read_, INT64_MAX / min_bytes);
  return file_.EndsWithin(std::max<int64_t>(entries * min_bytes - 1, 0));
}

int64_t MatrixMarketStream::FirstStoredRow(int64_t col) const {
  if (header_.symmetry == Symmetry::kGeneral) return 0;
  return header_.symmetry == Symmetry::kSkewSymmetric ? col + 1 : col;
}

absl::Status MatrixMarketStream::ParsePosition(MatrixMarketEntry& entry) {
  if (header_.layout == Layout::kArray) {
    entry.row = row_;
    entry.col = col_;
    if (++row_ == header_.rows) row_ = FirstStoredRow(++col_);
    return absl::OkStatus();
  }
  const int64_t row = ParseInteger(line_.words[0]).value_or(0);
  const int64_t col = ParseInteger(line_.words[1]).value_or(0);
  if (row < 1 || row > header_.rows) return RefuseIndex("row", line_.words[0], header_.rows);
  if (col < 1 || col > header_.cols) return RefuseIndex("column", line_.words[1], header_.cols);
  entry.row = row - 1;
  entry.col = col - 1;
  return absl::OkStatus();
}

absl::Status MatrixMarketStream::ParseValue(MatrixMarketEntry& entry) const {
  entry.real = 1;
  entry.imaginary = 0;
  entry.integer = std::nullopt;
  if (header_.field == Field::kPattern) return absl::OkStatus();

  const absl::string_view word = line_.words[index_words_];
  const std::optional<double> real = ParseReal(word);
  if (!real) return RefuseNumber(word);
  entry.real = *real;
  if (header_.field == Field::kInteger) {
    if (std::trunc(*real) != *real) {
      return Refuse(Quote(word) + " is not an integer, as the banner declares");
    }
    entry.integer = ParseInteger(word);
  } else if (header_.field == Field::kComplex) {
    const std::optional<double> imaginary = ParseReal(line_.words[index_words_ + 1]);
    if (!imaginary) return RefuseNumber(line_.words[index_words_ + 1]);
    entry.imaginary = *imaginary;
  }
  return absl::OkStatus();
}

absl::Status MatrixMarketStream::RefuseWordCount() const {
  std::string expected = index_words_ == 0 ? "" : "a row and a column";
  if (value_words_ > 0) {
    absl::StrAppend(&expected, index_words_ == 0 ? "" : ", then ",
                    value_words_ == 1 ? "one value" : "a real and an imaginary part");
  }
  return Refuse(
      absl::StrCat("expected ", expected, ", found ", Quote(line_.text), CommaAdvice(line_.text)));
}

absl::Status MatrixMarketStream::RefuseIndex(absl::string_view axis, absl::string_view word,
                                             int64_t size) const {
  return Refuse(absl::StrFormat("%s index %s is not a whole number from 1 to %d%s", axis,
                                Quote(word), size, CommaAdvice(word)));
}

absl::Status MatrixMarketStream::RefuseNumber(absl::string_view word) const {
  return Refuse(absl::StrCat(Quote(word), " is not a number", CommaAdvice(word)));
}

absl::Status MatrixMarketStream::RefuseSurplus() {
  const absl::Status first = Refuse(Quote(line_.text) + " comes after the last entry");
  // The count is a courtesy, so it does not wait for the end of an endless pipe.
  constexpr int64_t kMaxCounted = 10'000'000;
  int64_t surplus = 0;
  for (; line_.count != 0 && surplus < kMaxCounted; ++surplus) {
    HETD_RETURN_IF_ERROR(line_.ReadFrom(file_));
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("%s: the file declares %d entries and holds %s%d", first.message(),
                      header_.entries, line_.count == 0 ? "" : "over ", header_.entries + surplus));
}

std::string WhyBothTriangles(int64_t row, int64_t col) {
  return absl::StrFormat(
      "both (%1$d, %2$d) and (%2$d, %1$d) are given, though the banner declares a symmetry; "
      "keep one triangle, or declare the matrix general",
      row + 1, col + 1);
}

}  // namespace hetd::formats
