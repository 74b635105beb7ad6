// Where a tile lies while a task runs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "scheduler/device/device.h"
#include "scheduler/device/element_type.h"

namespace hetd::scheduler {

// A tile in the memory of the device that runs the task: the client's own pages on the host, part
// of a replica elsewhere. Element (i, j) lies i * row_stride() + j * col_stride() elements past
// the first. Tiles are never empty.
struct PlacedTile {
  ElementType type = ElementType::kF64;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = 0;
  bool transposed = false;
  bool conjugated = false;  // What is stored is the conjugate of what is meant.

  std::byte* host = nullptr;  // The first element, on a host device.
  Memory* memory = nullptr;   // Otherwise, the allocation and the first element's index in it.
  int64_t offset = 0;

  // The tile's place in its buffer, in the tile's own orientation.
  int64_t origin_row = 0;
  int64_t origin_col = 0;

  int64_t row_stride() const { return transposed ? stride : 1; }
  int64_t col_stride() const { return transposed ? 1 : stride; }
};

}  // namespace hetd::scheduler
