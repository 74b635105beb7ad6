#include "scheduler/memory/tile.h"

#include "absl/strings/str_cat.h"

namespace hetd::scheduler {

std::string Tile::ToString() const {
  const Rect own = transposed ? rect.Transposed() : rect;
  return absl::StrCat(buffer->name(), "[", own.row, ":", own.end_row(), ", ", own.col, ":",
                      own.end_col(), "]");
}

}  // namespace hetd::scheduler
