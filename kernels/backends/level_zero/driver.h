// What the devices of one Level Zero driver share: a context, and the host memory that is attached.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "kernels/backends/level_zero/api.h"
#include "kernels/backends/level_zero/host_ranges.h"

namespace hetd::level_zero {

// Thread-safe.
class Driver {
 public:
  Driver(const Api& api, ze_driver_handle_t handle);

  const Api& api() const { return api_; }
  uint32_t version() const { return version_; }
  bool HasExtension(absl::string_view name) const;

  // Makes the context on the first call that succeeds.
  absl::StatusOr<ze_context_handle_t> Context();

  // Host memory that copies are fast from and to, and that which kernels can use as well. Each is
  // null if the driver lacks the extension.
  HostRanges* pinned() { return pinned_ ? &*pinned_ : nullptr; }
  HostRanges* mapped() { return mapped_ ? &*mapped_ : nullptr; }
  // Whether the range lies in one piece of either.
  bool Knows(const std::byte* data, int64_t bytes) const;

 private:
  absl::Status Map(std::byte* pages, size_t bytes);

  const Api api_;
  ze_driver_handle_t handle_;
  const std::vector<ze_driver_extension_properties_t> extensions_;
  uint32_t version_ = 0;

  std::mutex context_mutex_;
  Owned<ze_context_handle_t> context_;
  std::optional<HostRanges> pinned_;
  std::optional<HostRanges> mapped_;
};

// Lets one allocation exceed maxMemAllocSize, which is 4 GiB on most of Intel's devices.
inline constexpr ze_relaxed_allocation_limits_exp_desc_t kAnySize = {
    .stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
    .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};

}  // namespace hetd::level_zero
