#include "scheduler/workers/pipeline.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status_macros.h"

namespace hetd::scheduler {
namespace {

constexpr int64_t kPageBytes = 64 << 10;
// Temporaries live in the sixteenth of a device that replicas leave.
constexpr int64_t kTemporariesInMemory = 256;
// A temporary takes the place of an earlier one that is at most so many times as large.
constexpr int64_t kLargestExcess = 4;

int64_t PositionOf(const Flight& flight) { return flight.reach[flight.queue]; }

}  // namespace

absl::Status Pipeline::Open() {
  std::unique_lock lock(mutex_);
  if (launches_ > 0) return absl::OkStatus();
  const int index = ChooseLane({});
  Lane& lane = lanes_[index];
  if (lane.queue != nullptr) return absl::OkStatus();
  lane.is_lent = true;
  lock.unlock();
  absl::StatusOr<std::unique_ptr<Queue>> queue = device_.CreateQueue();
  lock.lock();
  lane.is_lent = false;
  HETD_ASSIGN_OR_RETURN(lane.queue, std::move(queue));
  return absl::OkStatus();
}

void Pipeline::Close() {
  const std::lock_guard alone(in_use_);
  const std::lock_guard lock(mutex_);
  for (Lane& lane : lanes_) {
    lane.queue.reset();
    lane.last_use = 0;
  }
  launches_ = 0;
  free_slots_.clear();
  pages_.clear();
}

// A chain of tasks keeps to one queue, where it needs no event. Another takes a queue that is idle,
// or else the one that will be soonest.
int Pipeline::ChooseLane(const Flights& leads) const {
  const auto rank = [&](int index) {
    const Lane& lane = lanes_[index];
    const bool continues = std::ranges::any_of(leads, [&](const auto& lead) {
      return lead->queue == index && PositionOf(*lead) == lane.launched;
    });
    const bool is_busy = lane.completed < lane.launched;
    return std::tuple(lane.is_lent, !continues, is_busy, is_busy ? lane.last_use : 0);
  };
  int best = 0;
  for (int index = 1; index < std::ssize(lanes_); ++index) {
    if (rank(index) < rank(best)) best = index;
  }
  return best;
}

absl::StatusOr<Queue*> Pipeline::Begin(Flight& flight) {
  std::unique_lock lock(mutex_);
  Lane& lane = lanes_[flight.queue = ChooseLane(flight.leads)];
  lane.is_lent = true;
  flight.reach = lane.reach;
  flight.reach.resize(lanes_.size());
  flight.reach[flight.queue] = lane.launched + 1;
  lock.unlock();

  // The later of two leads often implies the earlier.
  absl::InlinedVector<Event*, 2> events;
  for (const auto& lead : std::views::reverse(flight.leads)) {
    flight.is_tentative |= lead->is_tentative;
    if (PositionOf(*lead) <= flight.reach[lead->queue]) continue;
    events.push_back(lead->end.get());
    for (size_t i = 0; i < lanes_.size(); ++i) {
      flight.reach[i] = std::max(flight.reach[i], lead->reach[i]);
    }
  }
  absl::Status status;
  if (lane.queue == nullptr) {
    absl::StatusOr<std::unique_ptr<Queue>> queue = device_.CreateQueue();
    status = queue.status();
    lane.queue = std::move(queue).value_or(nullptr);
  }
  for (Event* event : events) {
    if (status.ok()) status = lane.queue->Await(*event);
    if (!status.ok()) event->Wait().IgnoreError();  // The lane's next flight counts on `reach`.
  }
  if (!status.ok()) return status;
  return lane.queue.get();
}

void Pipeline::End(Flight& flight) {
  flight.is_tentative |= !flight.checks.empty();
  Queue* const queue = lanes_[flight.queue].queue.get();
  if (queue == nullptr) return;
  absl::StatusOr<std::shared_ptr<Event>> end = queue->Record();
  if (end.ok()) {
    flight.end = *std::move(end);
    return;
  }
  flight.status.Update(queue->Finish());
  flight.status.Update(end.status());
}

std::optional<Pipeline::Ticket> Pipeline::Add(
    std::shared_ptr<Flight> flight,
    absl::FunctionRef<bool(const std::shared_ptr<Flight>&)> publish) {
  const std::lock_guard lock(mutex_);
  Lane& lane = lanes_[flight->queue];
  lane.is_lent = false;
  lane.reach = flight->reach;
  lane.last_use = ++launches_;
  ++lane.launched;
  ++unawaited_.flights;
  unawaited_.seconds += flight->seconds;
  unawaited_.temporary_bytes += flight->temporary_bytes;
  const bool is_needed = publish(flights_.emplace_back(std::move(flight)));
  if (is_needed || shortages_ > 0 || unawaited_.flights >= kMaxUnawaited ||
      unawaited_.seconds >= kMaxUnawaitedSeconds ||
      unawaited_.temporary_bytes > device_.info().memory_bytes / kTemporariesInMemory) {
    return Await(*flights_.back());
  }
  return std::nullopt;
}

// The queue runs in order, so what an earlier task on it was given is free when this one starts.
absl::StatusOr<Memory*> Pipeline::Temporary(Flight& flight, int64_t bytes) {
  std::vector<Workspace>& workspaces = lanes_[flight.queue].workspaces;
  std::erase_if(workspaces, [](const Workspace& one) { return one.memory.expired(); });
  for (const Workspace& workspace : workspaces) {
    if (workspace.bytes < bytes || workspace.bytes > kLargestExcess * bytes) continue;
    const std::shared_ptr<Memory> memory = workspace.memory.lock();
    if (memory == nullptr || std::ranges::count(flight.kept, std::shared_ptr<void>(memory)) > 0) {
      continue;
    }
    flight.kept.push_back(memory);
    return memory.get();
  }
  HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Memory> memory, device_.Allocate(bytes));
  workspaces.push_back({memory, bytes});
  flight.kept.push_back(memory);
  flight.temporary_bytes += bytes;
  return memory.get();
}

