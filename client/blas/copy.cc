#include "client/blas/copy.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <system_error>
#include <thread>
#include <vector>

namespace hetd::blas {
namespace {

// One core cannot keep the memory busy.
int64_t CopiersFor(int64_t bytes) {
  constexpr int64_t kBytesEach = 4 << 20, kMost = 8;
  cpu_set_t cores;
  if (bytes < 2 * kBytesEach || sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return std::min({bytes / kBytesEach, int64_t{CPU_COUNT(&cores)}, kMost});
}

}  // namespace

void Copy(const Extent& extent, char uplo, const Array& from, const Array& to,
          std::span<const int32_t> columns) {
  constexpr int64_t kChunkBytes = 1 << 20;
  const int64_t size = SizeOf(extent.type), chunk = kChunkBytes / (size * extent.rows) + 1;
  std::atomic<int64_t> next = 0;
  const auto copy = [&] {
    for (int64_t first = next.fetch_add(chunk); first < extent.cols;
         first = next.fetch_add(chunk)) {
      for (int64_t j = first; j < std::min(first + chunk, extent.cols); ++j) {
        const int64_t top = uplo == 'L' ? j : 0, end = uplo == 'U' ? j + 1 : extent.rows;
        const int64_t source = columns.empty() ? j : columns[j];
        std::memcpy(to.data + (top + j * to.stride) * size,
                    from.data + (top + source * from.stride) * size, (end - top) * size);
      }
    }
  };
  std::vector<std::jthread> helpers;
  try {
    for (int64_t left = CopiersFor(size * extent.rows * extent.cols); left > 1; --left)
      helpers.emplace_back(copy);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do it all.
  }
  copy();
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
