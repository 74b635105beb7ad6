#include "scheduler/simulator/simulation.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <memory>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "scheduler/runtime/core.h"
#include "scheduler/simulator/virtual_device.h"
#include "scheduler/simulator/virtual_gang.h"

namespace hetd::simulator {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::Coherence;
using scheduler::DeviceSet;
using scheduler::Each;
using scheduler::kHostSpace;
using scheduler::Task;

constexpr double kOutlierFactor = 100;
// So many take a few minutes.
constexpr int64_t kMaxTasks = 5'000'000;

// Addresses with no memory behind them.
absl::StatusOr<std::shared_ptr<Buffer>> HollowBuffer(const char* name, const Buffer::Shape& shape) {
  const size_t bytes = shape.stride * shape.cols * SizeOf(shape.type);
  void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot reserve addresses");
  return Buffer::Over(name, shape,
                      {static_cast<std::byte*>(start), [bytes](void* at) { munmap(at, bytes); }});
}

// The call, and then a view of each tile that it writes.
scheduler::TaskStream CallAndRead(Call call) {
  const auto operands = call.operands;
  co_yield std::move(call);
  for (const scheduler::Operand& operand : operands) {
    if (!Writes(operand.access)) continue;
    Call view{.action = std::make_unique<scheduler::HostAction>()};
    view.operands.push_back({operand.tile, scheduler::Access::kRead});
    co_yield std::move(view);
  }
}

// What Runtime and its workers do, as events.
class Simulation final : scheduler::Lease {
 public:
  Simulation(const Node& node, const Scenario& scenario)
      : scenario_(scenario),
        network_(node, clock_),
        devices_(MakeDevices(node)),
        truth_(pointers_, node.knowledge),
        core_(pointers_, node.knowledge, this, [this] { return clock_.now(); }),
        finder_(truth_, scenario.devices & truth_.all()),
        places_(devices_.size()) {
    for (int device = 0, worker = 0; device < std::ssize(devices_); ++device) {
      places_[device].first_worker = worker;
      worker += node.devices[device].workers;
      for (int i = node.devices[device].workers; i-- > 0;) places_[device].idle.push_back(i);
      places_[device].queue = *devices_[device]->CreateQueue();
    }
  }

  absl::StatusOr<Outcome> Run() {
    Call call{.kernel = scenario_.algorithm,
              .scalars = {scenario_.scalars.begin(), scenario_.scalars.end()}};
    for (const Buffer::Shape& shape : scenario_.shapes) {
      HETD_ASSIGN_OR_RETURN(buffers_.emplace_back(),
                            HollowBuffer(call.kernel->tiles[call.operands.size()].name, shape));
      call.operands.push_back({scheduler::Tile::Of(*buffers_.back())});
    }
    HETD_RETURN_IF_ERROR(Bind(call));
    Outcome outcome;
    scheduler::Footprint footprint;
    int64_t bytes = 0;
    for (const scheduler::Operand& operand : call.operands) {
      footprint.Add(operand);
      bytes += operand.tile.bytes() * (operand.access == scheduler::Access::kReadWrite ? 2 : 1);
    }
    scheduler::RunSpec spec{
        .stream = CallAndRead(std::move(call)),
        .footprint = std::move(footprint),
        .devices = scenario_.devices,
        .on_figure = [&](const std::string&,
                         scheduler::Scalar tile) { outcome.tile = tile.integer(); },
        .record_trace = scenario_.record_trace,
        .explain = scenario_.explain};
    HETD_ASSIGN_OR_RETURN(spec.policy, core_.policies.Find(scenario_.policy));
    run_ = core_.MakeRun(1, spec, nullptr);

    for (const Scenario::Withdrawal& withdrawal : scenario_.withdrawals) {
      for (const double time : {withdrawal.from, withdrawal.until}) {
        clock_.At(time, [this] {
          core_.dispatcher.Review();
          Wake(truth_.all());
        });
      }
    }
    clock_.At(0, [this] { Expand(); });
    clock_.Run();
    HETD_RETURN_IF_ERROR(status_);
    if (!report_) return absl::InternalError("the simulated run came to a halt");

    outcome.report = *std::move(report_);
    outcome.bound = finder_.bound();
    const DeviceSet accelerators = run_->devices & truth_.accelerators();
    if (accelerators != 0) {
      outcome.bound.links = static_cast<double>(bytes) / network_.HostRate(accelerators);
    }
    return outcome;
  }

 private:
  // A task on its way. A host action has no device.
  struct Active {
    Active(Task& of, int device, int worker, Coherence& coherence)
        : watch{of, device, worker}, hold(coherence, of.run->trace.get()) {}

    scheduler::Meter::Watch watch;
    Coherence::Hold hold;
  };
  using Handle = std::list<Active>::iterator;

