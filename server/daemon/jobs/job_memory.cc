#include "server/daemon/jobs/job_memory.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/rounding.h"
#include "base/status_macros.h"
#include "proto/chunks.h"
#include "proto/wire.h"
#include "server/daemon/system/shared_memory.h"
#include "server/limits/shortage.h"
#include "server/messages/buffer_shape.h"

namespace hetd::daemon {
namespace {

// A slot is at least a cache line, so that tasks on different buffers never share one.
constexpr uint64_t kSmallestSlot = 64;
constexpr uint64_t kSharedSegmentBytes = 1 << 20;
constexpr uint64_t kMinSlots = 16;
constexpr size_t kLongestName = 64;

// Checks the spec and fills in its stride. Returns the bytes from its first element to its last.
absl::StatusOr<double> Normalize(v1::BufferSpec& spec) {
  if (spec.type() == v1::ELEMENT_TYPE_UNSPECIFIED || !v1::ElementType_IsValid(spec.type())) {
    return absl::InvalidArgumentError(
        "a buffer needs an element type: f32, f64, i32, i64, cf32 or cf64");
  }
  const auto given = [](uint64_t number) { return static_cast<int64_t>(number); };
  if (given(spec.rows()) <= 0 || given(spec.cols()) <= 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("a buffer cannot be ", given(spec.rows()), " x ", given(spec.cols())));
  }
  if (spec.name().size() > kLongestName || std::ranges::any_of(spec.name(), absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a buffer's name has at most ", kLongestName, " bytes, and no control codes"));
  }
  const uint64_t length = spec.row_major() ? spec.cols() : spec.rows();
  const uint64_t lines = spec.row_major() ? spec.rows() : spec.cols();
  if (spec.stride() != 0 && given(spec.stride()) < given(length)) {
    return absl::InvalidArgumentError(absl::StrCat("a stride of ", given(spec.stride()),
                                                   " is less than the ", length, " elements of a ",
                                                   spec.row_major() ? "row" : "column"));
  }
  if (spec.stride() == 0 || lines == 1) spec.set_stride(length);
  return (static_cast<double>(spec.stride()) * static_cast<double>(lines - 1) +
          static_cast<double>(length)) *
         static_cast<double>(wire::kElementBytes[spec.type()]);
}

absl::Status Ended() { return absl::AbortedError("the job has ended"); }

absl::Status TooMany(size_t most, const char* what) {
  return limits::TooMuchError(absl::StrCat("a job may have at most ", most, " ", what));
}

}  // namespace

absl::StatusOr<JobMemory::Created> JobMemory::Create(const v1::CreateBuffers& request) {
  Created created;
  v1::BufferSpec& spec = *created.buffers.mutable_spec() = request.spec();
  const uint64_t count = std::max(request.count(), 1U);
  HETD_ASSIGN_OR_RETURN(const double bytes, Normalize(spec));
  HETD_RETURN_IF_ERROR(account_.CheckPossible(bytes * static_cast<double>(count)));
  created.buffers.set_bytes(static_cast<uint64_t>(bytes));
  if (const std::lock_guard lock(mutex_); buffers_.size() + count > kMaxBuffers) {
    return TooMany(kMaxBuffers, "buffers");
  }
  HETD_RETURN_IF_ERROR(spec.scratch() ? PlaceScratch(count, created) : PlaceShared(count, created));
  return created;
}

v1::Placement& JobMemory::Record(Buffer buffer, Created& created) {
  v1::Placement& placement = *created.buffers.mutable_buffers()->add_placements();
  placement.set_buffer(++last_id_);
  placement.set_segment(buffer.segment);
  buffers_.emplace(placement.buffer(), std::move(buffer));
  return placement;
}

void JobMemory::Add(uint64_t id, Segment segment) {
  account_.NoteSegments(segment_bytes_ += segment.bytes());
  segments_.emplace(id, std::move(segment));
}

// Without the lock, since closing it frees its pages.
void JobMemory::Discard(Segment segment) const {
  if (segment.charge == nullptr) return;
  Account& user = account_.user();
  user.resources().retained.Follow(std::move(segment.memory), user.memory());
}

absl::Status JobMemory::PlaceScratch(uint64_t count, Created& created) {
  std::vector<Budget::Charge> charges(count);
  for (Budget::Charge& charge : charges) {
    HETD_ASSIGN_OR_RETURN(charge,
                          account_.TakeMemory(static_cast<int64_t>(created.buffers.bytes())));
  }
  const std::lock_guard lock(mutex_);
  if (closed_) return Ended();
  for (Budget::Charge& charge : charges) Record({.scratch = std::move(charge)}, created);
  return absl::OkStatus();
}

absl::Status JobMemory::PlaceShared(uint64_t count, Created& created) {
  const uint64_t bytes = created.buffers.bytes();
  const bool shares = bytes <= wire::kLargestSlot;
  const uint64_t slot_bytes = shares ? std::max(std::bit_ceil(bytes), kSmallestSlot) : bytes;
  const uint64_t slots = shares ? std::max(kSharedSegmentBytes / slot_bytes, kMinSlots) : 1;
  created.buffers.set_reused(shares);
  const auto shape = std::make_shared<const Shape>(Shape{created.buffers.spec(), bytes});

  // Reserving pages takes time, so it is done outside the lock, until there is room for all.
  std::vector<Segment> fresh;
  std::unique_lock lock(mutex_);
  for (;;) {
    if (closed_) return Ended();
    uint64_t room = fresh.size() * slots;
    if (shares) {
      for (const uint64_t id : with_room_[slot_bytes]) room += segments_.at(id).free_slots.size();
    }
    if (room >= count) break;
    if (segments_.size() + fresh.size() + CeilDiv(count - room, slots) > kMaxSegments) {
      return TooMany(kMaxSegments,
                     "segments: one for each buffer above 256 KiB, or per 16 small ones");
    }
    lock.unlock();
    HETD_ASSIGN_OR_RETURN(fresh.emplace_back(), MakeSegment(shape->spec, slot_bytes, slots));
    lock.lock();
  }

  std::set<uint64_t>& open = with_room_[slot_bytes];
  for (Segment& segment : fresh) {
    internal::Segment& announced = created.segments.emplace_back();
    announced.set_id(++last_segment_);
    announced.set_bytes(slot_bytes * slots);
    Add(announced.id(), std::move(segment));
    open.insert(announced.id());
  }
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t id = *open.begin();
    std::vector<uint32_t>& free_slots = segments_.at(id).free_slots;
    v1::Placement& placement =
        Record({.segment = id, .slot = free_slots.back(), .shape = shape}, created);
    placement.set_segment_bytes(slot_bytes * slots);
    placement.set_offset(free_slots.back() * slot_bytes);
    free_slots.pop_back();
    if (free_slots.empty()) open.erase(id);
  }
  if (!shares) with_room_.erase(slot_bytes);
  return absl::OkStatus();
}

