// A table of numbers in text, as spreadsheets, NumPy, pandas, R and MATLAB write one.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/formats/input_file.h"
#include "hetd/formats/matrix.h"

namespace hetd::formats {

// Whether `start`, the first bytes of a file, is text in which some line has a number for a cell.
bool LooksLikeCsv(absl::string_view start);

// Reads all of it. A line is a row, and one column is a vector. Titles, a header and a column of
// labels are left out. What has two readings is refused.
absl::StatusOr<std::unique_ptr<MatrixReader>> ReadCsv(InputFile file);

struct Table {
  int64_t columns = 0;
  std::deque<double> values;          // By rows.
  std::vector<std::string> headings;  // One for each column, or none.
};

// The same, with the header. It stops reading soon after `max_values`.
absl::StatusOr<Table> ReadTable(InputFile file, int64_t max_values);

}  // namespace hetd::formats
