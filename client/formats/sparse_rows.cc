#include "client/formats/sparse_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/formats/element.h"
#include "client/formats/npy_dense.h"

namespace hetd::formats {
namespace {

struct Entry {
  auto operator<=>(const Entry&) const = default;

  int32_t column;
  bool is_mirrored;
  double value;
};

}  // namespace

std::optional<std::string> Triplets::WhyTooWide(int64_t rows, int64_t cols) {
  if (std::max(rows, cols) <= std::numeric_limits<int32_t>::max()) return std::nullopt;
  return "a sparse matrix has at most 2^31 - 1 rows and columns";
}

absl::StatusOr<SparseRows> Triplets::Compress(int64_t rows, double mirror) && {
  std::vector<int64_t> ends(rows + 1);
  for (const auto& [row, column, value] : triplets_) {
    ++ends[row + 1];
    if (mirror != 0 && row != column) ++ends[column + 1];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Entry> entries(ends.back());
  for (; !triplets_.empty(); triplets_.pop_front()) {
    const auto& [row, column, value] = triplets_.front();
    entries[ends[row]++] = {column, false, value};
    if (mirror != 0 && row != column) entries[ends[column]++] = {row, true, mirror * value};
  }

  SparseRows matrix{.starts = {0}};
  matrix.columns.reserve(entries.size());
  matrix.values.reserve(entries.size());
  auto next = entries.begin();
  for (int64_t row = 0; row < rows; ++row) {
    const auto end = entries.begin() + ends[row];
    std::sort(next, end);
    while (next != end) {
      Entry sum = *next++;
      for (; next != end && next->column == sum.column; ++next) {
        sum.value += next->value;
        if (next->is_mirrored == sum.is_mirrored) continue;
        return absl::InvalidArgumentError(WhyBothTriangles(row, sum.column));
      }
      if (!std::isfinite(sum.value)) {
        return absl::InvalidArgumentError(absl::StrFormat(
            "the sum of the entries at (%d, %d) overflows f64", row + 1, sum.column + 1));
      }
      if (sum.value == 0) continue;
      matrix.columns.push_back(sum.column);
      matrix.values.push_back(sum.value);
    }
    matrix.starts.push_back(std::ssize(matrix.columns));
  }
  return matrix;
}

absl::StatusOr<SparseRows> ReadSparse(MatrixMarketStream& stream) {
  using enum MatrixMarketHeader::Symmetry;
  const MatrixMarketHeader& header = stream.header();
  if (const auto cause = Triplets::WhyTooWide(header.rows, header.cols))
    return stream.Refuse(*cause);
  Triplets triplets;
  for (MatrixMarketEntry entry;;) {
    HETD_ASSIGN_OR_RETURN(const bool found, stream.Next(entry));
    if (!found) break;
    if (!std::isfinite(entry.real)) return stream.Refuse(WhyUnfit<double>(entry.real));
    triplets.Add(entry.row, entry.col, entry.real);
  }
  const int mirror = header.symmetry == kGeneral ? 0 : header.symmetry == kSkewSymmetric ? -1 : 1;
  absl::StatusOr<SparseRows> matrix = std::move(triplets).Compress(header.rows, mirror);
  if (!matrix.ok()) return stream.file().Refuse(matrix.status().message());
  return matrix;
}

absl::StatusOr<SparseRows> ReadSparse(InputFile& file, const NpyHeader& header) {
  std::vector<int64_t> shape = header.shape;
  shape.resize(2, 1);
  if (const auto cause = Triplets::WhyTooWide(shape[0], shape[1])) return file.Refuse(*cause);
  Triplets triplets;
  HETD_RETURN_IF_ERROR(
      ReadElements(file, header, [&](absl::Span<const int64_t> index, double value) {
        const auto at = [&](size_t axis) { return axis < index.size() ? index[axis] : 0; };
        triplets.Add(at(0), at(1), value);
        return std::isfinite(value);
      }));
  return std::move(triplets).Compress(shape[0]);
}

absl::Status WriteSparse(absl::Span<const int64_t> starts, absl::Span<const int32_t> columns,
                         absl::Span<const double> values, OutputFile& file) {
  const int64_t n = std::ssize(starts) - 1;
  HETD_RETURN_IF_ERROR(file.Write(absl::StrFormat(
      "%%%%MatrixMarket matrix coordinate real general\n%d %d %d\n", n, n, values.size())));
  for (int64_t row = 0; row < n; ++row) {
    for (int64_t at = starts[row]; at < starts[row + 1]; ++at) {
      HETD_RETURN_IF_ERROR(file.Write(
          absl::StrCat(row + 1, " ", columns[at] + 1, " ", FormatReal(values[at]), "\n")));
    }
  }
  return absl::OkStatus();
}

}  // namespace hetd::formats
