#include "scheduler/coherence.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace hetd::scheduler {
namespace {

int64_t OffsetIn(const Replica& replica, const Rect& part) {
  return (part.row - replica.rect.row) + (part.col - replica.rect.col) * replica.rect.rows;
}

// In `replica` if there is one, else in the host's pages: as `attached`, or by their address.
PlacedTile Place(const Tile& tile, Replica* replica, Memory* attached) {
  const Rect own = tile.transposed ? tile.rect.Transposed() : tile.rect;
  PlacedTile placed{.type = tile.type(),
                    .rows = own.rows,
                    .cols = own.cols,
                    .transposed = tile.transposed,
                    .origin_row = own.row,
                    .origin_col = own.col};
  if (replica != nullptr) {
    placed.memory = replica->memory.get();
    placed.offset = OffsetIn(*replica, tile.rect);
    placed.stride = replica->rect.rows;
    return placed;
  }
  // One column has no use for the buffer's stride, which may be too large for a library.
  placed.stride = tile.rect.cols == 1 ? tile.rect.rows : tile.buffer->stride();
  if (attached != nullptr) {
    placed.memory = attached;
    placed.offset = tile.rect.row + tile.rect.col * tile.buffer->stride();
  } else {
    placed.host = tile.buffer->At(tile.rect);
  }
  return placed;
}

// The copy to fill `target` from: its own, else one on its device, else the host's, else any.
Copy& NearestCopy(Copies& copies, const Replica* target) {
  const auto distance = [target](const Copy& copy) {
    if (copy.replica == target) return 0;
    if (copy.replica == nullptr) return 2;
    return target != nullptr && copy.replica->device == target->device ? 1 : 3;
  };
  return *std::ranges::min_element(copies, {}, distance);
}

}  // namespace

Coherence::Coherence(absl::Span<Device* const> devices) : spaces_(devices.size()) {
  for (size_t i = 0; i < devices.size(); ++i) spaces_[i].device = devices[i];
}

Residency& Coherence::ResidencyOf(Buffer& buffer) {
  if (buffer.residency_ == nullptr) {
    buffer.residency_ = std::make_unique<Residency>(*this, buffer);
    buffer.has_residency_.store(true, std::memory_order_release);
  }
  return *buffer.residency_;
}

bool Coherence::IsReplicated(const Operand& operand) {
  return operand.tile.buffer->has_residency_.load(std::memory_order_acquire);
}

Memory* Coherence::InPlace(Buffer& buffer, int space) const {
  if (space == kHost) return nullptr;
  Device& device = *spaces_[space].device;
  return device.info().memory_mode == MemoryMode::kInPlace ? buffer.attachments_.To(device)
                                                           : nullptr;
}

absl::Status Coherence::Acquire(absl::Span<const Operand> operands, int space, Queue* queue,
                                Hold& hold) {
  bool needs_replicas = false;
  for (const Operand& operand : operands) {
    needs_replicas |= space != kHost && InPlace(*operand.tile.buffer, space) == nullptr;
  }

  if (needs_replicas || std::ranges::any_of(operands, IsReplicated)) {
    std::unique_lock lock(mutex_);
    if (needs_replicas) HETD_RETURN_IF_ERROR(PinAll(operands, space, hold, lock));
    HETD_RETURN_IF_ERROR(Fetch(operands, queue, hold, lock));
    for (size_t i = 0; i < operands.size(); ++i) {
      const Tile& tile = operands[i].tile;
      if (!Writes(operands[i].access) || !IsReplicated(operands[i])) continue;
      tile.buffer->residency_->copies.Assign(tile.rect, {Copy{hold.replica(i)}},
                                             [](const Copies&) {});
    }
  }

  for (size_t i = 0; i < operands.size(); ++i) {
    const Tile& tile = operands[i].tile;
    hold.tiles_.push_back(Place(tile, hold.replica(i), InPlace(*tile.buffer, space)));
  }
  return absl::OkStatus();
}

