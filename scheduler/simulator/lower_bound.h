// How long a graph takes on a node at least, however it is scheduled.
#pragma once

#include <algorithm>
#include <map>
#include <memory>

#include "scheduler/memory/rect_map.h"
#include "scheduler/operation/call.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::simulator {

struct LowerBound {
  double seconds() const { return std::max({work, path, links}); }

  double work = 0;   // With every device busy all the time, each with the tasks that suit it.
  double path = 0;   // The longest chain of tasks, each on its fastest device, with no copies.
  double links = 0;  // To bring the data to the accelerators, and then the results back.
};

// Finds the first two.
class BoundFinder {
 public:
  BoundFinder(scheduler::CostModel& truth, scheduler::DeviceSet devices)
      : truth_(truth), devices_(devices) {}

  // In program order.
  void Add(const scheduler::Call& call);
  const LowerBound& bound() const { return bound_; }

 private:
  scheduler::CostModel& truth_;
  const scheduler::DeviceSet devices_;
  // By owner, since a new scratch buffer may have the address of one that has gone.
  std::map<std::weak_ptr<scheduler::Buffer>, scheduler::RectMap<double>, std::owner_less<>>
      written_at_;
  LowerBound bound_;
};

}  // namespace hetd::simulator
