#include "kernels/dense/workspace.h"

#include <utility>

#include "base/status_macros.h"
#include "kernels/prepared/handle.h"

namespace hetd::dense {

absl::StatusOr<Tile> Workspace::TryNew(std::string name, ElementType type, int64_t rows,
                                       int64_t cols) {
  // An odd number of cache lines in a column spreads a row's elements over the cache's sets.
  const int64_t line = 64 / SizeOf(type);
  const int64_t stride = cols > 1 && rows > 16 * line ? (CeilDiv(rows, line) | 1) * line : rows;
  HETD_ASSIGN_OR_RETURN(auto buffer,
                        prepared::Allocate(machine().lease, std::move(name), type, stride, cols));
  return Tile::Of(*buffers_.emplace_back(std::move(buffer))).Rows(0, rows);
}

Tile Workspace::New(std::string name, ElementType type, int64_t rows, int64_t cols) {
  if (ok()) {
    const absl::StatusOr<Tile> tile = TryNew(name, type, rows, cols);
    if (tile.ok()) return *tile;
    Update(tile.status());
  }
  return {buffers_.emplace_back(scheduler::Buffer::Scratch(std::move(name), type, 1, 1)).get(),
          {0, 0, rows, cols}};
}

void Workspace::Release(const Tile& tile) {
  std::erase_if(buffers_, [&](const auto& buffer) { return buffer.get() == tile.buffer; });
}

}  // namespace hetd::dense