  struct Place {
    int first_worker = 0;
    std::vector<int> idle;
    std::vector<Handle> lack_room;
    std::unique_ptr<scheduler::Queue> queue;
    double busy_until = 0;  // An accelerator runs one kernel at a time.
  };

  std::vector<std::unique_ptr<VirtualDevice>> MakeDevices(const Node& node) {
    std::vector<std::unique_ptr<VirtualDevice>> devices;
    for (int i = 0; i < std::ssize(node.devices); ++i) {
      devices.push_back(std::make_unique<VirtualDevice>(node, i, network_, [this] {
        if (run_->trace != nullptr) run_->trace->NoteArrivals();
      }));
      pointers_.push_back(devices.back().get());
    }
    return devices;
  }

  bool Holds(int device, int) const override {
    return std::ranges::none_of(scenario_.withdrawals, [&](const Scenario::Withdrawal& w) {
      return w.device == device && clock_.now() >= w.from && clock_.now() < w.until;
    });
  }

  void Expand() {
    const auto ready = [this](Task* task) { Release(task, scheduler::kNoWorker); };
    core_.RetireFinished();
    while (run_->expander && unfinished_ < kWindow) {
      Call* call = run_->expander->Next();
      if (call == nullptr) {
        run_->expander.reset();
      } else if (run_->tasks_added >= kMaxTasks) {
        status_.Update(absl::OutOfRangeError(absl::StrCat("a simulation may have at most ",
                                                          kMaxTasks, " tasks; use a larger tile")));
        return;
      } else {
        finder_.Add(*call);
        unfinished_ += core_.Add(*run_, std::move(*call), ready);
      }
    }
    core_.Rank(*run_, ready);
    Wake(truth_.all());
  }

  void Release(Task* task, int releaser) {
    if (task->call.kernel == nullptr) {
      const auto active =
          active_.emplace(active_.end(), *task, scheduler::kNoDevice, 0, core_.coherence);
      clock_.At(clock_.now(), [this, active] { Fetch(active); });
    } else if (task->candidates == 0) {
      status_.Update(
          absl::InvalidArgumentError("no device of this run has the kernel for these types"));
    } else {
      core_.dispatcher.Push(*task, releaser);
    }
  }

  // A free core does this before it looks for a task.
  bool JoinGang(int worker) {
    std::erase_if(gangs_, [](const auto& gang) { return !gang->has_room(); });
    if (!gangs_.empty()) gangs_.front()->Join(worker);
    return !gangs_.empty();
  }

  void Wake(DeviceSet devices) {
    for (const int device : Each(devices)) {
      Place& place = places_[device];
      while (!place.idle.empty() && Holds(device, 0)) {
        if (device == truth_.host() && JoinGang(place.idle.back())) {
          place.idle.pop_back();
          continue;
        }
        Task* task = core_.dispatcher.Pop(place.first_worker + place.idle.back());
        if (task == nullptr && core_.dispatcher.Prefetch(device)) continue;
        if (task == nullptr) break;
        task->device = device;
        const auto active =
            active_.emplace(active_.end(), *task, device, place.idle.back(), core_.coherence);
        place.idle.pop_back();
        core_.meter.Fetch(active->watch, clock_.now());
        Fetch(active);
      }
    }
  }

  // Calls `next` when all have arrived, and never before this returns.
  template <typename Events>
  void After(const Events& events, std::function<void()> next) {
    const auto left = std::make_shared<size_t>(events.size() + 1);
    const auto count = [left, next = std::move(next)] {
      if (--*left == 0) next();
    };
    for (const auto& event : events) static_cast<Arrival&>(*event).Then(count);
    clock_.At(clock_.now(), count);
  }

  // For Scenario::copies_always.
  std::vector<std::shared_ptr<Arrival>> CopyAll(const Active& active, bool is_out) {
    std::vector<std::shared_ptr<Arrival>> arrivals;
    const int device = active.watch.device;
    Task& task = active.watch.task;
    for (const auto& [tile, access] : task.call.operands) {
      if (device == truth_.host() || !(is_out ? Writes(access) : Reads(access))) continue;
      const int from = is_out ? device : kHostSpace, to = is_out ? kHostSpace : device;
      arrivals.push_back(devices_[device]->Send(from, to, tile.bytes()));
      if (run_->trace != nullptr) run_->trace->AddTransfer(from, to, tile.bytes(), arrivals.back());
      task.bytes_copied += tile.bytes();
    }
    return arrivals;
  }

