#include "kernels/backends/level_zero/driver.h"

#include <unistd.h>

#include <algorithm>

#include "base/status_macros.h"

namespace hetd::level_zero {
namespace {

template <typename Function>
Function* Extension(const Api& api, ze_driver_handle_t driver, const char* name) {
  void* address = nullptr;
  const ze_result_t code = api.zeDriverGetExtensionFunctionAddress(driver, name, &address);
  return code == ZE_RESULT_SUCCESS ? reinterpret_cast<Function*>(address) : nullptr;
}

}  // namespace

Driver::Driver(const Api& api, ze_driver_handle_t handle)
    : api_(api),
      handle_(handle),
      extensions_(Enumerate(ze_driver_extension_properties_t{}, api.zeDriverGetExtensionProperties,
                            handle)),
      context_(nullptr, api.zeContextDestroy) {
  ze_driver_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
  if (api.zeDriverGetProperties(handle, &properties) == ZE_RESULT_SUCCESS) {
    version_ = properties.driverVersion;
  }

  // Intel's own pair serves copies only: a kernel's argument does not make such pages resident.
  auto* const pin = Extension<ze_result_t(ze_driver_handle_t, void*, size_t)>(
      api, handle, "zexDriverImportExternalPointer");
  auto* const unpin = Extension<ze_result_t(ze_driver_handle_t, void*)>(
      api, handle, "zexDriverReleaseImportedPointer");
  if (pin != nullptr && unpin != nullptr) {
    pinned_.emplace(
        /*granule=*/1,
        [=](std::byte* data, size_t bytes) {
          return ToStatus(pin(handle, data, bytes), "pinning host memory");
        },
        [=](std::byte* data) { unpin(handle, data); });
  }
  if (HasExtension(SystemMemoryMapping::kExtension)) {
    mapped_.emplace(
        getpagesize(), [this](std::byte* pages, size_t bytes) { return Map(pages, bytes); },
        [this](std::byte* pages) { api_.zeMemFree(context_.get(), pages); });
  }
}

bool Driver::HasExtension(absl::string_view name) const {
  return std::ranges::any_of(extensions_,
                             [&](const auto& offered) { return name == offered.name; });
}

absl::StatusOr<ze_context_handle_t> Driver::Context() {
  const std::lock_guard lock(context_mutex_);
  if (context_ == nullptr) {
    const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t context = nullptr;
    HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api_, zeContextCreate, handle_, &description, &context));
    context_.reset(context);
  }
  return context_.get();
}

bool Driver::Knows(const std::byte* data, int64_t bytes) const {
  return (pinned_ && pinned_->InOnePiece(data, bytes)) ||
         (mapped_ && mapped_->InOnePiece(data, bytes));
}

absl::Status Driver::Map(std::byte* pages, size_t bytes) {
  HETD_ASSIGN_OR_RETURN(ze_context_handle_t context, Context());
  const SystemMemoryMapping mapping = {
      .next = HasExtension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME) ? &kAnySize : nullptr,
      .pages = pages,
      .bytes = bytes};
  const ze_host_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
                                                .pNext = &mapping};
  void* address = nullptr;
  HETD_RETURN_IF_ERROR(ToStatus(api_.zeMemAllocHost(context, &description, bytes, 0, &address),
                                "mapping host memory"));
  if (address == pages) return absl::OkStatus();
  // A kernel could not run from one piece of an attachment into the next.
  api_.zeMemFree(context, address);
  return absl::UnimplementedError("the driver maps host memory at addresses of its own");
}

}  // namespace hetd::level_zero
