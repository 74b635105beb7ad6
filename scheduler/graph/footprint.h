// The buffers that a run names, known before any of it is expanded.
#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "scheduler/memory/buffer.h"
#include "scheduler/memory/rect.h"
#include "scheduler/memory/tile.h"

namespace hetd::scheduler {

// Keeps those buffers alive.
class Footprint {
 public:
  struct Use {
    std::shared_ptr<Buffer> buffer;
    Rect written;  // The hull of all that is written, or empty.
  };

  void Add(const Operand& operand) {
    Use& use = uses_[operand.tile.buffer];
    if (use.buffer == nullptr) use.buffer = operand.tile.buffer->shared_from_this();
    if (Writes(operand.access)) use.written = use.written.Hull(operand.tile.rect);
  }

  void Add(const Footprint& other) {
    for (const auto& [key, theirs] : other.uses_) {
      Use& use = uses_[key];
      use = {theirs.buffer, use.written.Hull(theirs.written)};
    }
  }

  const absl::flat_hash_map<const Buffer*, Use>& uses() const { return uses_; }

 private:
  absl::flat_hash_map<const Buffer*, Use> uses_;
};

}  // namespace hetd::scheduler