  void Fetch(Handle active) {
    Task& task = active->watch.task;
    const int device = active->watch.device;
    const bool has_kernel = task.call.kernel != nullptr;
    if (task.call.action != nullptr && task.call.action->only_starts) {
      task.bytes_copied =
          core_.coherence.Prefetch(task.call.operands, task.serial, kHostSpace, run_->trace.get())
              .bytes;
      Finish(active);
      return;
    }
    if (scenario_.copies_always && has_kernel) {
      After(CopyAll(*active, /*is_out=*/false), [this, active] { Compute(active); });
      return;
    }
    const bool on_host = !has_kernel || device == truth_.host();
    const auto obstacles =
        core_.coherence.TryAcquire(task.call.operands, on_host ? kHostSpace : device,
                                   on_host ? nullptr : places_[device].queue.get(), active->hold);
    if (!obstacles.ok()) {
      status_.Update(obstacles.status());
    } else if (obstacles->lacks_room) {
      places_[device].lack_room.push_back(active);
    } else if (!obstacles->empty()) {
      std::vector<std::shared_ptr<scheduler::Event>> events;
      for (const auto& transfer : obstacles->transfers) events.push_back(*transfer->event());
      After(events, [this, active] { Fetch(active); });
    } else if (has_kernel) {
      core_.dispatcher.MarkLaunched(task, device);
      Compute(active);
    } else {
      Finish(active);
    }
  }

  void Compute(Handle active) {
    Task& task = active->watch.task;
    const int device = active->watch.device;
    core_.meter.Start(active->watch, active->hold, clock_.now());
    scheduler::CostModel::Costs& costs = truth_.Of(*task.call.kernel);
    Place& place = places_[device];
    if (device == truth_.host() && task.work.cores() > 1) {
      gangs_.push_back(VirtualGang::Start(
          clock_, task.work.cores(),
          [this, &costs, &task](int cores) { return truth_.GangSeconds(costs, task.work, cores); },
          [this, active, &place](const std::vector<int>& followers, double their_seconds) {
            place.idle.insert(place.idle.end(), followers.rbegin(), followers.rend());
            Computed(active, their_seconds);
          }));
      clock_.At(clock_.now(), [this, device] { Wake(scheduler::Only(device)); });
      return;
    }
    double end = truth_.Seconds(costs, task.work, device);
    if (device == truth_.host()) {
      end += clock_.now();
    } else {
      end += std::max(place.busy_until, clock_.now());
      place.busy_until = end;
    }
    clock_.At(end, [this, active] { Computed(active); });
  }

  void Computed(Handle active, double recruited_seconds = 0) {
    Task& task = active->watch.task;
    if (const std::optional<double> seconds = core_.meter.End(active->watch, clock_.now())) {
      const bool is_outlier = std::bernoulli_distribution(scenario_.outliers)(chance_);
      core_.model.Learn(*task.binding->costs, task.work, active->watch.device,
                        *seconds * (is_outlier ? kOutlierFactor : 1));
    }
    task.busy += recruited_seconds / truth_.info(active->watch.device).workers;
    if (scenario_.copies_always) {
      After(CopyAll(*active, /*is_out=*/true), [this, active] { Finish(active); });
    } else {
      Finish(active);
    }
  }

  void Finish(Handle active) {
    Task& task = active->watch.task;
    const int device = active->watch.device;
    int worker = scheduler::kNoWorker;
    task.bytes_copied += active->hold.bytes_copied();
    if (device != scheduler::kNoDevice) {
      Place& place = places_[device];
      place.idle.push_back(active->watch.worker);
      worker = place.first_worker + active->watch.worker;
      for (const Handle waiter : std::exchange(place.lack_room, {})) {
        clock_.At(clock_.now(), [this, waiter] { Fetch(waiter); });
      }
      core_.dispatcher.Ended(task, device);
    }
    active_.erase(active);
    scheduler::TaskList ready;
    core_.Finish(&task, ready);
    for (Task* successor : ready) Release(successor, worker);
    if (--unfinished_ <= kWindow / 2 && run_->expander && status_.ok()) Expand();
    Wake(truth_.all());
    if (unfinished_ > 0) return;
    core_.RetireFinished();
    report_ = core_.FinalReport(*run_);
  }

  static constexpr int64_t kWindow = scheduler::kUsualWindow;

  const Scenario& scenario_;
  VirtualClock clock_;
  Network network_;
  std::vector<scheduler::Device*> pointers_;
  std::vector<std::unique_ptr<VirtualDevice>> devices_;
  scheduler::CostModel truth_;
  scheduler::Core core_;
  BoundFinder finder_;
  std::vector<Place> places_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  std::unique_ptr<scheduler::Run> run_;
  std::list<Active> active_;
  std::vector<std::shared_ptr<VirtualGang>> gangs_;
  int64_t unfinished_ = 0;
  std::mt19937_64 chance_;
  absl::Status status_;
  std::optional<scheduler::RunReport> report_;
};

}  // namespace

absl::StatusOr<Outcome> Simulate(const Node& node, const Scenario& scenario) {
  return Simulation(node, scenario).Run();
}

}  // namespace hetd::simulator
