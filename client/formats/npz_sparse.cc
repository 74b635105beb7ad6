#include "client/formats/npz_sparse.h"

#include <algorithm>
#include <complex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/formats/archive.h"
#include "client/formats/dense_size.h"
#include "client/formats/entry_reader.h"
#include "client/formats/npy_dense.h"
#include "client/formats/npy_header.h"

namespace hetd::formats {
namespace {

std::optional<size_t> Find(const InputFile& file, const std::string& array) {
  const std::vector<Archive::Member>& members = file.archive()->members();
  const auto found = std::ranges::find(members, array + ".npy", &Archive::Member::name);
  if (found == members.end()) return std::nullopt;
  return found - members.begin();
}

// Of up to three dimensions.
template <typename T>
struct Array {
  int64_t size(size_t axis = 0) const { return header.shape[axis]; }
  T operator()(int64_t i, int64_t j = 0, int64_t k = 0) const {
    return values[header.fortran_order ? (k * size(1) + j) * size(0) + i
                                       : (i * size(1) + j) * size(2) + k];
  }

  NpyHeader header;  // With ones after its own extents.
  std::vector<T> values;
};
using Indices = Array<int64_t>;

// A refusal names the array that was read last.
class Loader {
 public:
  explicit Loader(InputFile file) : file_(std::move(file)) {}

  absl::StatusOr<std::unique_ptr<MatrixReader>> Load() && {
    HETD_ASSIGN_OR_RETURN(const Indices shape, Read<int64_t>("shape", 1));
    if (shape.size() < 1 || shape.size() > 2 || std::ranges::min(shape.values) < 0)
      return file_.Refuse("a matrix has one or two extents, and no negative one");
    header_.rank = static_cast<int>(shape.size());
    header_.rows = shape(0);
    header_.cols = header_.rank == 2 ? shape(1) : 1;
    if (const auto cause = WhyTooLarge(
            {static_cast<double>(header_.rows), static_cast<double>(header_.cols)}, 16)) {
      return file_.Refuse(*cause);
    }
    HETD_RETURN_IF_ERROR(Select("data"));
    HETD_ASSIGN_OR_RETURN(const NpyHeader data, ReadNpyHeader(file_));
    header_.kind = data.kind;
    header_.element_bytes = data.element_bytes;
    header_.entries = data.data_bytes() / data.element_bytes;
    HETD_ASSIGN_OR_RETURN(EntryList entries,
                          header_.is_complex() ? LoadAs<std::complex<double>>() : LoadAs<double>());
    return MakeEntryReader(file_.path(), header_, std::move(entries));
  }

 private:
  template <typename T>
  absl::StatusOr<EntryList> LoadAs() {
    HETD_ASSIGN_OR_RETURN(const std::string format, ReadFormat());
    // A vector in CSR is one row.
    if (format == "csr") return Compressed<T>(/*by_columns=*/header_.rank == 1, /*rank=*/1);
    if (format == "csc") return Compressed<T>(/*by_columns=*/true, /*rank=*/1);
    if (format == "bsr") return Compressed<T>(/*by_columns=*/false, /*rank=*/3);
    if (format == "coo") return Coordinates<T>();
    if (format == "dia") return Diagonals<T>();
    return file_.Refuse("the format " + Quote(format) + " is none of csr, csc, bsr, coo and dia");
  }

  template <typename T>
  absl::StatusOr<EntryList> Compressed(bool by_columns, size_t rank) {
    HETD_ASSIGN_OR_RETURN(Array<T> data, Read<T>("data", rank));
    const int64_t height = data.size(1), width = data.size(2);
    if (height == 0 || width == 0 || header_.rows % height != 0 || header_.cols % width != 0)
      return file_.Refuse("the blocks do not divide the matrix");
    int64_t lines = header_.rows / height, across = header_.cols / width;
    if (by_columns) std::swap(lines, across);
    HETD_ASSIGN_OR_RETURN(Indices indices, ReadIndices("indices", data.size(), across));
    HETD_ASSIGN_OR_RETURN(Indices starts, ReadIndices("indptr", lines + 1, data.size() + 1));
    if (starts(0) != 0 || !std::ranges::is_sorted(starts.values))
      return file_.Refuse("it must start at 0, and never fall");
    return [data = std::move(data), indices = std::move(indices), starts = std::move(starts),
            by_columns, height, width](EntryVisitor visit) {
      for (int64_t line = 0; line + 1 < starts.size(); ++line) {
        for (int64_t at = starts(line); at < starts(line + 1); ++at) {
          const int64_t row = by_columns ? indices(at) : line,
                        col = by_columns ? line : indices(at);
          for (int64_t i = 0; i < height; ++i) {
            for (int64_t j = 0; j < width; ++j)
              visit(row * height + i, col * width + j, data(at, i, j));
          }
        }
      }
    };
  }

