#include "server/limits/pacer.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "server/limits/processes.h"

namespace hetd::limits {

double Pacer::Worker::RestOwed(bool applies) {
  const std::optional<double> now = applies ? std::optional(ThreadCpuSeconds()) : std::nullopt;
  const std::optional<double> before = std::exchange(cpu_seen_, now);
  return now && before ? pacer_.RestOwed(SteadySeconds(), *now - *before) : 0;
}

void Pacer::Worker::Rest(bool applies) {
  std::this_thread::sleep_for(std::chrono::duration<double>(RestOwed(applies)));
}

double Pacer::RestOwed(double now, double cpu_seconds_used) {
  const std::lock_guard lock(mutex_);
  const double earned = cores_ * (now - std::exchange(asked_at_, now));
  credit_ =
      std::clamp(credit_ + earned - cpu_seconds_used, -cores_ * kLongestRest, cores_ * kSavingTime);
  // A shorter sleep would cost about as much as it frees.
  const double rest = -credit_ / cores_;
  return rest >= kLongestRest / 4 ? rest : 0;
}

}  // namespace hetd::limits
