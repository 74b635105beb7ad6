#include "server/daemon/memory_budget.h"

#include <fstream>
#include <limits>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"

namespace hetd::daemon {
namespace {

// Smaller amounts are not worth reading /proc for.
constexpr uint64_t kLarge = 16 << 20;

// Reserving more than this would call in the kernel's OOM killer, and not fail.
uint64_t AvailableOnNode() {
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (uint64_t kibibytes = 0; word == "MemAvailable:" && meminfo >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  return std::numeric_limits<uint64_t>::max();
}

absl::Status Short(uint64_t bytes, absl::string_view where, uint64_t left) {
  return absl::ResourceExhaustedError(absl::StrCat(ByteCount(static_cast<double>(bytes)),
                                                   " are needed, and ", where, " has ",
                                                   ByteCount(static_cast<double>(left)), " left"));
}

}  // namespace

absl::Status MemoryBudget::CheckPossible(double bytes) const {
  if (bytes <= static_cast<double>(limit_) && bytes < 0x1p62) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(ByteCount(bytes),
                                            " are needed, and the daemon's memory limit is ",
                                            ByteCount(static_cast<double>(limit_))));
}

absl::StatusOr<MemoryBudget::Charge> MemoryBudget::Take(uint64_t bytes) {
  for (uint64_t used = used_.load();;) {
    if (bytes > limit_ - used) return Short(bytes, "the daemon's memory limit", limit_ - used);
    if (used_.compare_exchange_weak(used, used + bytes)) break;
  }
  Charge charge(this, {bytes});
  if (bytes >= kLarge) {
    if (const uint64_t left = AvailableOnNode(); bytes > left)
      return Short(bytes, "the node", left);
  }
  return charge;
}

}  // namespace hetd::daemon
