// Coherence's care of device memory: finding, making and evicting replicas.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/memory/eviction.h"
#include "scheduler/memory/prepared.h"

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

// Kernels' workspaces need some of a real device's memory.
int64_t UsableBytes(const DeviceInfo& device) {
  constexpr int64_t kReal = 1 << 30;
  return device.memory_bytes > kReal ? device.memory_bytes / 16 * 15 : device.memory_bytes;
}

absl::Status TooLarge(absl::Span<const Operand> operands, const DeviceInfo& device,
                      const absl::Status& cause) {
  double bytes = 0;
  for (const Operand& operand : operands) bytes += static_cast<double>(operand.tile.bytes());
  return absl::ResourceExhaustedError(absl::StrCat("its tiles need ", ByteCount(bytes), " on ",
                                                   device.name, ": ", cause.message(),
                                                   "; use smaller tiles, or another device"));
}

}  // namespace

// Until its replicas are freed it counts as a hold, for which a task that lacks room will wait.
Residency::~Residency() {
  Transfers under_way;
  std::unique_lock lock(coherence.mutex_);
  FindUnderWay(*this, buffer.bounds(), under_way);
  for (const auto& replica : replicas) {
    Coherence::Space& room = coherence.spaces_[replica->device];
    room.by_age.erase(replica->age);
    ++room.pins;
  }
  lock.unlock();
  WaitForAll(under_way).IgnoreError();
  for (const auto& replica : replicas) replica->memory = nullptr;
  lock.lock();
  for (const auto& replica : replicas) {
    Coherence::Space& room = coherence.spaces_[replica->device];
    room.bytes -= replica->bytes;
    --room.pins;
    ++room.releases;
  }
  coherence.released_.notify_all();
}

Coherence::Hold::~Hold() {
  if (replicas_.empty()) return;
  const std::lock_guard lock(coherence_.mutex_);
  for (const Replica* replica : replicas_) {
    if (replica != nullptr) ++coherence_.spaces_[replica->device].releases;
  }
  coherence_.Unpin(*this);
  coherence_.released_.notify_all();
}

void Coherence::LimitCapacity(int device, int64_t bytes) {
  spaces_[device].capacity = std::min(UsableBytes(spaces_[device].device->info()), bytes);
}

void Coherence::Shed(int device, int64_t bytes) {
  Hold hold(*this, nullptr);
  Space& room = spaces_[device];
  for (bool has_evicted = true; has_evicted;) {
    Request request{{}, device, nullptr, hold};
    request.lock = std::unique_lock(mutex_);
    const absl::Status status = Change(request, [&] {
      const std::optional<Victim> victim = ChooseVictim(room.by_age);
      has_evicted = victim && room.bytes > bytes;
      if (has_evicted) Evict(*victim->replica, request);
      return absl::OkStatus();
    });
    request.lock.unlock();
    StartPlanned(request);
    // The next task that needs the tile reports a failure.
    if (!status.ok() || !WaitForAll(request.obstacles.transfers).ok()) break;
  }
  room.device->Trim();
}

bool Coherence::Vacate(absl::Span<Buffer* const> buffers) {
  for (int device = 0; device < std::ssize(spaces_); ++device) {
    Shed(device, 0);
    if (UseOf(device).bytes > 0) return false;
  }
  // Eviction has seen every transfer end, so no event is left.
  for (Buffer* buffer : buffers) {
    buffer->attachments_.DetachAll();
    if (const std::shared_ptr<Prepared> object = buffer->prepared()) {
      for (const auto& owned : object->buffers()) owned->attachments_.DetachAll();
    }
  }
  for (Space& space : spaces_) {
    space.uploads.queue.reset();
    space.downloads.queue.reset();
  }
  return true;
}

Coherence::MemoryUse Coherence::UseOf(int device) {
  const std::lock_guard lock(mutex_);
  return {spaces_[device].bytes, spaces_[device].refusals};
}

void Coherence::Expect(Operands operands, uint64_t serial) {
  const std::lock_guard lock(mutex_);
  for (const auto& [tile, access] : operands) {
    if (Reads(access)) ResidencyOf(*tile.buffer).expected_reads.emplace(serial, tile.rect);
  }
}

void Coherence::Forget(Operands operands, uint64_t serial) {
  const std::lock_guard lock(mutex_);
  for (const auto& [tile, access] : operands) {
    if (Reads(access)) tile.buffer->residency_->expected_reads.erase(serial);
  }
}

absl::Status Coherence::Change(Request& request, absl::FunctionRef<absl::Status()> change) {
  Space& room = spaces_[request.space];
  released_.wait(request.lock, [&] { return !room.is_changing; });
  room.is_changing = true;
  absl::Status status = change();
  room.is_changing = false;
  released_.notify_all();
  return status;
}

// A task that finds all its replicas does not wait for another's allocation.
absl::Status Coherence::PinAll(Request& request) {
  const auto has_place = [&](const Operand& operand) {
    Buffer& buffer = *operand.tile.buffer;
    return InPlace(buffer, request.space) != nullptr ||
           FindReplica(ResidencyOf(buffer), request.space, operand.tile.rect) != nullptr;
  };
  return std::ranges::all_of(request.operands, has_place)
             ? MakeRoomAndPin(request)
             : Change(request, [&] { return MakeRoomAndPin(request); });
}

