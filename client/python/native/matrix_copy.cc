#include "client/python/native/matrix_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <vector>

#include "base/rounding.h"
#include "base/short_threads.h"
#include "client/formats/views.h"

namespace hetd::python {
namespace {

// What a thread takes at a time.
constexpr int64_t kBlockBytes = 512 << 10;
// A transposition goes down so many rows, one column after another, that the cache lines of the
// source are still there for the next column.
constexpr int64_t kTransposedRows = 128;

struct Block {
  int64_t top, bottom, left, right;
};

template <typename To, typename From>
void CopyElements(std::byte* to, int64_t to_step, const std::byte* from, int64_t from_step,
                  int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * from_step, sizeof(From));
    const auto converted = static_cast<To>(value);
    std::memcpy(to + i * to_step, &converted, sizeof(To));
  }
}

template <typename To, typename From>
void CopyBlock(const RawMatrix& to, const RawMatrix& from, MatrixPart part, const Block& block) {
  const bool is_contiguous = to.row_step == sizeof(To) && from.row_step == sizeof(From);
  for (int64_t j = block.left; j < block.right; ++j) {
    const int64_t top = part == MatrixPart::kLower ? std::max(block.top, j) : block.top;
    const int64_t end = part == MatrixPart::kUpper ? std::min(block.bottom, j + 1) : block.bottom;
    if (top >= end) continue;
    if (!is_contiguous) {
      CopyElements<To, From>(to.At(top, j), to.row_step, from.At(top, j), from.row_step, end - top);
    } else if (std::is_same_v<To, From>) {
      std::memcpy(to.At(top, j), from.At(top, j), (end - top) * sizeof(To));
    } else {  // With constant steps, it is vectorised.
      CopyElements<To, From>(to.At(top, j), sizeof(To), from.At(top, j), sizeof(From), end - top);
    }
  }
}

using BlockCopier = void (*)(const RawMatrix&, const RawMatrix&, MatrixPart, const Block&);

BlockCopier BlockCopierFor(ElementType to, ElementType from) {
  return formats::WithNumberType(to, [&]<typename To>(To) {
    return formats::WithNumberType(from, []<typename From>(From) -> BlockCopier {
      if constexpr (std::is_constructible_v<To, From>) return CopyBlock<To, From>;
      return nullptr;
    });
  });
}

// One core cannot keep the memory busy, and eight can. Starting a thread takes about as long as
// copying a megabyte.
int64_t ThreadsFor(int64_t bytes) {
  constexpr int64_t kBytesEach = 3 << 20, kMaxThreads = 8;
  return std::min(bytes / kBytesEach, kMaxThreads);
}

MatrixPart Mirrored(MatrixPart part) {
  if (part == MatrixPart::kAll) return part;
  return part == MatrixPart::kLower ? MatrixPart::kUpper : MatrixPart::kLower;
}

// The writes go down the columns.
void CopyByColumns(const RawMatrix& to, const RawMatrix& from, MatrixPart part) {
  const int64_t size = SizeOf(to.type);
  const int64_t height = std::min(to.rows, from.IsByRows() ? kTransposedRows : kBlockBytes / size);
  const int64_t width = kBlockBytes / size / height;
  const int64_t down = CeilDiv(to.rows, height), blocks = down * CeilDiv(to.cols, width);
  const BlockCopier copy = BlockCopierFor(to.type, from.type);
  ForEachInThreads(blocks, ThreadsFor(size * to.rows * to.cols), [&](int64_t k) {
    const int64_t top = k % down * height, left = k / down * width;
    copy(to, from, part,
         {top, std::min(top + height, to.rows), left, std::min(left + width, to.cols)});
  });
}

}  // namespace

bool RawMatrix::IsByRows() const {
  if (rows == 1 || cols == 1) return cols > 1;
  return std::abs(col_step) < std::abs(row_step);
}

void CopyMatrix(const RawMatrix& to, const RawMatrix& from, MatrixPart part) {
  if (to.rows == 0 || to.cols == 0) return;
  if (to.IsByRows()) {
    CopyByColumns(to.Transposed(), from.Transposed(), Mirrored(part));
  } else {
    CopyByColumns(to, from, part);
  }
}

}  // namespace hetd::python
