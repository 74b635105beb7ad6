#include "scheduler/task_runner.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "scheduler/policy.h"
#include "scheduler/run.h"

namespace hetd::scheduler {
namespace {

double Seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

TaskRunner::TaskRunner(absl::Span<Device* const> devices, Watcher* watcher,
                       const TuningStore* store)
    : devices_(devices),
      watcher_(watcher),
      host_device_(kNoDevice),
      coherence_(devices),
      tuner_(store) {
  for (int device = 0; device < std::ssize(devices); ++device) {
    const DeviceInfo& info = devices[device]->info();
    if (info.is_host && host_device_ == kNoDevice) host_device_ = device;
    if (info.has_f64) with_f64_ |= Only(device);
  }
}

const KernelBinding* TaskRunner::Bind(const Kernel& kernel) {
  const auto [entry, is_new] = bindings_.try_emplace(&kernel);
  KernelBinding& binding = entry->second;
  for (int device = 0; is_new && device < std::ssize(devices_); ++device) {
    binding.variants.push_back(VariantFor(kernel, devices_[device]->info()));
    if (binding.variants.back() != nullptr) binding.devices |= Only(device);
  }
  if (kernel.needs_f64) binding.devices &= with_f64_;
  return &binding;
}

DeviceSet TaskRunner::Candidates(Task& task) const {
  DeviceSet devices = task.binding->devices & task.run->devices & task.call.order.devices;
  const auto is_f64 = [](const Operand& operand) {
    return operand.tile.type() == ElementType::kF64;
  };
  if ((devices & ~with_f64_) != 0 && std::ranges::any_of(task.call.operands, is_f64)) {
    devices &= with_f64_;
  }
  if (devices == 0) {
    Fail(task, kNoDevice,
         absl::InvalidArgumentError("no device of this run has the kernel for these types"));
  }
  return devices;
}

int TaskRunner::HomeOf(const Task& task) {
  const int space = coherence_.HomeOf(task.call.operands);
  return space == Coherence::kHost ? host_device_ : space;
}

void TaskRunner::RunKernel(Task& task, int device, std::unique_ptr<Queue>& queue, Team& team) {
  task.device = device;
  if (const absl::Status status = TryKernel(task, device, queue, team); !status.ok()) {
    Fail(task, device, status);
  }
}

absl::Status TaskRunner::TryKernel(Task& task, int device, std::unique_ptr<Queue>& queue,
                                   Team& team) {
  Device& target = *devices_[device];
  if (queue == nullptr) {
    HETD_ASSIGN_OR_RETURN(queue, target.CreateQueue());
  }
  Coherence::Hold hold(coherence_);
  const int space = device == host_device_ ? Coherence::kHost : device;
  absl::Status status = coherence_.Acquire(task.call.operands, space, queue.get(), hold);
  task.bytes_copied = hold.bytes_copied();
  const Kernel& kernel = *task.call.kernel;
  const bool watched = status.ok() && kernel.is_watched && watcher_ != nullptr;
  if (watched) watcher_->Started(task.run->id, kernel);
  const bool timed = status.ok() && kernel.is_timed;
  if (timed) speeds_.Started(kernel, device, Seconds());
  if (status.ok()) {
    status = task.binding->variants[device](
        {hold.tiles(), task.call.scalars, target, *queue, &kernel, &team, &tuner_});
  }
  status.Update(queue->Finish());  // After a failure too: queued work uses what is held.
  if (timed) speeds_.Ended(kernel, device, Seconds(), kernel.flops(task.call));
  if (watched) watcher_->Ended(task.run->id, kernel, status);
  return status;
}

void TaskRunner::RunAction(Task& task) {
  const HostAction& action = *task.call.action;
  if (action.withdrawn && action.withdrawn()) return;
  if (action.clears_failure) task.failure = nullptr;
  if (task.failure == nullptr && !action.failure.ok()) {
    task.failure = std::make_shared<const Failure>(Failure{
        .status = action.failure, .run = task.run->id, .task = task.index, .serial = task.serial});
  }

  Coherence::Hold hold(coherence_);
  if (task.failure == nullptr) {
    const absl::Status status =
        coherence_.Acquire(task.call.operands, Coherence::kHost, nullptr, hold);
    task.bytes_copied = hold.bytes_copied();
    if (!status.ok()) Fail(task, kNoDevice, status);
  }
  if (!action.run) return;
  if (task.failure == nullptr) {
    action.run(hold.tiles().front().host);
  } else {
    action.run(task.failure->status);
  }
}

void TaskRunner::Fail(Task& task, int device, const absl::Status& cause) const {
  Failure failure{.run = task.run->id, .task = task.index, .serial = task.serial};
  std::string what = "a copy to the host";
  if (task.call.kernel != nullptr) {
    failure.kernel = task.call.kernel->name;
    if (device != kNoDevice) failure.device = devices_[device]->info().name;
    what = absl::StrCat("task ", task.index, ", ", failure.kernel,
                        device != kNoDevice ? " on " : "", failure.device);
  }
  failure.status = absl::Status(cause.code(), absl::StrCat(cause.message(), " (", what, ")"));
  task.failure = std::make_shared<const Failure>(std::move(failure));
}

}  // namespace hetd::scheduler
