#include "scheduler/graph/graph.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "scheduler/graph/flight.h"
#include "scheduler/graph/hazards.h"

namespace hetd::scheduler {
namespace {

void Inherit(Task* task, const FailurePtr& failure) {
  if (failure == nullptr) return;
  const std::lock_guard lock(task->lock);
  KeepFirst(task->failure, failure);
}

bool MayFollow(const Task& task, const Flight* lead) {
  return lead != nullptr && Has(task.ahead.devices, lead->device);
}

// With its lock held: makes the task a follower, if it now can be one.
bool Claim(Task& task) {
  if (task.follows != kNoDevice || task.was_declined || task.failure != nullptr ||
      std::ssize(task.leads) != task.waiting.load(std::memory_order_relaxed)) {
    return false;
  }
  const int device = task.leads.front()->device;
  for (const auto& lead : task.leads) {
    if (lead->device != device) return false;
  }
  task.follows = device;
  return true;
}

void AddEdge(const TaskRef& from, Task* to, bool carries_failure, DotRecorder* dot) {
  if (from.task == nullptr || from.serial == to->serial) return;
  if (dot != nullptr) dot->AddEdge(from.serial);
  Task* predecessor = from.get();
  if (predecessor == nullptr) return;

  std::unique_lock lock(predecessor->lock);
  if (predecessor->done) {
    lock.unlock();
    if (carries_failure) Inherit(to, predecessor->failure);
    return;
  }
  // All of a task's edges are added together, so a duplicate can only be the last one.
  auto& successors = predecessor->successors;
  if (!successors.empty() && successors.back().successor == to) {
    successors.back().carries_failure |= carries_failure;
    return;
  }
  successors.push_back({to, carries_failure, to->ahead.devices != 0});
  to->waiting.fetch_add(1, std::memory_order_relaxed);
  if (MayFollow(*to, predecessor->flight.get())) {
    const std::lock_guard own(to->lock);
    to->leads.push_back(predecessor->flight);
  }
}

}  // namespace

Graph::~Graph() {
  // Buffers own themselves for the sake of unretired tasks.
  for (const Task& task : storage_) {
    for (const Operand& operand : task.call.operands) ReleaseBuffer(*operand.tile.buffer);
  }
}

Task* Graph::Add(Call&& call, Ahead ahead, DotRecorder* dot) {
  Task* task = pool_ != nullptr ? std::exchange(pool_, pool_->next) : &storage_.emplace_back();
  ++unretired_;
  task->serial = ++last_serial_;
  task->waiting.store(1, std::memory_order_relaxed);  // Held until Start.
  task->done = false;
  task->follows = kNoDevice;
  task->was_declined = false;
  task->ahead = ahead;
  task->path.store(0, std::memory_order_relaxed);
  task->device = kNoDevice;
  task->bytes_copied = 0;
  task->call = std::move(call);
  if (dot != nullptr) dot->AddTask(task->serial, task->call);

  for (const Operand& operand : task->call.operands) Infer(task, operand, dot);
  for (const auto& milestone : task->call.order.after) {
    Inherit(task, milestone->failure);
    for (const TaskRef& earlier : milestone->tasks) AddEdge(earlier, task, true, dot);
  }
  for (const auto& milestone : task->call.order.reaches) Remember(milestone->tasks, task);
  return task;
}

void Graph::Infer(Task* task, const Operand& operand, DotRecorder* dot) {
  Buffer& buffer = *operand.tile.buffer;
  if (buffer.hazards_ == nullptr) buffer.hazards_ = std::make_shared<Hazards>(buffer.bounds());
  Hazards& hazards = *buffer.hazards_;
  if (hazards.uses++ == 0) hazards.keep_alive = buffer.shared_from_this();

  // An action may be withdrawn, and must then leave a failed tile failed.
  const bool inherits = Reads(operand.access) || task->call.action != nullptr;
  const auto follow_writer = [&](const Hazards::History& history) {
    AddEdge(history.writer, task, inherits, dot);
    if (inherits) Inherit(task, history.failure);
  };
  if (Writes(operand.access)) {
    hazards.history.Assign(operand.tile.rect, {.writer = {task, task->serial}},
                           [&](const Hazards::History& history) {
                             follow_writer(history);
                             for (const TaskRef& reader : history.readers) {
                               AddEdge(reader, task, false, dot);
                             }
                           });
  } else {
    hazards.history.Update(operand.tile.rect, [&](const Rect&, Hazards::History& history) {
      follow_writer(history);
      Remember(history.readers, task);
    });
  }
}

std::vector<Rect> Graph::PartsByWriter(const Tile& tile) {
  std::vector<Rect> parts;
  if (const Hazards* hazards = tile.buffer->hazards_.get()) {
    hazards->history.Read(tile.rect, [&](const Rect& part, const auto&) { parts.push_back(part); });
  }
  return parts;
}

bool Graph::MayHoldFailure(const Buffer& buffer) {
  return buffer.hazards_ != nullptr && buffer.hazards_->may_hold_failure;
}

// Sweeps out retired tasks whenever the list fills, so that a tile which is read for ever costs
// bounded memory, and constant time for each read on average.
void Graph::Remember(TaskRefs& refs, Task* task) const {
  if (refs.size() == refs.capacity() && history_keepers_ == 0) {
    const auto retired = [](const TaskRef& ref) { return ref.get() == nullptr; };
    refs.erase(std::remove_if(refs.begin(), refs.end(), retired), refs.end());
    refs.reserve(2 * refs.size());
  }
  refs.push_back({task, task->serial});
}

bool Graph::Release(Task* task, bool may_run_ahead, const Flight* flight) {
  if (!may_run_ahead) return task->waiting.fetch_sub(1, std::memory_order_acq_rel) == 1;
  const std::lock_guard lock(task->lock);
  if (MayFollow(*task, flight)) {
    task->leads.erase(std::ranges::find(task->leads, flight, &std::shared_ptr<Flight>::get));
  }
  const bool was_last = task->waiting.fetch_sub(1, std::memory_order_acq_rel) == 1;
  return was_last ? task->follows == kNoDevice : Claim(*task);
}

// Locks are taken in program order, as in AddEdge.
bool Graph::Launch(Task* task, const std::shared_ptr<Flight>& flight, TaskList& followers) {
  const std::lock_guard lock(task->lock);
  task->flight = flight;
  bool has_bound = false, has_other = false;
  for (const Task::Edge& edge : task->successors) {
    Task& successor = *edge.successor;
    const bool may_follow = MayFollow(successor, flight.get());
    // A view of a factorisation comes after most of its tasks, and can do with a later one's end.
    const HostAction* const action = successor.call.action.get();
    if (action != nullptr && !action->suspends_stream) continue;
    (may_follow && successor.ahead.is_bound ? has_bound : has_other) = true;
    if (!may_follow) continue;
    const std::lock_guard theirs(successor.lock);
    successor.leads.push_back(flight);
    if (Claim(successor)) followers.push_back(&successor);
  }
  return has_bound && !has_other;
}

std::optional<Flights> Graph::LeadsOf(Task& task, int device) {
  if (task.follows == kNoDevice) return Flights();
  const std::lock_guard lock(task.lock);
  if (!task.leads.empty() && (task.follows != device || task.failure != nullptr)) {
    return std::nullopt;
  }
  return task.leads;
}

bool Graph::Decline(Task* task) {
  const std::lock_guard lock(task->lock);
  task->follows = kNoDevice;
  task->was_declined = true;
  return task->waiting.load(std::memory_order_relaxed) == 0;
}

void Graph::Finish(Task* task, TaskList& ready) {
  std::shared_ptr<Flight> flight;
  {
    const std::lock_guard lock(task->lock);
    task->done = true;  // No edge is added after this.
    flight = std::move(task->flight);
  }
  for (const Task::Edge& edge : task->successors) {
    if (edge.carries_failure) Inherit(edge.successor, task->failure);
    if (Release(edge.successor, edge.may_run_ahead, flight.get())) ready.push_back(edge.successor);
  }
  task->next = finished_.load(std::memory_order_relaxed);
  while (!finished_.compare_exchange_weak(task->next, task, std::memory_order_release,
                                          std::memory_order_relaxed)) {
  }
}

void Graph::Retire(Task* task) {
  Call& call = task->call;
  if (task->failure != nullptr) {
    // The failure outlives the task in whatever it was the last to write.
    for (const Operand& operand : call.operands) {
      if (!Writes(operand.access)) continue;
      Hazards& hazards = *operand.tile.buffer->hazards_;
      hazards.may_hold_failure = true;
      hazards.history.Update(operand.tile.rect, [&](const Rect&, Hazards::History& history) {
        if (history.writer.serial == task->serial) history.failure = task->failure;
      });
    }
    for (const auto& milestone : call.order.reaches) KeepFirst(milestone->failure, task->failure);
    task->failure = nullptr;
  }
  for (const Operand& operand : call.operands) ReleaseBuffer(*operand.tile.buffer);

  call.operands.clear();
  call.order.after.clear();
  call.order.reaches.clear();
  call.action = nullptr;
  task->successors.clear();
  task->serial = 0;
  task->next = std::exchange(pool_, task);
  --unretired_;
}

void Graph::ReleaseBuffer(Buffer& buffer) const {
  Hazards& hazards = *buffer.hazards_;
  if (--hazards.uses > 0) return;
  const std::shared_ptr<Buffer> last_use = std::move(hazards.keep_alive);

  // An idle buffer forgets its cuts, so that a fine tiling does not slow the algorithms after it.
  if (hazards.may_hold_failure) {
    hazards.may_hold_failure = false;
    hazards.history.Update(buffer.bounds(), [&](const Rect&, const Hazards::History& history) {
      hazards.may_hold_failure |= history.failure != nullptr;
    });
  }
  if (!hazards.may_hold_failure && history_keepers_ == 0) buffer.hazards_ = nullptr;
}

}  // namespace hetd::scheduler
