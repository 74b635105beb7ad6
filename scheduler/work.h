// What a task has to do, counted from its call, and how long that takes at a device's best.
#pragma once

#include "scheduler/rates.h"

namespace hetd::scheduler {

struct Call;

struct Work {
  double flops = 0;
  double bytes = 0;  // Read and written.
  double steps = 0;  // That must follow one another, such as a factorisation's columns.
  bool is_f64 = false;
};

// The call must have a kernel.
Work WorkOf(const Call& call);

// With `share` of the device. Arithmetic and memory traffic add up rather than overlap, which is
// what makes small tiles less efficient than large ones.
inline double NominalSeconds(const Work& work, const Rates& rates, double share) {
  const double flops = work.is_f64 ? rates.f64_flops : rates.f32_flops;
  return rates.task_seconds + work.steps * rates.step_seconds +
         (work.flops / flops + work.bytes / rates.memory_bytes) / share;
}

}  // namespace hetd::scheduler
