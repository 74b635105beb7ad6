// A matrix as compressed sparse rows, and Matrix Market files to and from that form.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/formats/matrix_market_stream.h"
#include "client/formats/npy_header.h"
#include "client/formats/output_file.h"

namespace hetd::formats {

// Each row's columns ascend, and its values are finite and not zero.
struct SparseRows {
  std::vector<int64_t> starts;
  std::vector<int32_t> columns;
  std::vector<double> values;
};

// Entries in any order, on their way to SparseRows.
class Triplets {
 public:
  static std::optional<std::string> WhyTooWide(int64_t rows, int64_t cols);

  void Add(int64_t row, int64_t column, double value) {
    if (value != 0)
      triplets_.push_back({static_cast<int32_t>(row), static_cast<int32_t>(column), value});
  }

  // Sums repeated entries. `mirror` is the factor of an entry's image across the diagonal, or 0.
  // Errors name no file.
  absl::StatusOr<SparseRows> Compress(int64_t rows, double mirror = 0) &&;

 private:
  struct Triplet {
    int32_t row;
    int32_t column;
    double value;
  };

  std::deque<Triplet> triplets_;
};

// Memory goes with the rows and the entries that are not zero. Neither is for a complex file.
absl::StatusOr<SparseRows> ReadSparse(MatrixMarketStream& stream);
absl::StatusOr<SparseRows> ReadSparse(InputFile& file, const NpyHeader& header);

// A square matrix as `coordinate real general`. Does not commit `file`.
absl::Status WriteSparse(absl::Span<const int64_t> starts, absl::Span<const int32_t> columns,
                         absl::Span<const double> values, OutputFile& file);

}  // namespace hetd::formats
