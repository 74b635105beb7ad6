// Runs the scheduler's own graph, policies, cost model and coherence on a virtual clock.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/graph/run.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/simulator/lower_bound.h"
#include "scheduler/simulator/node.h"

namespace hetd::simulator {

// One algorithm, from its data on the host until the host can read what it wrote.
struct Scenario {
  // Outside of these times the device is leased.
  struct Withdrawal {
    int device;
    double from;
    double until;
  };

  const scheduler::Kernel* algorithm = nullptr;
  std::vector<scheduler::Buffer::Shape> shapes;  // One for each of its tiles.
  std::vector<scheduler::Scalar> scalars;

  scheduler::DeviceSet devices = scheduler::kAllDevices;
  std::string policy;
  // This part of the timings reach the cost model 100 times too long.
  double outliers = 0;
  // No replica is kept: every task copies in all that it reads, and copies out all that it writes.
  bool copies_always = false;
  std::vector<Withdrawal> withdrawals;
  bool record_trace = false;
  bool explain = false;
};

struct Outcome {
  scheduler::RunReport report;
  int64_t tile = 0;  // If the algorithm announced one.
  LowerBound bound;
};

// The same arguments give the same outcome.
absl::StatusOr<Outcome> Simulate(const Node& node, const Scenario& scenario);

}  // namespace hetd::simulator
