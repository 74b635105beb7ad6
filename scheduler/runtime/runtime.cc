// The life of a ready task: placing it, settling it, and seeing to what that sets off.
#include "scheduler/runtime/runtime.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "base/clock.h"
#include "base/futex.h"
#include "scheduler/workers/worker_team.h"

namespace hetd::scheduler {
namespace {

// How often one thread expands before it passes the work on.
constexpr int kRoundsPerVisit = 4;

// What any task counts against the caller's budget, so that it runs a few dozen at most.
constexpr double kMinCost = 1024;

constexpr int kSpinsForLock = 256;

constexpr std::chrono::milliseconds kReviewInterval(5);

std::vector<TaskRunner::WorkerContext> ContextsOf(const std::vector<Device*>& devices) {
  std::vector<TaskRunner::WorkerContext> contexts;
  for (int device = 0; device < std::ssize(devices); ++device) {
    for (int i = 0; i < devices[device]->info().workers; ++i) contexts.push_back({device, i});
  }
  return contexts;
}

double CostOf(const Task& task) {
  if (task.call.kernel->flops == nullptr) return std::numeric_limits<double>::infinity();
  double elements = 0;
  for (const Operand& operand : task.call.operands) {
    elements += static_cast<double>(operand.tile.rect.size());
  }
  return std::max({task.work.flops, elements, kMinCost});
}

}  // namespace

Runtime::Runtime(std::vector<Device*> devices, const RuntimeOptions& options)
    : devices_(std::move(devices)),
      options_(options),
      core_(devices_, options.knowledge, options.lease, SteadySeconds),
      runner_(devices_, core_, options.watcher, options.tunings),
      contexts_(ContextsOf(devices_)),
      caller_{core_.model.host()},
      pool_(devices_, core_.dispatcher, options.lease, options.inbox,
            [this](Task* task, int worker) { Execute(task, worker); }),
      overseer_(&Runtime::Oversee, this) {}

Runtime::~Runtime() {
  {
    const std::lock_guard lock(overseer_mutex_);
    stopping_ = true;
  }
  overseer_needed_.notify_one();
  overseer_.join();
  pool_.Stop();
}

// A thread that expands again and again would win a bare mutex every time. Whoever waits here holds
// the turnstile, and so goes next.
std::unique_lock<std::mutex> Runtime::Lock() {
  const std::lock_guard turn(turnstile_);
  // Most holders let go far sooner than a sleeper could be woken.
  for (int spin = 0; spin < kSpinsForLock; ++spin) {
    if (mutex_.try_lock()) return {mutex_, std::adopt_lock};
    PauseInSpin();
  }
  return std::unique_lock(mutex_);
}

void Runtime::Submit(RunId id, RunSpec spec, Shortcut* running) {
  std::unique_ptr<Run> run = core_.MakeRun(id, spec, &runner_.tuner());
  // The other policies are as they are in the literature. Tasks in flight would keep eviction from
  // the tiles that a run which spills has finished with.
  if (run->policy->predicts && !run->spills) {
    run->ahead = caller_.device != kNoDevice ? ~Only(caller_.device) : kAllDevices;
  }
  pool_.WakeAll(core_.dispatcher.Review());

  PendingWork pending{.worker = pool_.CurrentWorker(), .adopts = running};
  pending.will_pop = pending.worker != kNoWorker && running == nullptr;
  if (caller_.device != kNoDevice && Has(core_.model.leased(), caller_.device)) {
    pending.budget = options_.caller_budget;
  }
  {
    const auto lock = Lock();
    if (admission_.Join(id, run->footprint.emplace(std::move(spec.footprint)))) {
      run->phase = Run::Phase::kExpanding;
    }
    runs_.emplace(id, std::move(run));
    open_runs_.store(runs_.size());
    Advance(id, pending);
  }
  Drain(pending);
}

void Runtime::Cancel(RunId id, absl::Status cause) {
  PendingWork pending;
  {
    const auto lock = Lock();
    const auto entry = runs_.find(id);
    if (entry == runs_.end() || entry->second->cancelled.load()) return;
    Run& run = *entry->second;
    run.cancellation = std::make_shared<const Failure>(Failure{
        .status = std::move(cause), .run = id, .serial = std::numeric_limits<uint64_t>::max()});
    run.cancelled.store(true);
    if (run.shortcut != nullptr) {
      run.shortcut->run.cancellation = run.cancellation;
      run.shortcut->run.cancelled.store(true);
    }
    Advance(id, pending);
  }
  Drain(pending);
}

std::optional<RunReport> Runtime::Progress(RunId id) {
  const auto lock = Lock();
  core_.RetireFinished();
  const auto entry = runs_.find(id);
  if (entry == runs_.end() || !entry->second->on_done) return std::nullopt;
  return entry->second->report;
}

Totals Runtime::totals() {
  const auto lock = Lock();
  core_.RetireFinished();
  Totals totals = core_.totals;
  if (caller_.device != kNoDevice)
    totals.by_device[caller_.device].busy_seconds += shortcut_seconds_.load();
  return totals;
}

bool Runtime::WakeLookout(int spared) {
  return caller_.device != kNoDevice &&
         pool_.WakeNearest(pool_.tree().WorkersOf(caller_.device).first, spared);
}

bool Runtime::HoldsCores() {
  pool_.WakeAll(core_.dispatcher.Review());
  return caller_.device != kNoDevice && Has(core_.model.leased(), caller_.device);
}

int Runtime::CurrentCore() const {
  const int worker = pool_.CurrentWorker();
  return worker != kNoWorker && contexts_[worker].device == caller_.device ? worker : kNoWorker;
}

void Runtime::LeaseGrew() {
  core_.dispatcher.Review();
  pool_.WakeAll();
}

void Runtime::CloseDevices(absl::Span<Buffer* const> buffers) {
  const auto lock = Lock();
  core_.RetireFinished();
  if (!runs_.empty() || !core_.coherence.Vacate(buffers)) return;
  for (TaskRunner::WorkerContext& context : contexts_) context.queue.reset();
  for (int device = 0; device < std::ssize(devices_); ++device) {
    runner_.pipeline(device).Close();
    devices_[device]->Close();
  }
}

DeviceSet Runtime::open_devices() const {
  DeviceSet open = 0;
  for (int device = 0; device < std::ssize(devices_); ++device) {
    if (devices_[device]->IsOpen()) open |= Only(device);
  }
  return open;
}

// Whether the task is tiny and would run on the host, where its tiles are.
bool Runtime::IsForCaller(const Task& task, PendingWork& pending) {
  if (pending.budget <= 0) return false;
  pending.budget -= CostOf(task);
  if (pending.budget < 0) return false;
  const DeviceSet devices = task.candidates & task.call.order.preferred;
  if (!Has(devices, caller_.device) ||
      (devices != Only(caller_.device) && !task.run->policy->predicts) ||
      !core_.coherence.IsReady(task.call.operands, kHostSpace)) {
    return false;
  }
  if (Explanation* explanation = task.run->explanation.get()) {
    explanation->Count(*task.call.kernel, caller_.device, Reason::kTiny);
  }
  return true;
}

void Runtime::Place(Task* task, PendingWork& pending) {
  if (pending.adopts != nullptr) {
    HoldForShortcut(task, pending);
    return;
  }
  if (task->follows != kNoDevice) {
    if (!task->run->cancelled.load() && runner_.MayFollow(*task)) {
      if (const auto target = core_.dispatcher.Follow(*task, pending.worker)) {
        Wake(*target, pending);
        return;
      }
    }
    if (!Graph::Decline(task)) return;
  }
  const bool runs_kernel =
      task->call.kernel != nullptr && task->failure == nullptr && !task->run->cancelled.load();
  if (runs_kernel && task->candidates == 0) {
    runner_.Fail(
        *task, kNoDevice,
        absl::InvalidArgumentError("no device of this run has the kernel for these types"));
  }
  if (!runs_kernel || task->candidates == 0 || IsForCaller(*task, pending)) {
    pending.own.push_back(task);
    return;
  }
  Wake(core_.dispatcher.Push(*task, pending.worker), pending);
}

void Runtime::Wake(Dispatcher::Target target, PendingWork& pending) {
  const auto [worker, devices] = target;
  if (worker != pending.worker || !std::exchange(pending.will_pop, false)) {
    pool_.WakeOne(worker, devices);
  }
  if (core_.dispatcher.has_backlog() && !is_reviewing_.load() && !is_reviewing_.exchange(true)) {
    const std::lock_guard lock(overseer_mutex_);
    overseer_needed_.notify_one();
  }
}

void Runtime::Execute(Task* task, int worker) {
  if (contexts_[worker].device != caller_.device) {
    Feed(task, worker);
    return;
  }
  PendingWork pending{.worker = worker, .will_pop = true};
  // The device's next task may start beside this one, or have its tiles fetched.
  if (const int device = contexts_[worker].device; core_.dispatcher.HasWorkFor(device)) {
    pool_.WakeOne(worker, Only(device));
  }
  task->is_lent.wait(true);
  if (Graph::LeadsOf(*task, kNoDevice)) {
    Settle(task, &contexts_[worker], pending);
  } else {
    PutBack(task, caller_.device, pending);  // It has been moved away from its leads.
  }
  Drain(pending);
}

// Runs the task, or skips it, and lets go of it. `context` is null unless the dispatcher gave it.
void Runtime::Settle(Task* task, TaskRunner::WorkerContext* context, PendingWork& pending) {
  Run& run = *task->run;
  const HostAction* action = task->call.action.get();

  // Cancel sets its flag and then reads `executing`, so either it sees this task or this sees it.
  run.executing.fetch_add(1);
  if (run.cancelled.load()) KeepFirst(task->failure, run.cancellation);
  if (action != nullptr) {
    runner_.RunAction(*task);
  } else if (task->call.kernel != nullptr && task->failure == nullptr) {
    WorkerTeam team(pool_, pending.worker, *task);
    runner_.RunKernel(*task, context != nullptr ? *context : caller_, team);
    task->busy += team.recruited_seconds() / team.size();
  }
  LetGo(task, context != nullptr ? context->device : kNoDevice, pending);
}

// Finishes a task that counts in its run's `executing`. `device` is the dispatcher's, if any.
void Runtime::LetGo(Task* task, int device, PendingWork& pending) {
  Run& run = *task->run;
  const bool resumes_stream = task->call.action != nullptr && task->call.action->suspends_stream;
  if (resumes_stream) run.suspended.store(false);
  if (device != kNoDevice) pool_.WakeAll(core_.dispatcher.Ended(*task, device));
  core_.Finish(task, pending.released);

  const bool last_to_stop = run.executing.fetch_sub(1) == 1 && run.cancelled.load();
  const RunId id = run.id;
  const int64_t left = run.unfinished.fetch_sub(1) - 1;
  const bool is_due = left == 0 || left == options_.window / 2 || resumes_stream || last_to_stop;
  if (is_due && (pending.due.empty() || pending.due.back() != id)) pending.due.push_back(id);
}

void Runtime::Drain(PendingWork& pending) {
  for (int rounds = 0;; ++rounds) {
    // Successors go to the other workers before this thread takes on anything slower.
    while (!pending.released.empty() || !pending.own.empty()) {
      for (Task* task : pending.released) Place(task, pending);
      pending.released.clear();
      if (pending.own.empty()) break;
      Task* task = pending.own.back();
      pending.own.pop_back();
      Settle(task, nullptr, pending);
    }
    for (auto& [on_done, report] : pending.reports) on_done(std::move(report));
    pending.reports.clear();
    if (pending.due.empty()) return;
    if (rounds == kRoundsPerVisit) break;

    const auto due = std::move(pending.due);
    pending.due.clear();
    const auto lock = Lock();
    for (const RunId id : due) Advance(id, pending);
  }
  const std::lock_guard lock(overseer_mutex_);
  passed_on_.insert(passed_on_.end(), pending.due.begin(), pending.due.end());
  overseer_needed_.notify_one();
}

void Runtime::Oversee() {
  for (;;) {
    PendingWork pending;
    {
      std::unique_lock lock(overseer_mutex_);
      const auto is_needed = [this] { return stopping_ || !passed_on_.empty(); };
      overseer_needed_.wait(lock, [&] { return is_needed() || is_reviewing_.load(); });
      overseer_needed_.wait_for(lock, kReviewInterval, is_needed);
      if (stopping_) return;
      std::ranges::sort(passed_on_);
      pending.due.assign(passed_on_.begin(), std::unique(passed_on_.begin(), passed_on_.end()));
      passed_on_.clear();
    }
    // Place queues and then reads the flag, so either it sees this or this sees its task.
    if (is_reviewing_.exchange(false)) {
      pool_.WakeAll(core_.dispatcher.Review());
      if (core_.dispatcher.has_backlog()) is_reviewing_.store(true);
    }
    Drain(pending);
  }
}

}  // namespace hetd::scheduler
