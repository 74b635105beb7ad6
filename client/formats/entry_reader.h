// A reader for formats that must be in memory whole before their size is known.
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "hetd/formats/matrix.h"

namespace hetd::formats {

// Takes a row and a column, from 0 and within the matrix, and a value to add there.
using EntryVisitor = absl::FunctionRef<void(int64_t, int64_t, std::complex<double>)>;
using EntryList = std::function<void(EntryVisitor)>;

// `entries` is called at most once, and then let go.
std::unique_ptr<MatrixReader> MakeEntryReader(std::string path, const MatrixHeader& header,
                                              EntryList entries);

}  // namespace hetd::formats
