// How fast a device is at best, from a probe or a data sheet. The cost model starts from this.
#pragma once

namespace hetd::scheduler {

// Rates are for each second, of the whole device; the rest is in seconds. The defaults stand in
// where a probe fails.
struct Rates {
  double f64_flops = 1e11;
  double f32_flops = 2e11;
  double memory_bytes = 2e10;
  double task_seconds = 2e-5;  // To start a task that does nothing, and to see it end.
  double step_seconds = 3e-6;  // For each step of a task that must wait for the one before.
  double start_seconds = 0;    // Once in a job: a context, libraries and programs.

  double link_bytes = 1e10;  // From or to the host.
  double peer_bytes = 1e10;  // From a device that it reaches.
  double link_seconds = 1e-5;
};

}  // namespace hetd::scheduler
