// Fuzzes the readers of Matrix Market files, packed or not, and of tables: as a dense matrix, and
// as a stream, which also takes complex and very large matrices.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "client/formats/matrix_market_stream.h"
#include "tests/fuzz/check_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using hetd::test::Require;
  const hetd::test::MemoryFile file({reinterpret_cast<const char*>(data), size});
  hetd::test::CheckMatrixReader(file);

  auto input = hetd::formats::InputFile::Open(file.path());
  if (!input.ok()) return 0;
  auto stream = hetd::formats::MatrixMarketStream::Open(*std::move(input));
  if (!stream.ok()) return 0;
  const hetd::formats::MatrixMarketHeader& header = stream->header();
  hetd::formats::MatrixMarketEntry entry;
  for (int64_t count = 0;; ++count) {
    const absl::StatusOr<bool> found = stream->Next(entry);
    if (!found.ok()) return 0;
    Require(*found == (count < header.entries), "a stream ends after the declared entries");
    if (!*found) return 0;
    Require(entry.row >= 0 && entry.row < header.rows && entry.col >= 0 && entry.col < header.cols,
            "an entry lies inside the matrix");
  }
}