absl::StatusOr<JobMemory::Segment> JobMemory::MakeSegment(const v1::BufferSpec& spec,
                                                          uint64_t slot_bytes, uint32_t slots) {
  Segment segment{.slot_bytes = slot_bytes, .slots = slots};
  HETD_ASSIGN_OR_RETURN(segment.descriptor, account_.TakeDescriptors(1));
  HETD_ASSIGN_OR_RETURN(segment.charge, account_.TakeMemory(segment.bytes()));
  const auto shape = slots == 1 ? std::optional(messages::ShapeOf(spec)) : std::nullopt;
  HETD_ASSIGN_OR_RETURN(segment.memory,
                        CreateSharedMemory("hetd-buffers", slot_bytes * slots, supplier_, shape));
  // One that has a single buffer is sealed against writing if that is published.
  if (slots > 1) HETD_RETURN_IF_ERROR(SealForGood(segment.memory));
  segment.free_slots.reserve(slots);
  for (uint32_t slot = slots; slot > 0; --slot) segment.free_slots.push_back(slot - 1);
  return segment;
}

absl::StatusOr<std::vector<JobMemory::Created>> JobMemory::Adopt(const FrozenBuffers& buffers) {
  const std::lock_guard lock(mutex_);
  if (closed_) return Ended();
  if (segments_.size() + buffers.size() > kMaxSegments) return TooMany(kMaxSegments, "segments");
  std::vector<Created> adopted;
  for (const auto& buffer : buffers) {
    Created& created = adopted.emplace_back();
    internal::Segment& announced = created.segments.emplace_back();
    announced.set_id(++last_segment_);
    announced.set_bytes(buffer->bytes);
    announced.set_read_only(true);
    Add(announced.id(), {.slot_bytes = buffer->bytes, .slots = 1, .frozen = buffer});
    *created.buffers.mutable_spec() = buffer->spec;
    created.buffers.set_bytes(buffer->bytes);
    Record({announced.id()}, created).set_segment_bytes(buffer->bytes);
  }
  return adopted;
}

