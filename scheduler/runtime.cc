// The life of a ready task: placing it, settling it, and seeing to what that sets off.
#include "scheduler/runtime.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "scheduler/work_stealing.h"

namespace hetd::scheduler {
namespace {

// How often one thread expands before it passes the work on.
constexpr int kRoundsPerVisit = 4;

// What any task counts against the caller's budget, so that it runs a few dozen at most.
constexpr double kLeastCost = 1024;

std::vector<int> WorkersPerDevice(const std::vector<Device*>& devices) {
  std::vector<int> workers(devices.size());
  std::ranges::transform(devices, workers.begin(), [](Device* d) { return d->info().workers; });
  return workers;
}

double CostOf(const Call& call) {
  if (call.kernel->flops == nullptr) return std::numeric_limits<double>::infinity();
  double elements = 0;
  for (const Operand& operand : call.operands) {
    elements += static_cast<double>(operand.tile.rect.size());
  }
  const double flops = call.kernel->flops(call);  // Inside std::max, it crashes clang-tidy 19.
  return std::max({flops, elements, kLeastCost});
}

class WorkerTeam final : public Team {
 public:
  WorkerTeam(WorkerPool& pool, int worker, const Run& run)
      : pool_(pool), worker_(worker), run_(run) {}

  absl::Status Share(int64_t chunks, Body body) override {
    if (worker_ == kNoWorker) {  // A tiny task, on the thread that submitted it.
      body(0, chunks);
    } else if (!pool_.Share(worker_, chunks, body, run_.cancelled)) {
      return run_.cancellation->status;
    }
    return absl::OkStatus();
  }

