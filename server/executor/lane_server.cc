#include "server/executor/lane_server.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/clock.h"
#include "proto/wire.h"

namespace hetd::executor {
namespace {

using lane::Lookout;

// Times are in seconds. How long a lookout spins after its last work, if the job may linger and if
// it may not.
constexpr double kLongSpin = 1e-3, kShortSpin = 100e-6;
// The standby's ticks are the longest if the job may linger, and grow to that while it has a
// lookout. A request waits for two ticks at most, if its lookout stays away.
constexpr double kShortestTick = 200e-6, kLongestTick = 2e-3;
// A lookout keeps its post through a task that is expected to be over by then.
constexpr double kBrief = 50e-6;
// A task that is over sooner than the graph could have placed it.
constexpr double kTiny = 3e-6;
constexpr double kLongestWaking = 50e-6;  // Of a client, on a core of its own.

constexpr double kBytesOfRepeat = 32;  // In the ring, about.
constexpr int kRunsInTick = 50;        // That end, in a backlog that is soon gone.

// Between two looks at the pool's own work.
constexpr int kPausesInWatch = 16, kRequestsInVisit = 64;

}  // namespace

// One thread's reading of the lane.
class LaneServer::Visit final : public LaneReader::Handler {
 public:
  Visit(LaneServer& server, Reader reader, std::unique_lock<std::mutex>& turn,
        int worker = scheduler::kNoWorker)
      : server_(server), context_(server.context_), reader_(reader), turn_(turn), worker_(worker) {}

  // Returns whether it took a request. The turn may be lost afterwards.
  bool Step() {
    server_.shortcuts_.AdoptRunning();
    has_released_ = false;
    const absl::StatusOr<bool> is_taken = server_.reader_.Step(*this);
    if (!is_taken.ok()) context_.outbox.GiveUp(is_taken.status());
    if (turn_.owns_lock() && !has_released_) server_.Release();
    return is_taken.value_or(false);
  }

  // Whether tasks may have been queued, which a worker must now see to.
  bool has_used_graph() const { return has_used_graph_; }

  void Handle(v1::Request& request) override {
    has_used_graph_ = true;
    if (wire::StartsRun(request)) server_.BeginWork();
    context_.handle(request);
  }

  void Repeat(const lane::RepeatHeader& header, Values values,
              absl::FunctionRef<void()> take) override {
    server_.BeginWork();
    const auto found = context_.kept.Find(header.graph);
    absl::Status status = found.ok() ? context_.runs.Prepare(***found, values) : found.status();
    if (status.ok() && reader_ != Reader::kUrgent && server_.shortcuts_.HasShortcut(***found) &&
        TakeShortcutOrLeave(header.sequence, **found, values, take)) {
      return;
    }
    take();
    has_used_graph_ = true;
    if (status.ok()) status = context_.runs.Start(header.sequence, **found, values);
    if (!status.ok()) context_.outbox.Respond(wire::Answer(header.sequence, status));
  }

  absl::Status Pool(const lane::PoolEntry& entry) override {
    context_.kept.NoteFreed(entry.buffer);
    absl::Status status = server_.pool_.Put(entry, SteadySeconds());
    server_.clock_.NoteActivity();  // So that the standby sees when it is due.
    return status;
  }
  absl::Status Reuse(const lane::PoolEntry& entry) override { return server_.pool_.Reuse(entry); }

