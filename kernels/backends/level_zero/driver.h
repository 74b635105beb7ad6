// What the devices of one Level Zero driver share: a context, and the host memory that is attached.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/backends/host_ranges.h"
#include "kernels/backends/level_zero/api.h"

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

  // As Device::Attach. Copies are fast from and to pinned memory, and kernels can use mapped memory
  // as well. Each is Unimplemented if the driver lacks the extension.
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Pin(std::byte* data, int64_t bytes);
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Map(std::byte* data, int64_t bytes);
  bool can_map() const { return can_map_; }
  // Whether the range lies in one piece of either.
  bool Knows(const std::byte* data, int64_t bytes) const;

 private:
  absl::StatusOr<backends::HostRanges::Undo> MapPages(std::byte* pages, size_t bytes);

  const Api api_;
  ze_driver_handle_t handle_;
  const std::vector<ze_driver_extension_properties_t> extensions_;
  const bool can_map_;
  uint32_t version_ = 0;
  // Intel's own pair serves copies only: a kernel's argument does not make such pages resident.
  ze_result_t (*import_)(ze_driver_handle_t, void*, size_t) = nullptr;
  ze_result_t (*release_import_)(ze_driver_handle_t, void*) = nullptr;

  std::mutex context_mutex_;
  Owned<ze_context_handle_t> context_;
  backends::HostRanges pinned_;
  backends::HostRanges mapped_;
};

// Lets one allocation exceed maxMemAllocSize, which is 4 GiB on most of Intel's devices.
inline constexpr ze_relaxed_allocation_limits_exp_desc_t kAnySize = {
    .stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
    .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};

}  // namespace hetd::level_zero
