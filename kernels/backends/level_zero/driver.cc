#include "kernels/backends/level_zero/driver.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/status_macros.h"

namespace hetd::level_zero {
namespace {

using backends::HostRanges;

template <typename Function>
void BindExtension(const Api& api, ze_driver_handle_t driver, const char* name,
                   Function*& function) {
  void* address = nullptr;
  if (api.zeDriverGetExtensionFunctionAddress(driver, name, &address) == ZE_RESULT_SUCCESS) {
    function = reinterpret_cast<Function*>(address);
  }
}

}  // namespace

Driver::Driver(const Api& api, ze_driver_handle_t handle)
    : api_(api),
      handle_(handle),
      extensions_(Enumerate(ze_driver_extension_properties_t{}, api.zeDriverGetExtensionProperties,
                            handle)),
      can_map_(HasExtension(SystemMemoryMapping::kExtension)),
      context_(nullptr, api.zeContextDestroy) {
  ze_driver_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
  if (api.zeDriverGetProperties(handle, &properties) == ZE_RESULT_SUCCESS) {
    version_ = properties.driverVersion;
  }
  BindExtension(api, handle, "zexDriverImportExternalPointer", import_);
  BindExtension(api, handle, "zexDriverReleaseImportedPointer", release_import_);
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

absl::StatusOr<std::unique_ptr<scheduler::Memory>> Driver::Pin(std::byte* data, int64_t bytes) {
  if (import_ == nullptr || release_import_ == nullptr) {
    return absl::UnimplementedError("the driver pins no host memory");
  }
  const auto import = [this](std::byte* piece, size_t size) -> absl::StatusOr<HostRanges::Undo> {
    HETD_RETURN_IF_ERROR(ToStatus(import_(handle_, piece, size), "pinning host memory"));
    return [this, piece] { release_import_(handle_, piece); };
  };
  return pinned_.Attach(data, bytes, /*granule=*/1, import);
}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> Driver::Map(std::byte* data, int64_t bytes) {
  if (!can_map_) return absl::UnimplementedError("the driver maps no host memory");
  return mapped_.Attach(data, bytes, getpagesize(),
                        [this](std::byte* pages, size_t size) { return MapPages(pages, size); });
}

bool Driver::Knows(const std::byte* data, int64_t bytes) const {
  return std::ranges::any_of(std::array{&pinned_, &mapped_}, [&](const HostRanges* ranges) {
    const HostRanges::Stretch known = HostRanges::Reader(*ranges).At(data);
    return known.piece != nullptr && known.bytes >= bytes;
  });
}

absl::StatusOr<HostRanges::Undo> Driver::MapPages(std::byte* pages, size_t bytes) {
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
  const auto unmap = [this, context, address] { api_.zeMemFree(context, address); };
  if (address == pages) return unmap;
  // A kernel could not run from one piece of an attachment into the next.
  unmap();
  return absl::UnimplementedError("the driver maps host memory at addresses of its own");
}

}  // namespace hetd::level_zero
