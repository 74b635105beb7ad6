// Tiles with no gaps, seen on the host as arrays of records.
#pragma once

#include <cstddef>
#include <optional>

#include "absl/types/span.h"
#include "scheduler/memory/tile.h"

namespace hetd::lbm {

// Empty if there is no tile. The elements are current only in a step that has the tile as an
// operand, or in a buffer that no task has named yet.
template <typename Record>
absl::Span<Record> RecordsOf(const std::optional<scheduler::Tile>& tile) {
  if (!tile) return {};
  return {reinterpret_cast<Record*>(tile->buffer->At(tile->rect)),
          static_cast<size_t>(tile->bytes()) / sizeof(Record)};
}

}  // namespace hetd::lbm
