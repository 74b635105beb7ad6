// How fast a device is at best, from a probe or a data sheet. The cost model starts from this.
#pragma once

#include <optional>

namespace hetd::scheduler {

// What dense kernels cost a core beyond their arithmetic. A cost for each element is given as the
// operations that the core could have done meanwhile. kernels/core_probe.h measures them, and has
// the defaults for a node that is only described.
struct CoreCosts {
  double product_rate = 1;     // That of a large product, over the device's.
  double pass_flops = 0;       // To load and store an element of a product's result.
  double pack_flops = 0;       // To copy an element of an operand into the order of its use.
  double panel_flops = 0;      // For an element of a panel, in its narrow steps.
  double exposed_traffic = 1;  // The part of a product's memory traffic that it does not hide.
  double column_seconds = 0;   // For each column of a panel, in which only one core works.
  double fork_seconds = 0;     // For two cores to start a loop together, and to join at its end.
};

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
  double pin_bytes = 0;  // Of host memory, before its first fast copy. 0 if that costs nothing.

  std::optional<CoreCosts> core;  // Only for the host.
};

}  // namespace hetd::scheduler