absl::Status Pipeline::CheckLater(Flight& flight, Memory& memory, int64_t offset, int64_t bytes,
                                  Epilogue::Check check) {
  if (bytes <= 0 || bytes > Epilogue::kMaxCheckedBytes) {
    return absl::InternalError(absl::StrCat("a check cannot read ", bytes, " bytes"));
  }
  HETD_ASSIGN_OR_RETURN(std::byte* const slot, TakeSlot());
  flight.checks.push_back({slot, std::move(check)});
  return lanes_[flight.queue].queue->Download({&memory, offset, bytes}, {slot, bytes}, {bytes, 1});
}

absl::StatusOr<std::byte*> Pipeline::TakeSlot() {
  std::unique_lock lock(mutex_);
  if (free_slots_.empty()) {
    lock.unlock();
    HETD_ASSIGN_OR_RETURN(Mapping bytes, Mapping::Private(kPageBytes));
    std::unique_ptr<Memory> pin = device_.Attach(bytes.data(), kPageBytes).value_or(nullptr);
    lock.lock();
    for (int64_t at = 0; at < kPageBytes; at += Epilogue::kMaxCheckedBytes) {
      free_slots_.push_back(bytes.data() + at);
    }
    pages_.push_back({std::move(bytes), std::move(pin)});
  }
  std::byte* const slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

bool Pipeline::IsAwaited(const Flight& flight) const {
  return PositionOf(flight) <= lanes_[flight.queue].awaited;
}

Pipeline::Ticket Pipeline::Await(const Flight& flight) {
  for (size_t i = 0; i < lanes_.size(); ++i) {
    lanes_[i].awaited = std::max(lanes_[i].awaited, flight.reach[i]);
  }
  unawaited_ = {};
  for (const auto& other : flights_) {
    if (IsAwaited(*other)) continue;
    ++unawaited_.flights;
    unawaited_.seconds += other->seconds;
    unawaited_.temporary_bytes += other->temporary_bytes;
  }
  return {flight.queue, PositionOf(flight)};
}

bool Pipeline::IsBusy() {
  const std::lock_guard lock(mutex_);
  return !flights_.empty();
}

bool Pipeline::HasUnawaited() {
  const std::lock_guard lock(mutex_);
  return unawaited_.flights > 0;
}

std::optional<Pipeline::Ticket> Pipeline::AwaitLatest() {
  const std::lock_guard lock(mutex_);
  for (const auto& flight : std::views::reverse(flights_)) {
    if (!IsAwaited(*flight)) return Await(*flight);
  }
  return std::nullopt;
}

std::optional<Pipeline::Ticket> Pipeline::BeginShortage() {
  const std::lock_guard lock(mutex_);
  ++shortages_;
  return flights_.empty() ? std::nullopt : std::optional(Await(*flights_.front()));
}

void Pipeline::EndShortage() {
  const std::lock_guard lock(mutex_);
  --shortages_;
}

void Pipeline::Complete(Ticket ticket, absl::FunctionRef<void(Flight&)> finish) {
  const std::shared_lock in_use(in_use_);
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(flights_, [&](const auto& flight) {
    return flight->queue == ticket.queue && PositionOf(*flight) == ticket.position;
  });
  const std::shared_ptr<Flight> last = found != flights_.end() ? *found : nullptr;
  lock.unlock();
  if (last != nullptr && last->end != nullptr) last->end->Wait().IgnoreError();

  // If another thread has taken the flight, this waits until it is done with it.
  const std::lock_guard turn(completing_);
  if (last == nullptr) return;
  lock.lock();
  const bool had_company = flights_.size() > 1;
  std::vector<std::shared_ptr<Flight>> ended;
  for (std::shared_ptr<Flight>& flight : flights_) {
    if (PositionOf(*flight) > last->reach[flight->queue]) continue;
    lanes_[flight->queue].completed = PositionOf(*flight);
    ended.push_back(std::move(flight));
  }
  std::erase(flights_, nullptr);
  lock.unlock();
  for (const auto& flight : ended) {
    Conclude(*flight, had_company);
    finish(*flight);
  }
}

// Its event has been reached, so these waits only ask how it went.
void Pipeline::Conclude(Flight& flight, bool had_company) {
  absl::Status& status = flight.status;
  status.Update(WaitForAll(flight.hold->queued_behind()));
  if (flight.end != nullptr) status.Update(flight.end->Wait());
  // Once a device is lost, its driver does not say which events it had reached.
  if (absl::IsAborted(status) && had_company) {
    status = absl::AbortedError(
        absl::StrCat(status.message(), "; the cause may be another task that was queued with it"));
  }
  for (const auto& [bytes, judge] : flight.checks) {
    if (status.ok()) status = judge(bytes);
  }

  Lane& lane = lanes_[flight.queue];
  flight.watch.worker = flight.queue;
  flight.watch.not_before = lane.ended;
  for (const auto& lead : flight.leads) {
    flight.watch.not_before = std::max(flight.watch.not_before, lead->ended);
  }
  lane.ended = flight.ended = SteadySeconds();

  flight.leads.clear();
  flight.kept.clear();
  flight.hold.reset();
  if (flight.checks.empty()) return;
  const std::lock_guard lock(mutex_);
  for (const Flight::Check& check : flight.checks) free_slots_.push_back(check.bytes);
}

}  // namespace hetd::scheduler