absl::StatusOr<JobMemory::Site> JobMemory::Locate(uint64_t buffer) {
  const std::lock_guard lock(mutex_);
  const auto entry = buffers_.find(wire::FirstIdOf(buffer));
  if (entry == buffers_.end())
    return absl::NotFoundError(absl::StrCat("this job has no buffer ", buffer));
  const Buffer& found = entry->second;
  if (found.shape == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat(
        "buffer ", buffer, found.segment == 0 ? " is scratch" : " has a name already"));
  }
  const Segment& segment = segments_.at(found.segment);
  return Site{found.shape, found.segment, found.slot * segment.slot_bytes, segment.slots == 1};
}

Budget::Charge JobMemory::TakeCharge(uint64_t segment) {
  const std::lock_guard lock(mutex_);
  return std::move(segments_.at(segment).charge);
}

std::optional<uint64_t> JobMemory::Release(uint64_t buffer) {
  std::unique_lock lock(mutex_);
  const auto released = buffers_.extract(buffer);
  if (released.empty() || released.mapped().segment == 0) return std::nullopt;

  const uint64_t id = released.mapped().segment;
  Segment& segment = segments_.at(id);
  if (segment.slots > 1) {
    segment.free_slots.push_back(released.mapped().slot);
    std::set<uint64_t>& open = with_room_[segment.slot_bytes];
    open.insert(id);
    // The last one with room stays, for a client that makes and frees one buffer in a loop.
    if (segment.free_slots.size() < segment.slots || open.size() == 1) return std::nullopt;
    open.erase(id);
  }
  Segment gone = std::move(segments_.extract(id).mapped());
  segment_bytes_ -= gone.bytes();
  lock.unlock();
  Discard(std::move(gone));
  return id;
}

absl::StatusOr<Descriptor> JobMemory::Duplicate(uint64_t segment) {
  const std::lock_guard lock(mutex_);
  const auto entry = segments_.find(segment);
  if (entry == segments_.end()) {
    return absl::NotFoundError(absl::StrCat("this job has no segment ", segment));
  }
  const Segment& found = entry->second;
  const Descriptor& memory = found.frozen != nullptr ? found.frozen->memory : found.memory;
  Descriptor copy(fcntl(memory.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) return absl::ErrnoToStatus(errno, "the daemon cannot pass a segment");
  return copy;
}

absl::StatusOr<JobMemory::Pages> JobMemory::PagesOf(uint64_t buffer) {
  std::unique_lock lock(mutex_);
  const auto entry = buffers_.find(wire::FirstIdOf(buffer));
  if (entry == buffers_.end() || entry->second.segment == 0)
    return absl::NotFoundError(absl::StrCat("this job has no pages for buffer ", buffer));
  const Buffer& found = entry->second;
  const uint64_t id = found.segment;
  const Segment& segment = segments_.at(id);
  const Shape shape =
      found.shape != nullptr ? *found.shape : Shape{segment.frozen->spec, segment.frozen->bytes};
  const uint64_t offset = found.slot * segment.slot_bytes;
  lock.unlock();
  HETD_ASSIGN_OR_RETURN(Descriptor memory, Duplicate(id));
  return Pages{std::move(memory), shape.spec, offset, offset + shape.bytes};
}

void JobMemory::Close() {
  decltype(segments_) gone;
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    gone.swap(segments_);
    buffers_ = {};
    with_room_.clear();
  }
  for (auto& [id, segment] : gone) Discard(std::move(segment));
}

}  // namespace hetd::daemon
