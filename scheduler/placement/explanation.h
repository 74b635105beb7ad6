// The choices that were made for a run, and why, for a person.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/placement/policy.h"

namespace hetd::scheduler {

// Why a task went where it did.
enum class Reason : uint8_t {
  kOnlyDevice,
  kPlanned,
  kSameCores,
  kTiny,
  kFirstFree,
  kPolicy,
  kMoved,
  kLease,
  kTrial
};

// Thread-safe.
class Explanation {
 public:
  explicit Explanation(const CostModel& model) : model_(model) {}

  // An algorithm's choice. A repeat is left out, and so is all beyond the first few dozen.
  void Note(std::string line);
  // `device` may be kNoDevice. The first offers for each kernel, device and reason are kept.
  void Count(const Kernel& kernel, int device, Reason reason, absl::Span<const Offer> offers = {});

  // "cpu0, cuda1"
  std::string NamesOf(DeviceSet devices) const;
  std::vector<std::string> Lines();

 private:
  struct Tally {
    int64_t count = 0;
    std::vector<Offer> first_offers;
  };

  const CostModel& model_;
  std::mutex mutex_;
  std::vector<std::string> notes_;
  std::map<std::tuple<std::string, int, Reason>, Tally> tallies_;
};

// "1.25 ms"
std::string ShortTime(double seconds);

}  // namespace hetd::scheduler
