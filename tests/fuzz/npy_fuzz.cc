// Fuzzes the readers of .npy and .npz: as a matrix, and as a header of any rank.

#include <cstddef>
#include <cstdint>

#include "client/formats/npy_header.h"
#include "tests/fuzz/check_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const hetd::test::MemoryFile file({reinterpret_cast<const char*>(data), size});
  hetd::test::CheckMatrixReader(file);

  auto input = hetd::formats::InputFile::Open(file.path());
  if (!input.ok()) return 0;
  if (const auto header = hetd::formats::ReadNpyHeader(*input); header.ok()) {
    hetd::test::Require(header->data_bytes() >= 0 && header->data_bytes() <= input->remaining(),
                        "an accepted header describes data that the file holds");
  }
  return 0;
}
