// The Level Zero entry points, bound at run time; their error codes; and ownership of handles.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

#define HETD_LEVEL_ZERO_FUNCTIONS(X)        \
  X(zeCommandListAppendBarrier)             \
  X(zeCommandListAppendLaunchKernel)        \
  X(zeCommandListAppendMemoryCopy)          \
  X(zeCommandListAppendMemoryCopyRegion)    \
  X(zeCommandListAppendWaitOnEvents)        \
  X(zeCommandListCreateImmediate)           \
  X(zeCommandListDestroy)                   \
  X(zeContextCreate)                        \
  X(zeContextDestroy)                       \
  X(zeContextMakeMemoryResident)            \
  X(zeDeviceCanAccessPeer)                  \
  X(zeDeviceGet)                            \
  X(zeDeviceGetCommandQueueGroupProperties) \
  X(zeDeviceGetMemoryAccessProperties)      \
  X(zeDeviceGetMemoryProperties)            \
  X(zeDeviceGetModuleProperties)            \
  X(zeDeviceGetProperties)                  \
  X(zeDeviceGetStatus)                      \
  X(zeDevicePciGetPropertiesExt)            \
  X(zeDriverGet)                            \
  X(zeDriverGetExtensionFunctionAddress)    \
  X(zeDriverGetExtensionProperties)         \
  X(zeDriverGetProperties)                  \
  X(zeEventCreate)                          \
  X(zeEventDestroy)                         \
  X(zeEventHostReset)                       \
  X(zeEventPoolCreate)                      \
  X(zeEventPoolDestroy)                     \
  X(zeEventQueryStatus)                     \
  X(zeInit)                                 \
  X(zeKernelCreate)                         \
  X(zeKernelDestroy)                        \
  X(zeKernelGetProperties)                  \
  X(zeKernelSetArgumentValue)               \
  X(zeKernelSetGroupSize)                   \
  X(zeKernelSetIndirectAccess)              \
  X(zeMemAllocDevice)                       \
  X(zeMemAllocHost)                         \
  X(zeMemFree)                              \
  X(zeModuleBuildLogDestroy)                \
  X(zeModuleBuildLogGetString)              \
  X(zeModuleCreate)                         \
  X(zeModuleDestroy)                        \
  X(zeModuleGetNativeBinary)

namespace hetd::level_zero {

struct Api {
  // `loader` is a soname or a path.
  static absl::StatusOr<Api> Open(const std::string& loader);

#define HETD_DECLARE(name) decltype(&::name) name = nullptr;
  // NOLINTNEXTLINE(readability-identifier-naming): Level Zero's names.
  HETD_LEVEL_ZERO_FUNCTIONS(HETD_DECLARE)
#undef HETD_DECLARE
};

// ze_external_memmap_sysmem_ext_desc_t, which is newer than the oldest headers that we build with.
struct SystemMemoryMapping {
  static constexpr char kExtension[] = "ZE_extension_external_memmap_sysmem";
  static constexpr auto kType = static_cast<ze_structure_type_t>(0x00020037);

  ze_structure_type_t type = kType;
  const void* next = nullptr;
  const void* pages = nullptr;
  uint64_t bytes = 0;
};

// OK for success, and otherwise a failure that names `action` and the code. A want of memory is
// ResourceExhausted, and a lost device Aborted.
absl::Status ToStatus(ze_result_t code, absl::string_view action);

// Calls a function of `api`, and gives a status that names it.
#define HETD_ZE_CALL(api, function, ...) ToStatus((api).function(__VA_ARGS__), #function)

// Made as `Owned<ze_event_handle_t>(handle, api.zeEventDestroy)`.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, ze_result_t (*)(Handle)>;

// What `list(owners..., &count, items)` gives, or nothing if it fails. Each item starts as `blank`.
template <typename Item, typename List, typename... Owners>
std::vector<Item> Enumerate(const Item& blank, List list, Owners... owners) {
  uint32_t count = 0;
  if (list(owners..., &count, nullptr) != ZE_RESULT_SUCCESS || count == 0) return {};
  std::vector<Item> items(count, blank);
  if (list(owners..., &count, items.data()) != ZE_RESULT_SUCCESS) return {};
  items.resize(count);
  return items;
}

}  // namespace hetd::level_zero