  template <typename T>
  absl::StatusOr<EntryList> Coordinates() {
    HETD_ASSIGN_OR_RETURN(Array<T> data, Read<T>("data", 1));
    std::vector<int64_t> rows, cols;
    if (Find(file_, "coords")) {
      HETD_ASSIGN_OR_RETURN(const Indices both, Read<int64_t>("coords", 2));
      if (both.size(0) != header_.rank || both.size(1) != data.size())
        return file_.Refuse("it must have an index for each axis of each value");
      rows.resize(data.size());
      cols.resize(data.size());
      for (int64_t at = 0; at < data.size(); ++at) {
        rows[at] = both(0, at);
        cols[at] = header_.rank == 2 ? both(1, at) : 0;
      }
      HETD_RETURN_IF_ERROR(CheckBelow(rows, header_.rows));
      HETD_RETURN_IF_ERROR(CheckBelow(cols, header_.cols));
    } else {
      HETD_ASSIGN_OR_RETURN(Indices down, ReadIndices("row", data.size(), header_.rows));
      HETD_ASSIGN_OR_RETURN(Indices across, ReadIndices("col", data.size(), header_.cols));
      rows = std::move(down.values);
      cols = std::move(across.values);
    }
    return [data = std::move(data), rows = std::move(rows),
            cols = std::move(cols)](EntryVisitor visit) {
      for (int64_t at = 0; at < data.size(); ++at) visit(rows[at], cols[at], data(at));
    };
  }

  // data(k, j) lies in column j, and offsets(k) to the right of the diagonal.
  template <typename T>
  absl::StatusOr<EntryList> Diagonals() {
    HETD_ASSIGN_OR_RETURN(Array<T> data, Read<T>("data", 2));
    HETD_ASSIGN_OR_RETURN(Indices offsets, Read<int64_t>("offsets", 1));
    HETD_RETURN_IF_ERROR(CheckCount(offsets, data.size()));
    return [data = std::move(data), offsets = std::move(offsets), rows = header_.rows,
            cols = header_.cols](EntryVisitor visit) {
      for (int64_t k = 0; k < offsets.size(); ++k) {
        const int64_t offset = std::clamp(offsets(k), -rows, cols);
        const int64_t end = std::min({data.size(1), cols, rows + offset});
        for (int64_t j = std::max<int64_t>(offset, 0); j < end; ++j)
          visit(j - offset, j, data(k, j));
      }
    };
  }

  absl::Status Select(const std::string& array) {
    if (const std::optional<size_t> index = Find(file_, array)) return file_.SelectMember(*index);
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: the sparse matrix lacks its array \"%s\"", file_.path(), array));
  }

  // A string of bytes or of UTF-32, after the header's line.
  absl::StatusOr<std::string> ReadFormat() {
    HETD_RETURN_IF_ERROR(Select("format"));
    HETD_ASSIGN_OR_RETURN(const absl::string_view bytes, file_.Peek(4096));
    std::string format(bytes.substr(bytes.rfind('\n') + 1));
    std::erase(format, '\0');
    return format;
  }

  template <typename T>
  absl::StatusOr<Array<T>> Read(const std::string& array, size_t rank) {
    HETD_RETURN_IF_ERROR(Select(array));
    HETD_ASSIGN_OR_RETURN(NpyHeader header, ReadNpyHeader(file_));
    if (header.shape.size() != rank)
      return file_.Refuse(
          absl::StrFormat("it has %d dimensions, not %d", header.shape.size(), rank));
    if (header.kind == ElementKind::kComplex && array != "data")
      return file_.Refuse("the elements are complex");
    const int64_t count = header.data_bytes() / header.element_bytes;
    Array<T> read{header, std::vector<T>(count)};
    read.header.shape.resize(3, 1);
    header.shape = {count};
    HETD_RETURN_IF_ERROR(ReadDense(file_, header, ColumnMajor(read.values.data(), count, 1), {}));
    return read;
  }

  absl::StatusOr<Indices> ReadIndices(const std::string& array, int64_t count, int64_t end) {
    HETD_ASSIGN_OR_RETURN(Indices indices, Read<int64_t>(array, 1));
    HETD_RETURN_IF_ERROR(CheckCount(indices, count));
    HETD_RETURN_IF_ERROR(CheckBelow(indices.values, end));
    return indices;
  }

  absl::Status CheckCount(const Indices& indices, int64_t count) const {
    if (indices.size() == count) return absl::OkStatus();
    return file_.Refuse(absl::StrFormat("it has %d elements, not %d", indices.size(), count));
  }

  absl::Status CheckBelow(const std::vector<int64_t>& indices, int64_t end) const {
    const auto bad = std::ranges::find_if(indices, [&](int64_t i) { return i < 0 || i >= end; });
    if (bad == indices.end()) return absl::OkStatus();
    return file_.Refuse(absl::StrFormat("cell [%d]: the index %d is not from 0 to %d",
                                        bad - indices.begin(), *bad, end - 1));
  }

  InputFile file_;
  MatrixHeader header_;
};

}  // namespace

bool IsSparseNpz(const InputFile& file) {
  return file.archive() != nullptr && Find(file, "format") && Find(file, "shape");
}

absl::StatusOr<std::unique_ptr<MatrixReader>> ReadSparseNpz(InputFile file) {
  return Loader(std::move(file)).Load();
}

}  // namespace hetd::formats