// Each round starts the transfers that can start, and waits for them with the lock released. Going
// from one device to another takes two rounds, by way of the host, and pinning takes one more.
absl::Status Coherence::Fetch(absl::Span<const Operand> operands, Queue* queue, Hold& hold,
                              std::unique_lock<std::mutex>& lock) {
  for (;;) {
    Pending pending;
    absl::Status status;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Tile& tile = operands[i].tile;
      if (!Reads(operands[i].access) || !IsReplicated(operands[i])) continue;
      tile.buffer->residency_->copies.Update(tile.rect, [&](const Rect& part, Copies& copies) {
        if (status.ok()) {
          status = Approach(*tile.buffer, part, copies, hold.replica(i), queue, hold, pending);
        }
      });
    }
    if (pending.transfers.empty() && pending.attachments.empty()) return status;
    lock.unlock();
    for (const auto& [buffer, device] : pending.attachments) buffer->attachments_.To(*device);
    for (const auto& event : pending.transfers) status.Update(event->Wait());
    HETD_RETURN_IF_ERROR(status);
    lock.lock();
  }
}

// Takes `part` one step towards `target`. Adds nothing to `pending` only if it is there already.
absl::Status Coherence::Approach(Buffer& buffer, const Rect& part, Copies& copies, Replica* target,
                                 Queue* queue, Hold& hold, Pending& pending) {
  Copy& source = NearestCopy(copies, target);
  if (source.arrival != nullptr) {
    const absl::StatusOr<bool> arrived = source.arrival->Poll();
    if (!arrived.ok()) {
      // It failed the tasks that waited for it, and left no copy. This one tries afresh.
      copies.erase(&source);
      return Approach(buffer, part, copies, target, queue, hold, pending);
    }
    if (!*arrived) {
      pending.transfers.push_back(source.arrival);
      return absl::OkStatus();
    }
    source.arrival = nullptr;
  }
  Replica* from = source.replica;
  if (from == target) return absl::OkStatus();

  const bool by_host = from != nullptr && target != nullptr && from->device != target->device;
  Replica* to = by_host ? nullptr : target;
  if ((from == nullptr || to == nullptr) && !buffer.is_scratch_) {
    Device& device = *spaces_[(from != nullptr ? from : to)->device].device;
    if (buffer.attachments_.ShouldPrecede(device, part.size() * SizeOf(buffer.type()))) {
      pending.attachments.emplace_back(&buffer, &device);
      return absl::OkStatus();
    }
  }
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<Event> arrival,
                        Transfer(buffer, part, from, to, queue, hold));
  pending.transfers.push_back(arrival);
  copies.push_back({to, std::move(arrival)});
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Event>> Coherence::Transfer(const Buffer& buffer, const Rect& part,
                                                           Replica* from, Replica* to, Queue* queue,
                                                           Hold& hold) {
  const int64_t size = SizeOf(buffer.type());
  const Extent extent{part.rows * size, part.cols};
  const HostRegion host{buffer.At(part), buffer.stride() * size};
  const auto region = [&](const Replica& replica) {
    return DeviceRegion{replica.memory.get(), OffsetIn(replica, part) * size,
                        replica.rect.rows * size};
  };

  if (from == nullptr) {
    HETD_RETURN_IF_ERROR(queue->Upload(host, region(*to), extent));
  } else if (to != nullptr) {
    HETD_RETURN_IF_ERROR(queue->Copy(region(*from), region(*to), extent));
  } else {
    Space& space = spaces_[from->device];
    if (space.downloads == nullptr) {
      HETD_ASSIGN_OR_RETURN(space.downloads, space.device->CreateQueue());
    }
    queue = space.downloads.get();
    HETD_RETURN_IF_ERROR(queue->Download(region(*from), host, extent));
  }
  if (from == nullptr || to == nullptr) hold.bytes_copied_ += part.size() * size;
  return queue->Record();
}

int Coherence::HomeOf(absl::Span<const Operand> operands) {
  if (operands.empty()) return kHost;
  const auto* updated = std::ranges::find(operands, Access::kReadWrite, &Operand::access);
  const Tile& tile = (updated != operands.end() ? *updated : operands.front()).tile;
  if (!tile.buffer->has_residency_.load(std::memory_order_acquire)) return kHost;

  // The last element, since algorithms that shrink their tiles do so from the top left.
  const std::lock_guard lock(mutex_);
  const Copies& copies =
      tile.buffer->residency_->copies.At(tile.rect.end_row() - 1, tile.rect.end_col() - 1);
  const Replica* written = copies.front().replica;
  return written == nullptr ? kHost : written->device;
}

}  // namespace hetd::scheduler
