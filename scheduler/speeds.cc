#include "scheduler/speeds.h"

#include <algorithm>

namespace hetd::scheduler {
namespace {

constexpr double kSampleSeconds = 0.005;
constexpr int kTasksEach = 16;
constexpr double kTolerance = 1.3;

}  // namespace

void Speeds::Started(const Kernel& kernel, int device, double now) {
  const std::lock_guard lock(mutex_);
  Record& record = records_[{&kernel, device}];
  if (record.running++ == 0) record.since = now;
}

void Speeds::Ended(const Kernel& kernel, int device, double now, double flops) {
  const std::lock_guard lock(mutex_);
  Record& record = records_[{&kernel, device}];
  record.busy += now - std::exchange(record.since, now);
  record.flops += flops;
  // A task that is still running has taken time, and its work is not yet counted. Over many tasks
  // that evens out.
  const bool is_whole = --record.running == 0 || ++record.tasks >= kTasksEach * record.running;
  if (!is_whole || record.busy < kSampleSeconds) return;
  record.tasks = 0;
  record.samples[record.sampled++ % record.samples.size()] =
      std::exchange(record.flops, 0) / std::exchange(record.busy, 0);
  if (record.sampled < std::ssize(record.samples)) return;

  // Compiling and other jobs only ever slow a sample, but overlapping tasks can flatter one.
  std::array sorted = record.samples;
  std::ranges::sort(sorted);
  const double speed = sorted[sorted.size() - 2];
  if (speed > record.speed * kTolerance || speed * kTolerance < record.speed) record.speed = speed;
}

double Speeds::Of(const Kernel& kernel, int device) const {
  const std::lock_guard lock(mutex_);
  const auto record = records_.find({&kernel, device});
  return record == records_.end() ? 0 : record->second.speed;
}

}  // namespace hetd::scheduler
