#include "scheduler/coherence.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "scheduler/trace.h"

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
                    .conjugated = tile.conjugated,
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

int SpaceOf(const Replica* replica) { return replica != nullptr ? replica->device : kHostSpace; }

// The daemon has other jobs give up device memory when one is refused, which takes a moment.
constexpr int kMostRefusals = 50;
constexpr std::chrono::milliseconds kRefusalPause(100);

}  // namespace

void NoteArrivals(Copies& copies) {
  for (auto* copy = copies.begin(); copy != copies.end();) {
    const absl::StatusOr<bool> arrived = copy->arrival == nullptr ? true : copy->arrival->Poll();
    if (arrived.value_or(false)) copy->arrival = nullptr;
    copy = arrived.ok() ? copy + 1 : copies.erase(copy);
  }
}

Coherence::Coherence(absl::Span<Device* const> devices) : spaces_(devices.size()) {
  for (int i = 0; i < std::ssize(devices); ++i) {
    spaces_[i].device = devices[i];
    spaces_[i].reaches = Only(i) | PeersOf(devices, i);
    LimitCapacity(i, devices[i]->info().memory_bytes);
  }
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
  if (space == kHostSpace || buffer.kind() == Buffer::Kind::kReadOnly) return nullptr;
  Device& device = *spaces_[space].device;
  return device.info().memory_mode == MemoryMode::kInPlace ? buffer.attachments_.To(device)
                                                           : nullptr;
}

absl::StatusOr<Queue*> Coherence::Open(std::unique_ptr<Queue>& queue, int space) const {
  if (queue == nullptr) {
    HETD_ASSIGN_OR_RETURN(queue, spaces_[space].device->CreateQueue());
  }
  return queue.get();
}

absl::Status Coherence::Acquire(Operands operands, int space, Queue* queue, Hold& hold) {
  for (int refusals = 0;;) {
    Request request{operands, space, queue, hold};
    absl::Status status = Attempt(request, /*waits_for_room=*/true);
    for (const auto& event : request.obstacles.transfers) {
      status.Update(event->Wait());
      if (hold.trace_ != nullptr) hold.trace_->NoteArrivals();
    }
    if (absl::IsResourceExhausted(status) && request.was_refused && ++refusals < kMostRefusals) {
      std::this_thread::sleep_for(kRefusalPause);
    } else if (!status.ok() || request.obstacles.empty()) {
      return status;
    }
  }
}

absl::StatusOr<Coherence::Obstacles> Coherence::TryAcquire(Operands operands, int space,
                                                           Queue* queue, Hold& hold) {
  Request request{operands, space, queue, hold};
  HETD_RETURN_IF_ERROR(Attempt(request, /*waits_for_room=*/false));
  return std::move(request.obstacles);
}

// Starts the transfers that can start. Going from one device to another by way of the host takes
// two attempts, and pinning pages or making room takes more.
absl::Status Coherence::Attempt(Request& request, bool waits_for_room) {
  const auto& [operands, space, queue, hold, prefetch_for, obstacles, was_refused] = request;
  bool needs_replicas = false;
  for (const Operand& operand : operands) {
    needs_replicas |= space != kHostSpace && InPlace(*operand.tile.buffer, space) == nullptr;
  }

  if (needs_replicas || std::ranges::any_of(operands, IsReplicated)) {
    std::unique_lock lock(mutex_);
    if (needs_replicas && hold.replicas_.empty()) HETD_RETURN_IF_ERROR(PinAll(request));
    if (obstacles.lacks_room && waits_for_room) unpinned_.wait(lock);
    if (obstacles.empty()) HETD_RETURN_IF_ERROR(Fetch(request));
    for (size_t i = 0; i < operands.size() && obstacles.empty(); ++i) {
      const Tile& tile = operands[i].tile;
      if (!Writes(operands[i].access) || !IsReplicated(operands[i])) continue;
      tile.buffer->residency_->copies.Assign(tile.rect, {Copy{hold.replica(i)}},
                                             [](const Copies&) {});
    }
  }

  for (const auto& [buffer, device] : obstacles.attachments) buffer->attachments_.To(*device);
  for (size_t i = 0; i < operands.size() && obstacles.empty(); ++i) {
    const Tile& tile = operands[i].tile;
    hold.tiles_.push_back(Place(tile, hold.replica(i), InPlace(*tile.buffer, space)));
  }
  return absl::OkStatus();
}

Coherence::Prefetched Coherence::Prefetch(Operands operands, uint64_t serial, int space,
                                          Trace* trace) {
  if (space != kHostSpace && spaces_[space].device->info().memory_mode == MemoryMode::kInPlace) {
    space = kHostSpace;
  }
  Hold hold(*this, trace);
  Request request{operands, space, nullptr, hold, serial};
  const std::lock_guard lock(mutex_);
  // The task meets any failure again, and reports it.
  if (space != kHostSpace) {
    request.queue = Open(spaces_[space].prefetches, space).value_or(nullptr);
    if (request.queue == nullptr || !PinAll(request).ok()) return {hold.bytes_copied_, false};
  }
  Fetch(request).IgnoreError();
  Unpin(hold);
  return {hold.bytes_copied_, true};
}

absl::Status Coherence::Fetch(Request& request) {
  absl::Status status;
  for (size_t i = 0; i < request.operands.size(); ++i) {
    const Operand& operand = request.operands[i];
    if (!IsReplicated(operand)) continue;
    Buffer& buffer = *operand.tile.buffer;
    buffer.residency_->copies.Update(operand.tile.rect, [&](const Rect& part, Copies& copies) {
      NoteArrivals(copies);
      for (const Copy& copy : copies) {
        if (Writes(operand.access) && copy.arrival)
          request.obstacles.transfers.push_back(copy.arrival);
      }
      if (status.ok() && Reads(operand.access)) {
        status = Approach(buffer, part, copies, request.hold.replica(i), request);
      }
    });
  }
  return status;
}

