// All that an algorithm may know of the devices that its run can use.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/device/device.h"
#include "scheduler/operation/call.h"

namespace hetd::scheduler {

class Coherence;
class CostModel;
class Explanation;
class Lease;
class Autotuner;

// Coroutines take it by value, which GCC 12 gets right only for a trivially copyable type.
struct Machine {
  // The same with only these of the usable devices.
  Machine With(DeviceSet chosen) const;

  // The most bytes of tiles that the device can hold at once.
  int64_t RoomOn(int device) const;

  // Tells the client a figure at once, among the run's results. The latest under a name counts.
  void Announce(const std::string& name, Scalar value) const {
    if (on_figure != nullptr && *on_figure) (*on_figure)(name, value);
  }
  // Adds a sentence for the user to the run's report.
  void Warn(const std::string& text) const {
    if (warnings != nullptr) warnings->push_back(text);
  }

  // The whole CPU and not the lease, so that other jobs' load cannot change a run's rounding.
  int cores = 0;
  // Those that work is cut up for. If `predicts`, a driver on the run's own cores is not one.
  int accelerators = 0;

  absl::Span<Device* const> devices;  // All of the runtime's.
  DeviceSet usable = 0;
  // The run's policy leaves out devices that would not help, and so should the algorithm.
  bool predicts = false;
  CostModel* model = nullptr;
  const Coherence* coherence = nullptr;
  Autotuner* tuner = nullptr;
  Explanation* explanation = nullptr;  // Null unless the client asked for one.
  const std::function<void(const std::string&, Scalar)>* on_figure = nullptr;
  std::vector<std::string>* warnings = nullptr;
  const Lease* lease = nullptr;  // Only for its memory. Null if there is no limit.
};

}  // namespace hetd::scheduler