 private:
  WorkerPool& pool_;
  int worker_;
  const Run& run_;
};

}  // namespace

Runtime::Runtime(std::vector<Device*> devices, const RuntimeOptions& options)
    : devices_(std::move(devices)),
      options_(options),
      runner_(devices_, options.watcher, options.tunings),
      policy_(std::make_unique<WorkStealing>(WorkersPerDevice(devices_))),
      queues_(std::transform_reduce(devices_.begin(), devices_.end(), 0, std::plus(),
                                    [](Device* device) { return device->info().workers; })),
      pool_(devices_, *policy_, options.lease,
            [this](Task* task, int worker, int device) { Execute(task, worker, device); }),
      backlog_thread_(&Runtime::ServeBacklog, this) {}

Runtime::~Runtime() {
  {
    const std::lock_guard lock(backlog_mutex_);
    stopping_ = true;
  }
  backlog_filled_.notify_one();
  backlog_thread_.join();
  pool_.Stop();
}

// A thread that expands again and again would win a bare mutex every time. Whoever waits here holds
// the turnstile, and so goes next.
std::unique_lock<std::mutex> Runtime::Lock() {
  const std::lock_guard turn(turnstile_);
  return std::unique_lock(mutex_);
}

void Runtime::Submit(RunId id, RunSpec spec) {
  Machine machine{.devices = devices_,
                  .usable = spec.devices,
                  .speeds = &runner_.speeds(),
                  .tuner = &runner_.tuner()};
  for (int device = 0; device < std::ssize(devices_); ++device) {
    if ((spec.devices & Only(device)) == 0) continue;
    // The whole CPU and not the lease, so that other jobs' load cannot change a run's rounding.
    const DeviceInfo& info = devices_[device]->info();
    (info.is_host ? machine.cores : machine.accelerators) += info.is_host ? info.workers : 1;
  }
  auto run = std::make_unique<Run>();
  run->id = id;
  run->devices = spec.devices;
  machine.on_figure = &(run->on_figure = std::move(spec.on_figure));
  run->expander.emplace(std::move(spec.stream), machine);
  run->report.tasks_by_device.resize(devices_.size());
  run->on_done = std::move(spec.on_done);
  if (spec.record_dot) run->dot = std::make_unique<DotRecorder>();

  Agenda agenda;
  if (pool_.Leased(runner_.host_device()) > 0) agenda.budget = options_.caller_budget;
  {
    const auto lock = Lock();
    if (admission_.Join(id, run->footprint.emplace(std::move(spec.footprint)))) {
      run->phase = Run::Phase::kExpanding;
    }
    runs_.emplace(id, std::move(run));
    Advance(id, agenda);
  }
  Drain(agenda);
}

void Runtime::Cancel(RunId id, absl::Status cause) {
  Agenda agenda;
  {
    const auto lock = Lock();
    const auto entry = runs_.find(id);
    if (entry == runs_.end() || entry->second->cancelled.load()) return;
    Run& run = *entry->second;
    run.cancellation = std::make_shared<const Failure>(Failure{
        .status = std::move(cause), .run = id, .serial = std::numeric_limits<uint64_t>::max()});
    run.cancelled.store(true);
    Advance(id, agenda);
  }
  Drain(agenda);
}

std::optional<RunReport> Runtime::Progress(RunId id) {
  const auto lock = Lock();
  RetireFinished();
  const auto entry = runs_.find(id);
  if (entry == runs_.end() || !entry->second->on_done) return std::nullopt;
  return entry->second->report;
}

void Runtime::Place(Task* task, Agenda& agenda) {
  const bool runs_kernel =
      task->call.kernel != nullptr && task->failure == nullptr && !task->run->cancelled.load();
  const DeviceSet devices = runs_kernel ? runner_.Candidates(*task) : 0;
  if (devices == 0) {
    agenda.own.push_back(task);
    return;
  }
  const int home = runner_.HomeOf(*task);
  if (agenda.budget > 0) {
    agenda.budget -= CostOf(task->call);
    if (agenda.budget >= 0 && home == runner_.host_device() && (devices & Only(home)) != 0) {
      agenda.own.push_back(task);
      return;
    }
  }
  const int worker =
      policy_->Push({task, task->call.order.priority, task->serial, devices}, home, agenda.worker);
  if (worker == agenda.worker && std::exchange(agenda.will_pop, false)) return;
  pool_.WakeOne(worker, devices);
}

void Runtime::Execute(Task* task, int worker, int device) {
  Agenda agenda{.worker = worker, .will_pop = true};
  Settle(task, device, queues_[worker], agenda);
  Drain(agenda);
}

// Runs the task, or skips it, and lets go of it.
void Runtime::Settle(Task* task, int device, std::unique_ptr<Queue>& queue, Agenda& agenda) {
  Run& run = *task->run;
  const HostAction* action = task->call.action.get();
  const bool resumes_stream = action != nullptr && action->suspends_stream;

  // Cancel sets its flag and then reads `executing`, so either it sees this task or this sees it.
  run.executing.fetch_add(1);
  if (run.cancelled.load()) KeepFirst(task->failure, run.cancellation);
  if (action != nullptr) {
    runner_.RunAction(*task);
  } else if (task->call.kernel != nullptr && task->failure == nullptr) {
    WorkerTeam team(pool_, agenda.worker, run);
    runner_.RunKernel(*task, device, queue, team);
  }
  if (resumes_stream) run.suspended.store(false);
  graph_.Finish(task, agenda.released);

  const bool last_to_stop = run.executing.fetch_sub(1) == 1 && run.cancelled.load();
  const RunId id = run.id;
  const int64_t left = run.unfinished.fetch_sub(1) - 1;
  const bool is_due = left == 0 || left == options_.window / 2 || resumes_stream || last_to_stop;
  if (is_due && (agenda.due.empty() || agenda.due.back() != id)) agenda.due.push_back(id);
}

void Runtime::Drain(Agenda& agenda) {
  for (int rounds = 0;; ++rounds) {
    // Successors go to the other workers before this thread takes on anything slower.
    while (!agenda.released.empty() || !agenda.own.empty()) {
      for (Task* task : agenda.released) Place(task, agenda);
      agenda.released.clear();
      if (agenda.own.empty()) break;
      Task* task = agenda.own.back();
      agenda.own.pop_back();
      Settle(task, runner_.host_device(), caller_queue_, agenda);
    }
    for (auto& [on_done, report] : agenda.reports) on_done(std::move(report));
    agenda.reports.clear();
    if (agenda.due.empty()) return;
    if (rounds == kRoundsPerVisit) break;

    const auto due = std::move(agenda.due);
    agenda.due.clear();
    const auto lock = Lock();
    for (const RunId id : due) Advance(id, agenda);
  }
  const std::lock_guard lock(backlog_mutex_);
  backlog_.insert(backlog_.end(), agenda.due.begin(), agenda.due.end());
  backlog_filled_.notify_one();
}

void Runtime::ServeBacklog() {
  for (;;) {
    Agenda agenda;
    {
      std::unique_lock lock(backlog_mutex_);
      backlog_filled_.wait(lock, [this] { return stopping_ || !backlog_.empty(); });
      if (stopping_) return;
      std::ranges::sort(backlog_);
      agenda.due.assign(backlog_.begin(), std::unique(backlog_.begin(), backlog_.end()));
      backlog_.clear();
    }
    Drain(agenda);
  }
}

}  // namespace hetd::scheduler
