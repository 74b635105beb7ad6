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
#include "hetd/formats/matrix.h"

namespace hetd::formats {

// Why SparseRows cannot hold a matrix of this shape, if so.
std::optional<std::string> WhyTooWide(int64_t rows, int64_t cols);

// Entries in any order, on their way to compressed rows. T is double or its complex.
template <typename T>
class Triplets {
 public:
  using Symmetry = MatrixMarketHeader::Symmetry;

  void Add(int64_t row, int64_t column, T value) {
    if (value != T())
      triplets_.push_back({static_cast<int32_t>(row), static_cast<int32_t>(column), value});
  }

  // Sums repeated entries, and adds the images that `symmetry` implies. Errors name no file.
  absl::StatusOr<BasicSparseRows<T>> Compress(int64_t rows,
                                              Symmetry symmetry = Symmetry::kGeneral) &&;

 private:
  struct Triplet {
    int32_t row;
    int32_t column;
    T value;
  };

  std::deque<Triplet> triplets_;
};

// Memory goes with the rows and the entries that are not zero. A complex file needs a complex T.
template <typename T>
absl::StatusOr<BasicSparseRows<T>> ReadSparse(MatrixMarketStream& stream);
absl::StatusOr<SparseRows> ReadSparse(InputFile& file, const NpyHeader& header);

// A square matrix as `coordinate real general`. Does not commit `file`.
absl::Status WriteSparse(absl::Span<const int64_t> starts, absl::Span<const int32_t> columns,
                         absl::Span<const double> values, OutputFile& file);

}  // namespace hetd::formats