 private:
  // False if the run is for the graph.
  bool TakeShortcutOrLeave(uint64_t sequence, const std::shared_ptr<KeptGraph>& graph,
                           Values values, absl::FunctionRef<void()> take) {
    const double seconds = graph->forecast.seconds();
    const bool is_brief = seconds < kBrief, is_followed = server_.reader_.IsFollowed();
    const bool spreads = graph->shortcut->task.call.kernel->uses_team;
    // Those behind it must wait. That is better than the graph if it is soon over, and if it leaves
    // no core idle that they could have used.
    if (is_followed && seconds > kTiny) {
      const double waiting = static_cast<double>(server_.reader_.unread_bytes()) / kBytesOfRepeat;
      if (!spreads || waiting * seconds > kLongestTick) return false;
    }
    if (!server_.shortcuts_.MayTake(*graph)) {
      // A stream of brief runs outpaces the graph, and would never find it empty unless it waited.
      if (!is_brief || graph->runs_in_graph.load() == 0) return false;
      server_.page_.lookout.Promise();
      server_.left_for_ = graph;
      return true;
    }
    if (reader_ == Reader::kStandby) {
      if (!context_.runtime.HoldsCores()) return false;
      server_.page_.lookout.Promise();
      if (!context_.runtime.WakeLookout(server_.ClientsWorker()))
        context_.runtime.WakeLookout(scheduler::kNoWorker);
      return true;
    }
    take();
    if (!is_brief && spreads && seconds < kLongestTick) {
      server_.StepAside(worker_);
    } else if (!is_brief) {
      server_.LeavePost(worker_);
    }
    server_.shortcuts_.Take(sequence, graph, values, server_.ClientsWorker(), turn_, [&] {
      server_.Release();
      has_released_ = true;
      server_.clock_.NoteActivity();  // It may have outlasted the standby's ticks.
      if (!is_brief) server_.NoteEndOfRun();
    });
    return true;
  }

