#include "server/daemon/memory_budget.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"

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

void MemoryBudget::Refund::operator()(MemoryBudget* budget) const {
  for (; budget != nullptr; budget = budget->parent_) budget->used_ -= bytes;
}

MemoryBudget::Charge MemoryBudget::HandUp(Charge charge) {
  const Refund refund = charge.get_deleter();
  MemoryBudget* const budget = charge.release();
  budget->used_ -= refund.bytes;
  return {budget->parent_, refund};
}

absl::Status MemoryBudget::CheckPossible(double bytes) const {
  if (parent_ != nullptr) HETD_RETURN_IF_ERROR(parent_->CheckPossible(bytes));
  if (bytes <= static_cast<double>(limit()) && bytes < 0x1p62) return absl::OkStatus();
  // A quota is a refusal, where a size beyond the node is a mistake.
  return {parent_ != nullptr ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kOutOfRange,
          absl::StrCat(ByteCount(bytes), " are needed, and ", name_, " is ",
                       ByteCount(static_cast<double>(limit())))};
}

absl::Status MemoryBudget::Add(uint64_t bytes) {
  for (uint64_t used = used_.load();;) {
    const uint64_t left = std::max(limit(), used) - used;
    if (bytes > left) return Short(bytes, name_, left);
    if (used_.compare_exchange_weak(used, used + bytes)) break;
  }
  absl::Status status = parent_ != nullptr ? parent_->Add(bytes) : absl::OkStatus();
  if (!status.ok()) used_ -= bytes;
  return status;
}

absl::StatusOr<MemoryBudget::Charge> MemoryBudget::Take(uint64_t bytes) {
  HETD_RETURN_IF_ERROR(Add(bytes));
  Charge charge(this, {bytes});
  if (bytes >= kLarge) {
    if (const uint64_t left = AvailableOnNode(); bytes > left)
      return Short(bytes, "the node", left);
  }
  return charge;
}

}  // namespace hetd::daemon
