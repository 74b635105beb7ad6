#include "client/blas/copy.h"

#include <algorithm>
#include <cstring>

#include "base/rounding.h"
#include "base/short_threads.h"

namespace hetd::blas {
namespace {

// One core cannot keep the memory busy.
int64_t CopiersFor(int64_t bytes) {
  constexpr int64_t kBytesEach = 4 << 20, kMost = 8;
  return std::min(bytes / kBytesEach, kMost);
}

}  // namespace

void Copy(const Extent& extent, char uplo, const Array& from, const Array& to,
          std::span<const int32_t> columns) {
  constexpr int64_t kChunkBytes = 1 << 20;
  const int64_t size = SizeOf(extent.type), chunk = kChunkBytes / (size * extent.rows) + 1;
  const auto copy = [&](int64_t k) {
    for (int64_t j = k * chunk; j < std::min((k + 1) * chunk, extent.cols); ++j) {
      const int64_t top = uplo == 'L' ? j : 0, end = uplo == 'U' ? j + 1 : extent.rows;
      const int64_t source = columns.empty() ? j : columns[j];
      std::memcpy(to.data + (top + j * to.stride) * size,
                  from.data + (top + source * from.stride) * size, (end - top) * size);
    }
  };
  ForEachInThreads(CeilDiv(extent.cols, chunk), CopiersFor(size * extent.rows * extent.cols), copy);
}

std::complex<double> ElementOf(const Array& a, ElementType type, int64_t i, int64_t j) {
  const auto load = [&]<typename T>(T value) {
    std::memcpy(static_cast<void*>(&value), a.data + (i + j * a.stride) * sizeof value,
                sizeof value);
    return std::complex<double>(value);
  };
  if (IsComplex(type))
    return type == ElementType::kComplexF32 ? load(std::complex<float>())
                                            : load(std::complex<double>());
  return type == ElementType::kF32 ? load(0.0F) : load(0.0);
}

}  // namespace hetd::blas
