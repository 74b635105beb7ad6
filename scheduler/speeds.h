// How fast each device gets through a kernel's tasks, for algorithms that divide their data.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

namespace hetd::scheduler {

struct Kernel;

// A device's speed is its work over the time in which it has any of the kernel's tasks running, so
// it counts workers that overlap and leaves out waiting. Thread-safe. Times are in seconds.
class Speeds {
 public:
  void Started(const Kernel& kernel, int device, double now);
  void Ended(const Kernel& kernel, int device, double now, double flops);

  // In flops a second, or 0 until it is known. It stays the same until the measurements have left
  // it well behind, since data moves when it changes.
  double Of(const Kernel& kernel, int device) const;

 private:
  struct Record {
    int running = 0;
    double since = 0;  // When `busy` was last brought up to date.
    double busy = 0;
    double flops = 0;
    int64_t tasks = 0;
    std::array<double, 4> samples{};
    int64_t sampled = 0;
    double speed = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<const Kernel*, int>, Record> records_;
};

}  // namespace hetd::scheduler
