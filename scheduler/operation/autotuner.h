// Finds the fastest of the ways in which a kernel can run on a device, and remembers it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/operation/launch.h"

namespace hetd::scheduler {

struct Knob {
  std::string name;
  std::vector<std::string> values;  // The first serves until the kernel has been tuned.
};

// For each knob, the number of its value.
using Tuning = std::vector<int>;

// A sample of a kernel's work on one device, with its right answer.
class TuningProblem {
 public:
  virtual ~TuningProblem() = default;

  // Returns when the device has finished.
  virtual absl::Status Run(const Tuning& tuning) = 0;
  // Whether the output agrees with the reference. It is then spoilt, so that no later run is
  // credited with it.
  virtual absl::StatusOr<bool> TakeResult() = 0;
  virtual int64_t items() const = 0;
};

// Immutable, and alive for as long as any tuner.
struct Tunable {
  std::string name;
  bool needs_f64 = false;
  std::function<std::vector<Knob>(const DeviceInfo&)> knobs;
  // The problem may use the launch's device, queue and team.
  std::function<absl::StatusOr<std::unique_ptr<TuningProblem>>(const Launch&)> prepare;
};

// Keeps text between jobs. It may forget.
class TuningStore {
 public:
  virtual ~TuningStore() = default;
  virtual std::optional<std::string> Find(const std::string& key) const = 0;
  virtual void Put(const std::string& key, const std::string& text) const = 0;
};

// Thread-safe.
class Autotuner {
 public:
  struct Trial {
    enum class Verdict : uint8_t { kRight, kChosen, kWrong, kFailed };

    std::string tuning;  // "order=rows group=64"
    Verdict verdict;
    double seconds;  // For each item, or 0.
  };

  // `store` may be null, and must outlive this.
  explicit Autotuner(const TuningStore* store) : store_(store) {}

  // The winner on the launch's device. If there is none yet, a large use searches for one, briefly,
  // while the device's other users of `tunable` wait; and a small one gets each knob's first value.
  absl::StatusOr<Tuning> Choose(const Tunable& tunable, const Launch& launch, bool is_large);

  // Searches afresh. It turns one knob at a time from the best tuning so far, and starts no more
  // trials after `seconds`. It fails if no tuning gives the right answer.
  absl::Status Search(const Tunable& tunable, const Launch& launch, double seconds);

  // Those of the latest search.
  std::vector<Trial> Trials(const Tunable& tunable, const Device& device);

 private:
  struct Record {
    std::mutex mutex;
    bool was_looked_up = false;
    std::optional<Tuning> winner;
    std::vector<Trial> trials;
  };

  Record& RecordOf(const Tunable& tunable, const Device& device);
  absl::Status Search(const Tunable& tunable, const Launch& launch, double seconds, Record& record);

  const TuningStore* const store_;
  std::mutex mutex_;
  std::map<std::pair<const Tunable*, const Device*>, Record> records_;
};

}  // namespace hetd::scheduler
