// Gathers the entries of a Matrix Market file into a dense matrix.
#pragma once

#include "absl/status/status.h"
#include "client/formats/matrix_market_stream.h"
#include "hetd/formats/matrix.h"

namespace hetd::formats {

// As MatrixReader::Read. `stream` is not complex, and `destination` has its size.
absl::Status ReadDense(MatrixMarketStream& stream, const MatrixDestination& destination,
                       const ReadOptions& options);

}  // namespace hetd::formats
