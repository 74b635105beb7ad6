#include "client/formats/npy_flat.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/status_macros.h"

namespace hetd::formats {
namespace {

absl::Status ReadAll(InputFile& file, const NpyHeader& header, int64_t before,
                     absl::Span<char> bytes) {
  HETD_ASSIGN_OR_RETURN(const size_t present, file.Read(bytes));
  if (present == bytes.size()) return absl::OkStatus();
  return RefuseTruncatedNpy(file, header, before + static_cast<int64_t>(present));
}

// The file's first index runs fastest, and the memory's last.
absl::Status ReadTransposed(InputFile& file, const NpyHeader& header, absl::Span<char> elements) {
  const std::vector<int64_t>& shape = header.shape;
  const int width = header.element_bytes;
  std::vector<int64_t> index(shape.size()), strides(shape.size(), width);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  std::vector<char> block(1 << 20);
  int64_t place = 0;
  for (int64_t done = 0; done < std::ssize(elements); done += std::ssize(block)) {
    block.resize(std::min(block.size(), elements.size() - done));
    HETD_RETURN_IF_ERROR(ReadAll(file, header, done, absl::MakeSpan(block)));
    for (size_t at = 0; at < block.size(); at += width) {
      std::memcpy(&elements[place], &block[at], width);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        place += strides[axis];
        if (++index[axis] < shape[axis]) break;
        place -= strides[axis] * shape[axis];
        index[axis] = 0;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

void SwapBytes(absl::Span<char> bytes, int width) {
  for (char* at = bytes.begin(); at != bytes.end(); at += width) std::reverse(at, at + width);
}

absl::Status ReadFlat(InputFile& file, const NpyHeader& header, absl::Span<char> elements) {
  HETD_RETURN_IF_ERROR(header.fortran_order && header.shape.size() > 1
                           ? ReadTransposed(file, header, elements)
                           : ReadAll(file, header, 0, elements));
  const int parts = header.kind == ElementKind::kComplex ? 2 : 1;
  if (header.swapped) SwapBytes(elements, header.element_bytes / parts);
  return absl::OkStatus();
}

absl::Status WriteFlat(NpyHeader header, absl::string_view elements, OutputFile& file) {
  header.swapped = header.fortran_order = false;
  HETD_RETURN_IF_ERROR(file.Write(FormatNpyHeader(header)));
  return file.Write(elements);
}

}  // namespace hetd::formats
