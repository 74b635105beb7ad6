// How measured times compare with nominal ones, by size, for one kernel or link on one device.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "base/spin_lock.h"

namespace hetd::scheduler {

// Sizes are classed by the octave of their nominal time. Each class keeps its latest ratios and
// answers with their median, so outliers count for nothing until they are the majority, and a
// lasting change is followed within eight samples. Thread-safe, and reading takes no lock.
class Curve {
 public:
  static constexpr int kClasses = 32;
  static constexpr int kSamples = 15;

  enum class Statistic : uint8_t { kMedian, kLeast };

  struct Class {
    int size;
    std::vector<float> ratios;  // The oldest first.
  };

  // Measured over nominal time, from the nearest class that has been seen; or 0 if none is near.
  double Ratio(double nominal) const;
  // A sample that meets another is dropped, rather than make a worker wait.
  void Learn(double nominal, double measured);

  bool has_learned() const { return has_learned_.load(std::memory_order_relaxed); }
  // The latest ratios, scaled so that their median is the mean of a few hundred. A core that is
  // shared changes its speed every few milliseconds, and the next job should not inherit a passing
  // one.
  std::vector<Class> Save();
  // These two come before any other use. `saved.size` must be below kClasses.
  void set_statistic(Statistic statistic) { statistic_ = statistic; }
  void Restore(const Class& saved);

 private:
  struct Ring {
    std::array<float, kSamples> ratios{};
    uint32_t count = 0;
    float mean = 0;  // Of so many of the latest ratios, without outliers.
    uint32_t in_mean = 0;
  };

  void Add(int size, float ratio, double expected);

  std::array<std::atomic<float>, kClasses> answers_{};
  Statistic statistic_ = Statistic::kMedian;
  std::atomic<bool> has_learned_ = false;
  alignas(64) SpinLock lock_;
  std::array<Ring, kClasses> rings_;
};

}  // namespace hetd::scheduler
