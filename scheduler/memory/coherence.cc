#include "scheduler/memory/coherence.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "scheduler/trace/trace.h"

namespace hetd::scheduler {
namespace {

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
    placed.offset = replica->OffsetOf(tile.rect);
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
constexpr int kMaxRefusals = 50;
constexpr std::chrono::milliseconds kRefusalPause(100);

}  // namespace

void NoteArrivals(Copies& copies) {
  for (auto* copy = copies.begin(); copy != copies.end();) {
    const bool has_ended = copy->arrival != nullptr && copy->arrival->has_ended();
    const bool has_failed = has_ended && copy->arrival->has_failed();
    if (has_ended) copy->arrival = nullptr;
    copy = has_failed ? copies.erase(copy) : copy + 1;
  }
}

void FindUnderWay(const Residency& residency, const Rect& rect, Transfers& transfers) {
  residency.copies.Read(rect, [&](const Rect&, const Copies& copies) {
    for (const Copy& copy : copies) {
      if (copy.arrival != nullptr && !copy.arrival->has_ended()) transfers.push_back(copy.arrival);
    }
  });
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

PlacedTile Coherence::PlaceOnHost(const Tile& tile) { return Place(tile, nullptr, nullptr); }

Memory* Coherence::InPlace(Buffer& buffer, int space) const {
  if (space == kHostSpace || buffer.kind() == Buffer::Kind::kReadOnly) return nullptr;
  Device& device = *spaces_[space].device;
  return device.info().memory_mode == MemoryMode::kInPlace ? buffer.attachments_.To(device)
                                                           : nullptr;
}

absl::Status Coherence::Acquire(Operands operands, int space, Queue* queue, Hold& hold) {
  for (int refusals = 0;;) {
    Request request{operands, space, queue, hold};
    absl::Status status = Attempt(request);
    if (request.obstacles.lacks_room) WaitForRoom(request);
    if (hold.trace_ != nullptr) {
      // In order, so that each span ends when its transfer does.
      for (const auto& transfer : request.obstacles.transfers) {
        transfer->Wait().IgnoreError();
        hold.trace_->NoteArrivals();
      }
    }
    status.Update(WaitForAll(request.obstacles.transfers));
    if (absl::IsResourceExhausted(status) && request.was_refused && ++refusals < kMaxRefusals) {
      std::this_thread::sleep_for(kRefusalPause);
    } else if (!status.ok()) {
      return status;
    } else if (request.obstacles.empty()) {
      break;
    }
  }
  for (const auto& transfer : hold.queued_behind_) {
    hold.only_link_.reset();
    HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Event> event, transfer->event());
    if (event == nullptr) continue;
    HETD_RETURN_IF_ERROR(queue->Await(*event));
    hold.awaited_events_.push_back(event);
  }
  return absl::OkStatus();
}

void Coherence::WaitForRoom(const Request& request) {
  const auto wait = [&] {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return spaces_[request.space].releases != request.releases; });
  };
  if (request.hold.on_shortage_) {
    request.hold.on_shortage_(wait);
  } else {
    wait();
  }
}

absl::StatusOr<Coherence::Obstacles> Coherence::TryAcquire(Operands operands, int space,
                                                           Queue* queue, Hold& hold) {
  Refresh(operands);
  for (;;) {
    Request request{operands, space, queue, hold};
    HETD_RETURN_IF_ERROR(Attempt(request));
    if (request.obstacles.transfers.empty()) return std::move(request.obstacles);
    Obstacles left;
    for (const auto& transfer : request.obstacles.transfers) {
      HETD_ASSIGN_OR_RETURN(const bool has_arrived, transfer->Poll());
      if (!has_arrived) left.transfers.push_back(transfer);
    }
    if (!left.empty()) return left;
  }
}

void Coherence::Refresh(Operands operands) {
  Transfers under_way;
  for (const Operand& operand : operands) {
    if (!IsReplicated(operand)) continue;
    const std::lock_guard lock(mutex_);
    FindUnderWay(*operand.tile.buffer->residency_, operand.tile.rect, under_way);
  }
  for (const auto& transfer : under_way) transfer->Poll().IgnoreError();
}

// Starts the transfers that can start. Going from one device to another by way of the host takes
// two attempts, and making room takes more.
absl::Status Coherence::Attempt(Request& request) {
  const Operands operands = request.operands;
  const int space = request.space;
  bool needs_replicas = false;
  for (const Operand& operand : operands) {
    needs_replicas |= space != kHostSpace && InPlace(*operand.tile.buffer, space) == nullptr;
  }
  if (needs_replicas || std::ranges::any_of(operands, IsReplicated)) {
    request.lock = std::unique_lock(mutex_);
    const absl::Status status = Plan(request, needs_replicas);
    request.lock.unlock();
    StartPlanned(request);
    HETD_RETURN_IF_ERROR(status);
  }
  Hold& hold = request.hold;
  for (size_t i = 0; i < operands.size() && request.obstacles.empty(); ++i) {
    const Tile& tile = operands[i].tile;
    hold.tiles_.push_back(Place(tile, hold.replica(i), InPlace(*tile.buffer, space)));
  }
  return absl::OkStatus();
}

