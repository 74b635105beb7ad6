// A task that gathers cores, on the virtual clock: it speeds up as each one joins.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "scheduler/simulator/virtual_clock.h"

namespace hetd::simulator {

class VirtualGang : public std::enable_shared_from_this<VirtualGang> {
 public:
  // The whole task's time on so many cores.
  using Seconds = std::function<double(int cores)>;
  using OnEnd = std::function<void(const std::vector<int>& followers, double their_seconds)>;

  // Starts it now, with its leader alone. The clock keeps it until it has ended.
  static std::shared_ptr<VirtualGang> Start(VirtualClock& clock, int size, Seconds seconds,
                                            OnEnd on_end);

  bool has_room() const { return !has_ended_ && std::ssize(followers_) + 1 < size_; }
  void Join(int worker);

 private:
  VirtualGang(VirtualClock& clock, int size, Seconds seconds, OnEnd on_end);
  void PlanEnd(double part_left);

  VirtualClock& clock_;
  const int size_;
  const Seconds seconds_;
  const OnEnd on_end_;
  std::vector<int> followers_;
  double sum_of_arrivals_ = 0;
  double end_ = 0;  // If nobody else joins.
  bool has_ended_ = false;
};

}  // namespace hetd::simulator
