// A tile as a stream sees it when it inspects one.
#pragma once

#include <cstddef>

#include "kernels/dense/primitives/block.h"
#include "scheduler/memory/tile.h"

namespace hetd::dense {

inline Block OnHostAt(const scheduler::Tile& a, std::byte* address) {
  const Block stored{a.type(), a.rect.rows, a.rect.cols, 1, a.buffer->stride(), false, address};
  const Block turned = a.transposed ? stored.Transposed() : stored;
  return a.conjugated ? turned.Conjugated() : turned;
}

// For a step on the host that has the tile among its operands.
inline Block OnHostAt(const scheduler::Tile& a) { return OnHostAt(a, a.buffer->At(a.rect)); }

}  // namespace hetd::dense