// All or nothing, so that tasks which wait for room hold none and cannot deadlock.
absl::Status Coherence::MakeRoomAndPin(Request& request) {
  Space& room = spaces_[request.space];
  for (bool emptied = false;; emptied = true) {
    absl::Status status;
    for (const Operand& operand : request.operands) {
      if (status.ok()) status = Pin(operand.tile, request);
    }
    if (status.ok()) return status;
    Unpin(request.hold);
    if (!absl::IsResourceExhausted(status) || request.prefetch_for) return status;

    if (emptied && request.obstacles.empty() && room.pins == 0) {
      return TooLarge(request.operands, room.device->info(), status);
    }
    // A small tile may have been served by a large replica that left no room for the others.
    while (request.obstacles.empty() && room.pins == 0 && !room.by_age.empty()) {
      Evict(*room.by_age.front(), request);
    }
    request.obstacles.lacks_room = request.obstacles.empty() && room.pins > 0;
    request.releases = room.releases;
    if (!request.obstacles.empty()) return absl::OkStatus();
  }
}

absl::Status Coherence::Pin(const Tile& tile, Request& request) {
  if (InPlace(*tile.buffer, request.space) != nullptr) {
    request.hold.replicas_.push_back(nullptr);
    return absl::OkStatus();
  }
  Space& room = spaces_[request.space];
  Residency& residency = ResidencyOf(*tile.buffer);
  Replica* replica = FindReplica(residency, request.space, tile.rect);
  if (replica != nullptr) {
    room.by_age.splice(room.by_age.end(), room.by_age, replica->age);
  } else {
    HETD_ASSIGN_OR_RETURN(std::unique_ptr<Memory> memory, Allocate(tile.bytes(), request));
    residency.replicas.push_back(std::make_unique<Replica>(
        Replica{&residency, request.space, tile.rect, tile.bytes(), std::move(memory)}));
    replica = residency.replicas.back().get();
    replica->age = room.by_age.insert(room.by_age.end(), replica);
    room.bytes += replica->bytes;
  }
  ++replica->pins;
  ++room.pins;
  request.hold.replicas_.push_back(replica);
  return absl::OkStatus();
}

void Coherence::Unpin(Hold& hold) {
  for (Replica* replica : hold.replicas_) {
    if (replica == nullptr) continue;
    --replica->pins;
    --spaces_[replica->device].pins;
  }
  hold.replicas_.clear();
}

absl::StatusOr<std::unique_ptr<Memory>> Coherence::Allocate(int64_t bytes, Request& request) {
  Space& room = spaces_[request.space];
  const auto allocate = [&] {
    request.lock.unlock();
    absl::StatusOr<std::unique_ptr<Memory>> memory = room.device->Allocate(bytes);
    request.lock.lock();
    return memory;
  };
  const int64_t capacity = room.capacity.load();
  for (int64_t limit = capacity;;) {
    absl::Status refusal;
    if (room.bytes + bytes > limit) {
      refusal = absl::ResourceExhaustedError(absl::StrCat(
          capacity < UsableBytes(room.device->info()) ? "the device_memory limit is " : "it has ",
          ByteCount(static_cast<double>(capacity))));
    } else {
      absl::StatusOr<std::unique_ptr<Memory>> memory = allocate();
      if (!absl::IsResourceExhausted(memory.status())) return memory;
      refusal = memory.status();
      request.was_refused = true;
      ++room.refusals;
      // Others have some of the device. Filling the rest would leave kernels no workspace.
      limit = std::max(room.bytes / 16 * 15, bytes);
    }
    const std::optional<Victim> victim = ChooseVictim(room.by_age);
    if (!victim && room.bytes + bytes > limit && limit < capacity) return allocate();
    if (!victim || bytes > capacity ||
        (request.prefetch_for && victim->next_read <= *request.prefetch_for)) {
      return refusal;
    }
    Evict(*victim->replica, request);
    if (!request.obstacles.empty()) return refusal;
  }
}

// Frees the replica, or plans to write back what only it holds and adds the transfers to wait for.
void Coherence::Evict(Replica& replica, Request& request) {
  Residency& residency = *replica.residency;
  const auto is_own = [&](const Copy& copy) { return copy.replica == &replica; };
  residency.copies.Update(replica.rect, [&](const Rect& part, Copies& copies) {
    NoteArrivals(copies);
    if (std::ranges::none_of(copies, is_own)) return;
    if (copies.size() == 1)
      PlanTransfer(residency.buffer, part, copies, &replica, nullptr, request);
    for (const Copy& copy : copies) {
      if (copy.arrival != nullptr) request.obstacles.transfers.push_back(copy.arrival);
    }
  });
  if (!request.obstacles.empty()) return;

  residency.copies.Update(replica.rect, [&](const Rect&, Copies& copies) {
    copies.erase(std::remove_if(copies.begin(), copies.end(), is_own), copies.end());
  });
  Space& room = spaces_[replica.device];
  room.by_age.erase(replica.age);
  std::unique_ptr<Memory> memory = std::move(replica.memory);
  room.bytes -= replica.bytes;
  std::erase_if(residency.replicas, [&](const auto& other) { return other.get() == &replica; });
  request.lock.unlock();
  memory = nullptr;
  request.lock.lock();
}

}  // namespace hetd::scheduler
