#include "scheduler/placement/explanation.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "scheduler/operation/kernel.h"

namespace hetd::scheduler {
namespace {

constexpr size_t kMaxNotes = 64;

const char* Words(Reason reason) {
  switch (reason) {
    case Reason::kOnlyDevice:
      return "no other device may run them, or has the room";
    case Reason::kPlanned:
      return "the algorithm chose the device";
    case Reason::kSameCores:
      return "the others are the same cores, and slower";
    case Reason::kTiny:
      return "they take less time than starting a task elsewhere";
    case Reason::kFirstFree:
      return "whichever worker is free first takes them";
    case Reason::kPolicy:
      return "the policy chose it";
    case Reason::kMoved:
      return "they were moved from a queue that had become too long";
    case Reason::kLease:
      return "they were moved from a device that left the lease";
    case Reason::kTrial:
      break;
  }
  return "to see how fast the device is now";
}

}  // namespace

std::string ShortTime(double seconds) {
  if (seconds >= 1) return absl::StrFormat("%.3g s", seconds);
  return seconds >= 1e-3 ? absl::StrFormat("%.3g ms", 1e3 * seconds)
                         : absl::StrFormat("%.3g us", 1e6 * seconds);
}

void Explanation::Note(std::string line) {
  const std::lock_guard lock(mutex_);
  if (notes_.size() < kMaxNotes && std::ranges::count(notes_, line) == 0) {
    notes_.push_back(std::move(line));
  }
}

void Explanation::Count(const Kernel& kernel, int device, Reason reason,
                        absl::Span<const Offer> offers) {
  const std::lock_guard lock(mutex_);
  Tally& tally = tallies_[{kernel.name, device, reason}];
  if (tally.count++ == 0) tally.first_offers.assign(offers.begin(), offers.end());
}

std::string Explanation::NamesOf(DeviceSet devices) const {
  std::string names;
  for (const int device : Each(devices & model_.all())) {
    absl::StrAppend(&names, names.empty() ? "" : ", ", model_.info(device).name);
  }
  return names;
}

std::vector<std::string> Explanation::Lines() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> lines = notes_;
  for (const auto& [key, tally] : tallies_) {
    const auto& [kernel, device, reason] = key;
    std::string& line = lines.emplace_back(absl::StrCat(
        kernel, ": ", tally.count, tally.count == 1 ? " task for " : " tasks for ",
        device == kNoDevice ? "any device" : model_.info(device).name, ": ", Words(reason)));
    for (const Offer& offer : tally.first_offers) {
      absl::StrAppendFormat(&line, "%s %s in %s (queue %s, copies %s, run %s)",
                            &offer == tally.first_offers.data() ? ". The first would end on" : ",",
                            model_.info(offer.device).name, ShortTime(offer.finish()),
                            ShortTime(offer.wait), ShortTime(offer.transfer), ShortTime(offer.run));
    }
  }
  return lines;
}

}  // namespace hetd::scheduler
