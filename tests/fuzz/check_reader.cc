#include "tests/fuzz/check_reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "base/text.h"
#include "hetd/formats/matrix.h"

namespace hetd::test {
namespace {

using formats::MatrixReader;

// The elements by columns, or nothing if the file is refused or large.
template <typename T>
std::optional<std::vector<double>> Read(const std::string& path, bool column_major) {
  const auto reader = MatrixReader::Open(path);
  if (!reader.ok()) {
    CheckRefusal(reader.status(), path);
    return std::nullopt;
  }
  const int64_t rows = (*reader)->header().rows;
  const int64_t cols = (*reader)->header().cols;
  Require(rows >= 0 && cols >= 0, "sizes are not negative");
  if (rows > 100 || cols > 100) return std::nullopt;

  constexpr T kPadding = 77;
  std::vector<T> memory((rows + 1) * (cols + 1), kPadding);
  const formats::StridedMatrix<T> matrix{memory.data(), rows, cols, column_major ? 1 : cols + 1,
                                         column_major ? rows + 1 : 1};
  if (const absl::Status status = (*reader)->Read(matrix, {.require_finite = true}); !status.ok()) {
    CheckRefusal(status, path);
    return std::nullopt;
  }
  std::vector<double> values;
  for (int64_t j = 0; j <= cols; ++j) {
    for (int64_t i = 0; i <= rows; ++i) {
      if (i == rows || j == cols) {
        Require(matrix(i, j) == kPadding, "the padding is untouched");
      } else {
        values.push_back(static_cast<double>(matrix(i, j)));
        Require(std::isfinite(values.back()), "every value is finite");
      }
    }
  }
  return values;
}

}  // namespace

void Require(bool holds, absl::string_view claim) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s\n", std::string(claim).c_str());
  std::abort();
}

void CheckClientRefusal(const absl::Status& status, size_t bytes) {
  Require(status.ok() || !status.message().empty(), "a refusal has a cause");
  Require(!absl::IsInternal(status) && !absl::IsUnknown(status), "its code is for a client");
  Require(status.message().size() < 4096 + bytes, "it is short");
}

MemoryFile::MemoryFile(absl::string_view bytes) : descriptor_(memfd_create("input", MFD_CLOEXEC)) {
  Require(write(descriptor_.get(), bytes.data(), bytes.size()) == std::ssize(bytes),
          "the input can be stored");
}

std::string MemoryFile::path() const { return "/dev/fd/" + std::to_string(descriptor_.get()); }

void CheckRefusal(const absl::Status& status, const std::string& path) {
  Require(absl::IsInvalidArgument(status), "a refusal is InvalidArgument");
  Require(absl::StartsWith(status.message(), path + ": "), "a refusal names the file");
  Require(status.message().size() < 4096, "a refusal is short");
  Require(Printable(status.message()) == status.message(), "a refusal is printable");
}

void CheckMatrixReader(const MemoryFile& file) {
  const std::string path = file.path();
  const auto reals = Read<double>(path, true);
  Require(reals == Read<double>(path, false), "the layout changes no value");
  Read<float>(path, true);
  if (const auto narrow = Read<int32_t>(path, false)) {
    Require(narrow == Read<int64_t>(path, true), "i64 agrees with i32");
    Require(narrow == reals, "f64 agrees with i32");
  }
}

}  // namespace hetd::test
