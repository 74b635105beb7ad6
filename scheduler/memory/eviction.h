// Which replica gives up its room on a full device.
#pragma once

#include <cstdint>
#include <limits>
#include <list>
#include <optional>

#include "scheduler/memory/residency.h"

namespace hetd::scheduler {

struct Victim {
  static constexpr uint64_t kNever = std::numeric_limits<uint64_t>::max();

  Replica* replica;
  uint64_t next_read;  // The serial of the first expected task that reads what it holds.
};

// One that holds nothing valid; else the one that is read last, as in Belady's rule; of those, one
// that needs no write-back; and of those, the one used longest ago. Nothing if all are pinned.
std::optional<Victim> ChooseVictim(const std::list<Replica*>& by_age);

}  // namespace hetd::scheduler
