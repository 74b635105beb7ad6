#include "kernels/backends/gpu/context.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::gpu {
namespace {

// After these, any call may report the fault of a kernel that was launched earlier.
bool IsFault(Code code) {
  return code == kUncorrectableEcc || code == kIllegalAddress || code == kLaunchTimeout ||
         code == kAssert || (code >= kHardwareStackError && code <= kLaunchFailed);
}

absl::StatusCode KindOf(Code code) {
  switch (code) {
    case kInvalidValue:
    case kLaunchOutOfResources:
      return absl::StatusCode::kInvalidArgument;
    case kOutOfMemory:
      return absl::StatusCode::kResourceExhausted;
    case kNoDevice:
    case kNotFound:
      return absl::StatusCode::kNotFound;
    default:
      return absl::StatusCode::kInternal;
  }
}

}  // namespace

absl::Status Driver::ToStatus(Code code, absl::string_view action) const {
  if (code == kSuccess) return absl::OkStatus();
  const char* name = error_name(code);
  return {KindOf(code), name != nullptr ? absl::StrCat(action, " failed: ", name)
                                        : absl::StrCat(action, " failed with error ", code)};
}

// cuBLAS and cuSOLVER bring CUDA's runtime, which holds the context until it is reset.
void Context::Destroy() {
  const std::lock_guard lock(mutex_);
  if (retained_.exchange(false)) {
    driver_.reset(device_);
    driver_.release(device_);
  }
  connected_.clear();
}

absl::Status Context::Enter() {
  if (!retained_.load(std::memory_order_acquire)) {
    const std::lock_guard lock(mutex_);
    if (!retained_) {
      const Code code = driver_.retain(device_, &handle_);
      const absl::Status status = Check(code, "making a context");
      if (code == kDeviceUnavailable || code == kOutOfMemory) {
        return absl::UnavailableError(status.message());
      }
      if (code == kNotPermitted) {
        return absl::FailedPreconditionError(
            absl::StrCat(status.message(), "; see the GPU's compute mode in nvidia-smi"));
      }
      HETD_RETURN_IF_ERROR(status);
      retained_.store(true, std::memory_order_release);
    }
  }
  HETD_RETURN_IF_ERROR(Check(driver_.make_current(device_, handle_), "entering the context"));
  return health();
}

bool Context::Reaches(const Context& peer) const {
  int can = 0;
  return &peer.driver_ == &driver_ && &peer != this &&
         driver_.can_reach(&can, device_, peer.device_) == kSuccess && can != 0;
}

// A refusal, such as for a link that is open already, costs at most speed: the driver then copies
// by way of the host.
absl::Status Context::Connect(Context& peer) {
  std::unique_lock lock(mutex_);
  const bool is_new = connected_.insert(peer.device_).second;
  lock.unlock();
  HETD_RETURN_IF_ERROR(Enter());
  if (!is_new) return absl::OkStatus();
  HETD_RETURN_IF_ERROR(peer.Enter());
  driver_.reach(device_, handle_);
  HETD_RETURN_IF_ERROR(Enter());
  driver_.reach(peer.device_, peer.handle_);
  return absl::OkStatus();
}

absl::Status Context::Check(Code code, absl::string_view action) {
  return IsFault(code) ? Lose(code) : driver_.ToStatus(code, action);
}

absl::Status Context::Lose(Code code) {
  Code none = kSuccess;
  loss_.compare_exchange_strong(none, code);
  return health();
}

absl::Status Context::health() const {
  const Code loss = loss_.load(std::memory_order_relaxed);
  if (loss == kSuccess) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("the device is lost to this job, because ",
                                         driver_.ToStatus(loss, "queued work").message()));
}

}  // namespace hetd::gpu