// A peer comes before the host, even one that is still receiving it, whose links all the devices
// need. Of several the latest serves, so that a tile which everybody wants spreads from more than
// one.
const Copy& Coherence::NearestCopy(const Copies& copies, const Replica* target) const {
  const auto distance = [&](const Copy& copy) {
    if (copy.replica == target) return 0;
    if (copy.replica == nullptr) return 4;
    const int waiting = copy.arrival != nullptr ? 1 : 0;
    if (target == nullptr || !Reaches(*target, *copy.replica)) return 5 + waiting;
    return copy.replica->device == target->device ? 1 : 2 + waiting;
  };
  return *std::ranges::min_element(copies.rbegin(), copies.rend(), {}, distance);
}

// Takes `part` one step towards `target`. Adds no obstacle only if it is there already.
absl::Status Coherence::Approach(Buffer& buffer, const Rect& part, Copies& copies, Replica* target,
                                 Request& request) {
  const Copy& source = NearestCopy(copies, target);
  if (source.arrival != nullptr) {
    request.obstacles.transfers.push_back(source.arrival);
    return absl::OkStatus();
  }
  Replica* from = source.replica;
  if (from == target) return absl::OkStatus();

  Replica* to = from != nullptr && target != nullptr && !Reaches(*target, *from) ? nullptr : target;
  if ((from == nullptr || to == nullptr) && buffer.kind() == Buffer::Kind::kShared) {
    Device& device = *spaces_[(from != nullptr ? from : to)->device].device;
    if (buffer.attachments_.ShouldPrecede(device, part.size() * SizeOf(buffer.type()))) {
      request.obstacles.attachments.emplace_back(&buffer, &device);
      return absl::OkStatus();
    }
  }
  return Transfer(buffer, part, copies, from, to, request);
}

absl::Status Coherence::Transfer(const Buffer& buffer, const Rect& part, Copies& copies,
                                 Replica* from, Replica* to, Request& request) {
  const int64_t size = SizeOf(buffer.type());
  const Extent extent{part.rows * size, part.cols};
  const HostRegion host{buffer.At(part), buffer.stride() * size};
  const auto region = [&](const Replica& replica) {
    return DeviceRegion{replica.memory.get(), OffsetIn(replica, part) * size,
                        replica.rect.rows * size};
  };

  Queue* queue = request.queue;
  if (from == nullptr) {
    HETD_RETURN_IF_ERROR(queue->Upload(host, region(*to), extent));
  } else if (to == nullptr) {
    HETD_ASSIGN_OR_RETURN(queue, Open(spaces_[from->device].downloads, from->device));
    HETD_RETURN_IF_ERROR(queue->Download(region(*from), host, extent));
  } else if (from->device == to->device) {
    HETD_RETURN_IF_ERROR(queue->Copy(region(*from), region(*to), extent));
  } else {
    HETD_RETURN_IF_ERROR(
        queue->CopyFromPeer(*spaces_[from->device].device, region(*from), region(*to), extent));
  }
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<Event> arrival, queue->Record());

  Hold& hold = request.hold;
  if (const std::pair link(SpaceOf(from), SpaceOf(to)); link.first != link.second) {
    const bool is_only = hold.bytes_copied_ == 0 || hold.only_link_ == link;
    hold.only_link_ = is_only ? std::optional(link) : std::nullopt;
    hold.bytes_copied_ += part.size() * size;
    if (hold.trace_ != nullptr) {
      hold.trace_->AddTransfer(link.first, link.second, part.size() * size, arrival);
    }
  }
  request.obstacles.transfers.push_back(arrival);
  copies.push_back({to, std::move(arrival)});
  return absl::OkStatus();
}

bool Coherence::IsReady(Operands operands, int space) {
  const auto has_arrived = [space](const Copy& copy) {
    return SpaceOf(copy.replica) == space &&
           (copy.arrival == nullptr || copy.arrival->Poll().value_or(false));
  };
  bool is_ready = true;
  for (const Operand& operand : operands) {
    if (!is_ready || !Reads(operand.access)) continue;
    if (!IsReplicated(operand)) {
      is_ready = space == kHostSpace;
      continue;
    }
    const std::lock_guard lock(mutex_);
    operand.tile.buffer->residency_->copies.Read(
        operand.tile.rect, [&](const Rect&, const Copies& copies) {
          is_ready = is_ready && std::ranges::any_of(copies, has_arrived);
        });
  }
  return is_ready;
}

Coherence::Presences Coherence::Locate(Operands operands) {
  Presences presences;
  std::unique_lock lock(mutex_, std::defer_lock);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tile& tile = operands[i].tile;
    if (!Reads(operands[i].access)) continue;
    if (!IsReplicated(operands[i])) {
      presences.push_back({i, tile.bytes(), true, 0});
      continue;
    }
    if (!lock) lock.lock();
    tile.buffer->residency_->copies.Read(tile.rect, [&](const Rect& part, const Copies& copies) {
      Presence found{i, part.size() * SizeOf(tile.type()), false, 0};
      for (const Copy& copy : copies) {
        found.on_host |= copy.replica == nullptr;
        if (copy.replica != nullptr) found.devices |= Only(copy.replica->device);
      }
      if (!presences.empty() && presences.back().operand == i &&
          presences.back().on_host == found.on_host && presences.back().devices == found.devices) {
        presences.back().bytes += found.bytes;
      } else {
        presences.push_back(found);
      }
    });
  }
  return presences;
}

}  // namespace hetd::scheduler