absl::Status Coherence::Plan(Request& request, bool needs_replicas) {
  Hold& hold = request.hold;
  if (needs_replicas && hold.replicas_.empty()) HETD_RETURN_IF_ERROR(PinAll(request));
  if (request.obstacles.empty()) Fetch(request);
  if (!request.obstacles.empty()) return absl::OkStatus();

  // A write erases the record of a transfer, which is what keeps its ends from being evicted.
  hold.queued_behind_ = std::move(request.queued);
  for (const auto& transfer : hold.queued_behind_) {
    for (Replica* end : {transfer->from(), transfer->to()}) {
      if (end == nullptr) continue;
      ++end->pins;
      ++spaces_[end->device].pins;
      hold.replicas_.push_back(end);
    }
  }
  for (size_t i = 0; i < request.operands.size(); ++i) {
    const Operand& operand = request.operands[i];
    if (!Writes(operand.access) || !IsReplicated(operand)) continue;
    operand.tile.buffer->residency_->copies.Assign(operand.tile.rect, {Copy{hold.replica(i)}},
                                                   [](const Copies&) {});
  }
  return absl::OkStatus();
}

void Coherence::StartPlanned(Request& request) {
  Hold& hold = request.hold;
  for (const auto& transfer : request.planned) {
    const int from = SpaceOf(transfer->from()), to = SpaceOf(transfer->to());
    const int64_t bytes = transfer->bytes();
    Space& room = spaces_[to != kHostSpace ? to : from];
    const bool has_host = from == kHostSpace || to == kHostSpace;
    const bool has_pinned =
        transfer->Start({.device = *room.device,
                         .own = has_host ? nullptr : request.queue,
                         .shared = to == kHostSpace ? room.downloads : room.uploads,
                         .peer = has_host || from == to ? nullptr : spaces_[from].device});
    if (from == to || transfer->has_failed()) continue;
    const std::pair link(from, to);
    const bool is_only = !has_pinned && (hold.bytes_copied_ == 0 || hold.only_link_ == link);
    hold.only_link_ = is_only ? std::optional(link) : std::nullopt;
    hold.bytes_copied_ += bytes;
    if (hold.trace_ != nullptr) hold.trace_->AddTransfer(from, to, bytes, transfer);
  }
}

Coherence::Prefetched Coherence::Prefetch(Operands operands, uint64_t serial, int space,
                                          Trace* trace) {
  if (space != kHostSpace && spaces_[space].device->info().memory_mode == MemoryMode::kInPlace) {
    space = kHostSpace;
  }
  Refresh(operands);
  Hold hold(*this, trace);
  for (;;) {
    Request request{operands, space, nullptr, hold, serial};
    request.lock = std::unique_lock(mutex_);
    // The task meets any failure again, and reports it.
    const bool had_room = space == kHostSpace || PinAll(request).ok();
    if (had_room) Fetch(request);
    Unpin(hold);
    request.lock.unlock();
    StartPlanned(request);
    // A victim may have been kept by transfers that nobody had yet seen to arrive.
    const Transfers& in_the_way = request.obstacles.transfers;
    if (had_room || in_the_way.empty() || !std::ranges::all_of(in_the_way, [](const auto& one) {
          return one->Poll().value_or(false);
        })) {
      return {hold.bytes_copied_, had_room};
    }
  }
}

void Coherence::Fetch(Request& request) {
  for (size_t i = 0; i < request.operands.size(); ++i) {
    const Operand& operand = request.operands[i];
    if (!IsReplicated(operand)) continue;
    Buffer& buffer = *operand.tile.buffer;
    buffer.residency_->copies.Update(operand.tile.rect, [&](const Rect& part, Copies& copies) {
      NoteArrivals(copies);
      for (const Copy& copy : copies) {
        if (Writes(operand.access) && copy.arrival) WaitFor(copy.arrival, request);
      }
      if (Reads(operand.access)) Approach(buffer, part, copies, request.hold.replica(i), request);
    });
  }
}

// A queue can wait only for events of its own device.
void Coherence::WaitFor(const std::shared_ptr<Transfer>& transfer, Request& request) {
  const auto is_near = [&](const Replica* end) {
    return end == nullptr || end->device == request.space;
  };
  const bool is_queued = request.hold.may_queue_ && !request.hold.replicas_.empty() &&
                         is_near(transfer->from()) && is_near(transfer->to());
  (is_queued ? request.queued : request.obstacles.transfers).push_back(transfer);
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

// Takes `part` one step towards `target`, and has the task wait for that step.
void Coherence::Approach(Buffer& buffer, const Rect& part, Copies& copies, Replica* target,
                         Request& request) const {
  const Copy& source = NearestCopy(copies, target);
  Replica* const from = source.replica;
  if (from == target) {
    if (source.arrival != nullptr) WaitFor(source.arrival, request);
  } else if (source.arrival != nullptr) {
    request.obstacles.transfers.push_back(source.arrival);
  } else if (from != nullptr && target != nullptr && !Reaches(*target, *from)) {
    request.obstacles.transfers.push_back(
        PlanTransfer(buffer, part, copies, from, nullptr, request));
  } else {
    WaitFor(PlanTransfer(buffer, part, copies, from, target, request), request);
  }
}

std::shared_ptr<Transfer> Coherence::PlanTransfer(Buffer& buffer, const Rect& part, Copies& copies,
                                                  Replica* from, Replica* to, Request& request) {
  // Each download to pages that are not pinned keeps the caller waiting.
  Transfers& planned = request.planned;
  if (to != nullptr || planned.empty() || !planned.back()->Extend(buffer, part, from, to)) {
    planned.push_back(std::make_shared<Transfer>(buffer, part, from, to));
  }
  copies.push_back({to, planned.back()});
  return planned.back();
}

bool Coherence::IsReady(Operands operands, int space) {
  Refresh(operands);
  const auto has_arrived = [space](const Copy& copy) {
    return SpaceOf(copy.replica) == space &&
           (copy.arrival == nullptr || (copy.arrival->has_ended() && !copy.arrival->has_failed()));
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
