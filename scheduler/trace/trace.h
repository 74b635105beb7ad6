// When each of a run's tasks and transfers took place.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "scheduler/device/device.h"

namespace hetd::scheduler {

struct Kernel;

// Thread-safe. Times are the clock's, in seconds.
class Trace {
 public:
  // So many fit one message. Later ones are only counted.
  static constexpr size_t kMostSpans = 500'000;

  struct TaskSpan {
    const Kernel* kernel;
    int64_t index;  // In its run.
    int device;
    int worker;    // Within the device, or kNoWorker for the thread that submitted it.
    double fetch;  // When the worker began to bring its tiles.
    double start;
    double end;
  };
  struct TransferSpan {
    int from;  // Spaces.
    int to;
    int64_t bytes;
    double start;  // When it was queued.
    double end;    // When it was seen to have arrived.
  };
  struct Spans {
    std::vector<TaskSpan> tasks;
    std::vector<TransferSpan> transfers;
    int64_t dropped = 0;
  };

  explicit Trace(std::function<double()> clock) : clock_(std::move(clock)) {}

  void AddTask(const TaskSpan& span);
  void AddTransfer(int from, int to, int64_t bytes, std::shared_ptr<Event> arrival);
  // Ends the spans of the transfers that have arrived.
  void NoteArrivals();

  // Transfers that are still under way end now.
  Spans Take();

 private:
  bool HasRoom();

  const std::function<double()> clock_;
  std::mutex mutex_;
  Spans spans_;
  std::vector<std::pair<size_t, std::shared_ptr<Event>>> under_way_;
};

}  // namespace hetd::scheduler
