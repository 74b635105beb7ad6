// Time that passes only from one planned event to the next.
#pragma once

#include <functional>
#include <map>
#include <utility>

namespace hetd::simulator {

class VirtualClock {
 public:
  double now() const { return now_; }

  // Events of one moment take place in the order in which they were planned.
  void At(double time, std::function<void()> event) { events_.emplace(time, std::move(event)); }

  // Until none is left.
  void Run() {
    while (!events_.empty()) {
      const auto next = events_.extract(events_.begin());
      now_ = next.key();
      next.mapped()();
    }
  }

 private:
  double now_ = 0;
  std::multimap<double, std::function<void()>> events_;
};

}  // namespace hetd::simulator
