// Coherence's care of device memory: finding, making and evicting replicas.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "scheduler/coherence.h"

namespace hetd::scheduler {
namespace {

// A replica on `device` with room for `rect`, by preference one that holds some of it.
Replica* FindReplica(const Residency& residency, int device, const Rect& rect) {
  const auto serves = [&](const Replica* replica) {
    return replica != nullptr && replica->device == device && replica->rect.Contains(rect);
  };
  for (const Copy& copy : residency.copies.At(rect.row, rect.col)) {
    if (serves(copy.replica)) return copy.replica;
  }
  for (const auto& replica : residency.replicas) {
    if (serves(replica.get())) return replica.get();
  }
  return nullptr;
}

absl::Status TooLarge(absl::Span<const Operand> operands, const DeviceInfo& device,
                      const absl::Status& cause) {
  double bytes = 0;
  for (const Operand& operand : operands) {
    bytes += static_cast<double>(operand.tile.rect.size() * SizeOf(operand.tile.type()));
  }
  return absl::ResourceExhaustedError(absl::StrCat("its tiles need ", ByteCount(bytes), " on ",
                                                   device.name, ": ", cause.message()));
}

}  // namespace

Residency::~Residency() {
  const std::lock_guard lock(coherence.mutex_);
  for (const auto& replica : replicas) coherence.Unlist(*replica);
  replicas.clear();
}

Coherence::Hold::~Hold() {
  if (replicas_.empty()) return;
  const std::lock_guard lock(coherence_.mutex_);
  coherence_.Unpin(*this);
}

// All or nothing, so that tasks which wait for room hold none and cannot deadlock.
absl::Status Coherence::PinAll(absl::Span<const Operand> operands, int space, Hold& hold,
                               std::unique_lock<std::mutex>& lock) {
  Space& room = spaces_[space];
  for (bool emptied = false;;) {
    absl::Status status;
    for (const Operand& operand : operands) {
      if (status.ok()) status = Pin(operand.tile, space, hold);
    }
    if (status.ok()) return status;
    Unpin(hold);
    if (!absl::IsResourceExhausted(status)) return status;

    if (room.pins > 0) {
      unpinned_.wait(lock);
    } else if (!std::exchange(emptied, true)) {
      // A small tile may have been served by a large replica that left no room for the others.
      while (!room.by_age.empty()) HETD_RETURN_IF_ERROR(Evict(*room.by_age.front(), hold));
    } else {
      return TooLarge(operands, room.device->info(), status);
    }
  }
}

absl::Status Coherence::Pin(const Tile& tile, int space, Hold& hold) {
  if (InPlace(*tile.buffer, space) != nullptr) {
    hold.replicas_.push_back(nullptr);
    return absl::OkStatus();
  }
  Space& room = spaces_[space];
  Residency& residency = ResidencyOf(*tile.buffer);
  Replica* replica = FindReplica(residency, space, tile.rect);
  if (replica != nullptr) {
    room.by_age.splice(room.by_age.end(), room.by_age, replica->age);
  } else {
    const int64_t bytes = tile.rect.size() * SizeOf(tile.type());
    HETD_ASSIGN_OR_RETURN(std::unique_ptr<Memory> memory, Allocate(space, bytes, hold));
    residency.replicas.push_back(
        std::make_unique<Replica>(Replica{&residency, space, tile.rect, bytes, std::move(memory)}));
    replica = residency.replicas.back().get();
    replica->age = room.by_age.insert(room.by_age.end(), replica);
    room.bytes += bytes;
  }
  ++replica->pins;
  ++room.pins;
  hold.replicas_.push_back(replica);
  return absl::OkStatus();
}

void Coherence::Unpin(Hold& hold) {
  for (Replica* replica : hold.replicas_) {
    if (replica == nullptr) continue;
    --replica->pins;
    --spaces_[replica->device].pins;
  }
  hold.replicas_.clear();
  unpinned_.notify_all();
}

absl::StatusOr<std::unique_ptr<Memory>> Coherence::Allocate(int space, int64_t bytes, Hold& hold) {
  Space& room = spaces_[space];
  const int64_t capacity = room.device->info().memory_bytes;
  for (;;) {
    absl::StatusOr<std::unique_ptr<Memory>> memory =
        room.bytes + bytes <= capacity ? room.device->Allocate(bytes)
                                       : absl::ResourceExhaustedError(absl::StrCat(
                                             "it has ", ByteCount(static_cast<double>(capacity))));
    if (!absl::IsResourceExhausted(memory.status())) return memory;
    const auto victim = std::ranges::find(room.by_age, 0, &Replica::pins);
    if (victim == room.by_age.end()) return memory;
    HETD_RETURN_IF_ERROR(Evict(**victim, hold));
  }
}

// Writes back under the lock. That way every transfer in flight belongs to a task that reads the
// elements, and the graph keeps writers away from it.
absl::Status Coherence::Evict(Replica& replica, Hold& hold) {
  Residency& residency = *replica.residency;
  absl::Status status;
  residency.copies.Update(replica.rect, [&](const Rect& part, Copies& copies) {
    const auto is_own = [&](const Copy& copy) { return copy.replica == &replica; };
    if (!status.ok() || std::ranges::none_of(copies, is_own)) return;
    // Transfers may be reading from it. One that failed has left no copy.
    const auto failed = [&](const Copy& copy) {
      return copy.arrival != nullptr && !copy.arrival->Wait().ok();
    };
    copies.erase(std::remove_if(copies.begin(), copies.end(), failed), copies.end());
    if (std::ranges::all_of(copies, is_own)) {
      const auto arrival = Transfer(residency.buffer, part, &replica, nullptr, nullptr, hold);
      status = arrival.ok() ? (*arrival)->Wait() : arrival.status();
      if (!status.ok()) return;
      copies.emplace_back();
    }
    copies.erase(std::remove_if(copies.begin(), copies.end(), is_own), copies.end());
  });
  HETD_RETURN_IF_ERROR(status);
  Unlist(replica);
  std::erase_if(residency.replicas, [&](const auto& other) { return other.get() == &replica; });
  return absl::OkStatus();
}

void Coherence::Unlist(const Replica& replica) {
  Space& room = spaces_[replica.device];
  room.by_age.erase(replica.age);
  room.bytes -= replica.bytes;
}

}  // namespace hetd::scheduler
