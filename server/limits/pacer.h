// Holds threads to a share of the CPU, by telling them when to rest.
#pragma once

#include <mutex>
#include <optional>

namespace hetd::limits {

// Thread-safe. Times are in seconds.
class Pacer {
 public:
  // The time whose share may be saved up for a burst.
  static constexpr double kSavingTime = 0.01;
  // One long piece of work, such as zeroing a large buffer, owes no more than this.
  static constexpr double kLongestRest = 0.002;

  // One thread's work, which that thread reports between its pieces.
  class Worker {
   public:
    Worker(Pacer& pacer, bool applies) : pacer_(pacer) { RestOwed(applies); }

    // For the work since the last call, if `applies` held then too. Without that it reads no clock.
    double RestOwed(bool applies);
    void Rest(bool applies);

   private:
    Pacer& pacer_;
    std::optional<double> cpu_seen_;
  };

  // The share of all its workers together.
  explicit Pacer(double cores) : cores_(cores) {}

  double RestOwed(double now, double cpu_seconds_used);

 private:
  const double cores_;
  std::mutex mutex_;
  double credit_ = 0, asked_at_ = 0;
};

}  // namespace hetd::limits