  LaneServer& server_;
  const Context& context_;
  const Reader reader_;
  std::unique_lock<std::mutex>& turn_;
  const int worker_;
  bool has_released_ = false;
  bool has_used_graph_ = false;
};

LaneServer::LaneServer(lane::Page& page, Context context)
    : page_(page),
      context_(std::move(context)),
      answers_(page, context_.lease_holder.lease(),
               {.relay = std::bind_front(&Outbox::Relay, &context_.outbox),
                .give_up = std::bind_front(&Outbox::GiveUp, &context_.outbox)}),
      reader_(page),
      pool_(page, context_.buffers, context_.lease_holder.demand()),
      shortcuts_({context_.runtime, context_.runs, context_.lease_holder, context_.models},
                 answers_) {
  context_.outbox.AttachLane(answers_);
  pool_.Limit(context_.lease_holder.lease().max_memory.load());
}

Bell* LaneServer::BellOf(int worker) {
  return std::cmp_less(worker, page_.workers.size()) ? &page_.workers[worker] : nullptr;
}

// Otherwise the time between calls would be taken from other jobs, or from the user's quota.
bool LaneServer::MayLinger() const {
  const link::LeasePage& lease = context_.lease_holder.lease();
  return !lease.has_rivals.load() && !lease.is_timed.load();
}

bool LaneServer::MaySpin(double idle_seconds) const {
  return is_busy_.load(std::memory_order_relaxed) && !context_.lease_holder.MustNotSpin() &&
         !reader_.is_held() && idle_seconds < (MayLinger() ? kLongSpin : kShortSpin);
}

int LaneServer::ClientsWorker() const {
  const int worker = page_.WorkerOn(page_.client_cpu.load(std::memory_order_relaxed));
  return worker >= 0 ? worker : scheduler::kNoWorker;
}

bool LaneServer::IsBesideClient(int cpu) const {
  return std::cmp_equal(cpu, page_.client_cpu.load(std::memory_order_relaxed));
}

void LaneServer::TakePost(int worker, int cpu) {
  if (page_.lookout.Take(lane::Badge(worker, cpu))) clock_.NoteActivity();
}

void LaneServer::LeavePost(int worker) {
  const uint32_t badge = page_.lookout.holder();
  if (lane::WorkerOfBadge(badge) == worker)
    page_.lookout.Leave(badge, [this] { return HasWork(); });
}

void LaneServer::StepAside(int worker) {
  const uint32_t badge = page_.lookout.holder();
  page_.lookout.Promise(lane::WorkerOfBadge(badge) == worker ? badge : Lookout::kVacant);
}

void LaneServer::Leave(int worker) {
  LeavePost(worker);
  // With nothing to run, no worker is sure to come back for a promise.
  if (context_.runtime.IsIdle() && !shortcuts_.is_running())
    page_.lookout.Leave(Lookout::kPromised, [] { return false; });
  page_.lookout.PassOn([this] { return HasWork(); });
  if (context_.runtime.IsLeased(worker)) return;
  // The client is not to wake a worker that could only pass its request on.
  if (const int cpu = sched_getcpu(); page_.WorkerOn(cpu) == worker)
    page_.worker_of[cpu % lane::kMaxCpus].store(0, std::memory_order_relaxed);
}

// For a request that has found no lookout. If one would have lasted from the request before, the
// next will probably come soon too.
void LaneServer::CallLookout() {
  const double now = SteadySeconds();
  if (!MaySpin(now - last_unwatched_.exchange(now)) || !context_.runtime.IsIdle()) return;
  if (context_.runtime.WakeLookout(ClientsWorker())) page_.lookout.Promise();
  clock_.NoteActivity();
}

LaneServer::Advice LaneServer::Poll(int worker, double idle_seconds) {
  const int cpu = sched_getcpu();
  if (std::cmp_less(worker, page_.workers.size()) && page_.WorkerOn(cpu) != worker) {
    page_.worker_of[cpu % lane::kMaxCpus].store(worker + 1, std::memory_order_relaxed);
  }
  const bool is_beside_client = IsBesideClient(cpu);
  const bool is_idle = context_.runtime.IsIdle();
  if (is_beside_client && answers_.TakeOverWaking() && is_idle) return Advice::kSleep;

  // Linux may have woken the client on this CPU, where it would wait behind the spinning.
  if (is_idle && idle_seconds > kLongestWaking && page_.is_waking.load() != 0 && !HasWork())
    return Advice::kSleep;

  const bool may_watch =
      !is_beside_client && is_idle && !shortcuts_.is_running() && MaySpin(idle_seconds);
  const uint32_t badge = lane::Badge(worker, cpu);
  uint32_t holder = page_.lookout.holder();
  if (may_watch && holder != badge) {
    LeavePost(worker);  // It may have moved to its core's other hardware thread.
    TakePost(worker, cpu);
    holder = page_.lookout.holder();
  }
  const bool is_free = holder == Lookout::kVacant || holder == Lookout::kPromised;
  if ((is_free || lane::WorkerOfBadge(holder) == worker) && HasWork()) {
    // Before the client is woken, which Linux would otherwise move to that worker's idle core.
    if (is_beside_client) {
      if (!is_free) page_.lookout.Leave(holder, [] { return false; });  // It serves that itself.
      CallLookout();
    }
    if (ServeAsWorker(worker)) return Advice::kServed;
  }
  if (may_watch && holder == badge) {
    for (int pause = 0; pause < kPausesInWatch && !reader_.HasRequest(); ++pause) PauseInSpin();
    return Advice::kWatch;
  }
  LeavePost(worker);
  if (!is_idle) return Advice::kNone;
  const bool is_wanted =
      is_beside_client && page_.client.is_awake() && page_.is_napping.load() == 0;
  return is_wanted || context_.lease_holder.MustNotSpin() ? Advice::kSleep : Advice::kNone;
}

bool LaneServer::ServeAsWorker(int worker) {
  std::unique_lock turn(context_.turn, std::try_to_lock);
  if (!turn.owns_lock()) return false;
  // The worker that runs a shortcut will be back for the next, or the standby will step in.
  if (shortcuts_.is_running() && page_.lookout.holder() == Lookout::kPromised) return false;
  clock_.NoteActivity();
  if (answers_.CanFlush()) answers_.Flush();
  Visit visit(*this, Reader::kWorker, turn, worker);
  int served = 0;
  while (served < kRequestsInVisit && reader_.HasRequest() && visit.Step()) {
    ++served;
    if (!turn.owns_lock() || visit.has_used_graph() || !context_.runtime.IsLeased(worker)) break;
  }
  return served > 0;
}

// What the client writes meanwhile is left, so that it cannot keep this thread here for ever.
void LaneServer::Drain(Reader reader, std::unique_lock<std::mutex>& turn) {
  if (answers_.CanFlush()) answers_.Flush();
  if (!reader_.HasRequest()) return;
  clock_.NoteActivity();
  Visit visit(*this, reader, turn);
  const uint64_t end = reader_.position() + std::min(reader_.unread_bytes(), lane::Ring::kBytes);
  while (reader_.HasRequest() && visit.Step() && reader_.position() < end) {
  }
}

void LaneServer::CatchUp(std::unique_lock<std::mutex>& turn) {
  shortcuts_.AdoptRunning();
  Drain(Reader::kUrgent, turn);
}

void LaneServer::NotePassed(uint64_t fence, std::unique_lock<std::mutex>& turn) {
  reader_.NotePassed(fence);
  pool_.Limit(context_.lease_holder.lease().max_memory.load());
  Drain(Reader::kStandby, turn);
  if (HasWork()) page_.lookout.Announce();
}

void LaneServer::Release() {
  reader_.Release();
  if (page_.room_wish.Grant([this] { return reader_.unread_bytes() <= lane::Ring::kBytes / 2; }))
    answers_.PostRoom();
}

void LaneServer::NoteEndOfRun() {
  clock_.NoteActivity();
  // The client may be back before this worker is, and should not have to wake the standby.
  const int worker = context_.runtime.CurrentCore();
  if (worker == scheduler::kNoWorker || !context_.runtime.IsIdle() || !MaySpin(0)) return;
  if (const int cpu = sched_getcpu(); !IsBesideClient(cpu)) TakePost(worker, cpu);
}

void LaneServer::BeginWork() {
  if (is_busy_.load(std::memory_order_relaxed)) return;
  is_busy_ = true;
  internal::FromExecutor message;
  message.mutable_lane_is_busy();
  context_.outbox.Send(message);
  context_.lease_holder.AwaitTurnOnAccelerators(++times_busy_);
}

void LaneServer::FallQuiet() {
  const std::lock_guard turn(context_.turn);
  if (!is_busy_ || shortcuts_.is_running() || context_.runs.HasLaneRuns()) return;
  is_busy_ = false;
  context_.lease_holder.Publish(context_.runtime);
  context_.lease_holder.demand().submissions_ended.fetch_add(1);
  context_.outbox.Send({});
}

// For a request that has waited a whole tick. It may go on waiting for earlier runs of its graph if
// those are ending fast, or each such drain would make the backlog that causes the next.
void LaneServer::TakeOver() {
  std::unique_lock turn(context_.turn);
  const std::shared_ptr<KeptGraph> graph = left_for_.lock();
  const int runs = graph != nullptr ? graph->runs_in_graph.load() : 0;
  const int before = std::exchange(runs_at_takeover_, runs);
  if (runs > 0 && std::abs(before - runs) >= kRunsInTick) return;
  left_for_.reset();
  runs_at_takeover_ = 0;
  page_.lookout.Dismiss();
  Drain(Reader::kUrgent, turn);
}

void LaneServer::StandBy() {
  pthread_setname_np(pthread_self(), "lane");
  const auto has_work = [this] { return HasWork(); };
  const auto is_called = [this] { return clock_.IsCalled(); };
  const auto first_tick = [this] { return MayLinger() ? kLongestTick : kShortestTick; };
  constexpr uint64_t kNowhere = ~uint64_t{0};
  uint64_t waiting_at = kNowhere;  // The request that was next at the last tick, if there was one.
  double tick = 0, due = Futex::kForever;
  for (;;) {
    if (page_.lookout.holder() == Lookout::kVacant && HasWork()) {
      std::unique_lock turn(context_.turn);
      Drain(Reader::kStandby, turn);
      turn.unlock();
      if (page_.lookout.holder() == Lookout::kVacant) CallLookout();
    }
    const double now = SteadySeconds();
    if (clock_.StartIfCalled()) {
      tick = first_tick();
      due = now + tick;
    } else if (now >= due) {
      const uint64_t next = HasWork() ? reader_.position() : kNowhere;
      if (std::exchange(waiting_at, next) == next && next != kNowhere) {
        TakeOver();
      }
      if (clock_.TakeActivity() || next != kNowhere) {
        const bool is_watched = page_.lookout.holder() != Lookout::kVacant;
        tick = is_watched ? std::min(2 * tick, kLongestTick) : first_tick();
        due = now + tick;
      } else {
        clock_.Stop();
        due = Futex::kForever;
        FallQuiet();
      }
    }
    const double pool_due = pool_.ReleaseOld(now);
    page_.lookout.Sleep(has_work, is_called, std::min(due, pool_due) - SteadySeconds());
  }
}

}  // namespace hetd::executor
