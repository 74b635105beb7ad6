// What a task has to do, counted from its call, and how long that takes at a device's best.
#pragma once

#include <optional>

#include "scheduler/device/rates.h"

namespace hetd::scheduler {

struct Call;

// How a dense kernel spends the host's time beside its arithmetic, in the terms of CoreCosts.
// Elements are counted in real numbers.
struct CoreWork {
  CoreWork& operator+=(const CoreWork& other);

  double extra_flops = 0;  // Beyond those that the operation is credited with.
  double passed = 0;  // Elements of products' results, once for each time that they are stored.
  double packed = 0;
  double packed_by_each = 0;  // Of those, what every core of a gang packs for itself.
  double in_panels = 0;
  double streamed_bytes = 0;  // Memory traffic that has arithmetic to hide behind.
  double moved_bytes = 0;     // And that which has none.
  double columns = 0;         // Of panels.
  double forks = 0;
  int cores = 1;  // That the task gathers in a Gang.
};

struct Work {
  int cores() const { return on_cores ? on_cores->cores : 1; }

  double flops = 0;
  double bytes = 0;  // Read and written.
  double steps = 0;  // That must follow one another, such as a factorisation's columns.
  bool is_f64 = false;
  std::optional<CoreWork> on_cores;  // If set, it stands for `bytes` and `steps` on the host.
};

// The call must have a kernel.
Work WorkOf(const Call& call);

// For work that has `on_cores`, on so many cores that each have `share` of the host.
double GangSeconds(const Work& work, const Rates& host, double share, int cores);

// With `share` of the device. Where nothing finer is known, arithmetic and memory traffic add up
// rather than overlap, which is what makes small tiles less efficient than large ones.
inline double NominalSeconds(const Work& work, const Rates& rates, double share) {
  if (work.on_cores && rates.core) return GangSeconds(work, rates, share, work.cores());
  const double flops = work.is_f64 ? rates.f64_flops : rates.f32_flops;
  return rates.task_seconds + work.steps * rates.step_seconds +
         (work.flops / flops + work.bytes / rates.memory_bytes) / share;
}

}  // namespace hetd::scheduler
