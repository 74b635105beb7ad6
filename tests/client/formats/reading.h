// Reads a matrix from bytes, by way of a file named "input".
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hetd/formats/matrix.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::formats {

inline constexpr ReadOptions kFinite{.require_finite = true};

inline auto IsRefused(const std::string& text) {
  return test::FailsWith(absl::StatusCode::kInvalidArgument, text);
}

// The elements row by row. They start as 77, so that one left unset shows.
template <typename T = double>
absl::StatusOr<std::vector<T>> ReadPath(const std::string& path, const ReadOptions& options = {}) {
  HETD_ASSIGN_OR_RETURN(const auto reader, MatrixReader::Open(path));
  const MatrixHeader& header = reader->header();
  std::vector<T> values(header.rows * header.cols, 77);
  HETD_RETURN_IF_ERROR(reader->Read(RowMajor(values.data(), header.rows, header.cols), options));
  return values;
}

template <typename T = double>
absl::StatusOr<std::vector<T>> Read(const std::string& bytes, const ReadOptions& options = {}) {
  const test::TemporaryDirectory folder;
  test::WriteFile(folder / "input", bytes);
  return ReadPath<T>(folder / "input", options);
}

inline absl::StatusOr<std::unique_ptr<MatrixReader>> Open(const std::string& bytes) {
  const test::TemporaryDirectory folder;
  test::WriteFile(folder / "input", bytes);
  return MatrixReader::Open(folder / "input");
}

template <typename T = double>
testing::AssertionResult ReadsAs(const std::string& bytes, const std::vector<T>& expected) {
  const absl::StatusOr<std::vector<T>> values = Read<T>(bytes, kFinite);
  if (!values.ok()) return testing::AssertionFailure() << values.status();
  if (*values == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "read " << testing::PrintToString(*values);
}

}  // namespace hetd::formats
