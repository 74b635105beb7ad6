// A matrix as compressed sparse rows, and Matrix Market files to and from that form.
#pragma once

#include <cstdint>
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

// Memory goes with the rows and the entries that are not zero. Neither is for a complex file.
absl::StatusOr<SparseRows> ReadSparse(MatrixMarketStream& stream);
absl::StatusOr<SparseRows> ReadSparse(InputFile& file, const NpyHeader& header);

// A square matrix as `coordinate real general`. Does not commit `file`.
absl::Status WriteSparse(absl::Span<const int64_t> starts, absl::Span<const int32_t> columns,
                         absl::Span<const double> values, OutputFile& file);

}  // namespace hetd::formats
