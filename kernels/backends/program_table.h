// The programs that one device has built, by key.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/status_macros.h"
#include "scheduler/device/device.h"

namespace hetd::backends {

// Thread-safe. A build takes seconds, and holds up only those who want the same program.
class ProgramTable {
 public:
  using Built = absl::StatusOr<std::unique_ptr<scheduler::Program>>;

  // An error in the source is remembered. Other failures may pass, so the next call tries again.
  absl::StatusOr<scheduler::Program*> Get(absl::string_view key, absl::FunctionRef<Built()> build) {
    Slot& slot = SlotFor(key);
    const std::lock_guard lock(slot.mutex);
    if (!slot.program.ok() && !absl::IsInvalidArgument(slot.program.status())) {
      slot.program = build();
    }
    HETD_RETURN_IF_ERROR(slot.program.status());
    return slot.program->get();
  }

  // While no program is in use.
  void Clear() { slots_.clear(); }

 private:
  struct Slot {
    std::mutex mutex;
    Built program;
  };

  Slot& SlotFor(absl::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = slots_.find(key);
    return found != slots_.end() ? found->second : slots_[std::string(key)];
  }

  std::mutex mutex_;
  std::map<std::string, Slot, std::less<>> slots_;
};

}  // namespace hetd::backends
