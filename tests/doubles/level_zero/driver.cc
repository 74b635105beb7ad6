// The driver, its devices and its memory.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "kernels/backends/level_zero/api.h"
#include "tests/doubles/level_zero/objects.h"

namespace hetd::doubles::ze {
namespace {

using level_zero::SystemMemoryMapping;

struct State {
  std::array<char, 64> devices{};  // Their addresses are the handles.
  std::atomic<bool> initialised = false;
  std::mutex mutex;
  // The engine does not know these, so kernels cannot use them.
  std::map<const std::byte*, size_t> imports;
  std::map<void*, Object> allocations;
};

State& TheState() {
  static State& state = *new State;
  return state;
}

// The two calls by which the API gives a list.
template <typename Item, typename Describe>
ze_result_t List(size_t available, uint32_t* count, Item* items, Describe describe) {
  if (*count == 0) items = nullptr;
  *count = items == nullptr ? available : std::min<size_t>(*count, available);
  for (uint32_t i = 0; items != nullptr && i < *count; ++i) describe(i, items[i]);
  return ZE_RESULT_SUCCESS;
}

ze_result_t Init(ze_init_flags_t) {
  TheState().initialised = true;
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetDrivers(uint32_t* count, ze_driver_handle_t* drivers) {
  Require(TheState().initialised, "zeDriverGet comes before a zeInit that succeeds");
  return List(1, count, drivers, [](uint32_t, auto& driver) { Give(&TheState(), &driver); });
}

ze_result_t GetDriverProperties(ze_driver_handle_t, ze_driver_properties_t* properties) {
  Expect(properties, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES).driverVersion =
      Engine().option("version", 1);
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetExtensions(ze_driver_handle_t, uint32_t* count,
                          ze_driver_extension_properties_t* extensions) {
  std::vector<std::string> names = {ZE_PCI_PROPERTIES_EXT_NAME};
  if (Has("relaxed_limits")) names.emplace_back(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
  if (Has("mapping")) names.emplace_back(SystemMemoryMapping::kExtension);
  return List(names.size(), count, extensions, [&](uint32_t i, auto& extension) {
    extension = {.version = ZE_MAKE_VERSION(1, 0)};
    names[i].copy(extension.name, sizeof extension.name - 1);
  });
}

ze_result_t Import(ze_driver_handle_t, void* data, size_t bytes) {
  if (const int fault = Engine().Enter("zexDriverImportExternalPointer")) {
    return static_cast<ze_result_t>(fault);
  }
  const auto* const begin = static_cast<std::byte*>(data);
  const std::lock_guard lock(TheState().mutex);
  for (const auto& [base, size] : TheState().imports) {
    if (begin < base + size && base < begin + bytes) return ZE_RESULT_ERROR_OVERLAPPING_REGIONS;
  }
  TheState().imports[begin] = bytes;
  return ZE_RESULT_SUCCESS;
}

ze_result_t ReleaseImport(ze_driver_handle_t, void* data) {
  Engine().Enter("zexDriverReleaseImportedPointer");
  const std::lock_guard lock(TheState().mutex);
  Require(TheState().imports.erase(static_cast<std::byte*>(data)) == 1, "no import starts there");
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetFunction(ze_driver_handle_t, absl::string_view name, void** address) {
  *address = nullptr;
  if (name == "zexDriverImportExternalPointer") *address = reinterpret_cast<void*>(Import);
  if (name == "zexDriverReleaseImportedPointer") *address = reinterpret_cast<void*>(ReleaseImport);
  return *address != nullptr && Has("import") ? ZE_RESULT_SUCCESS
                                              : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t GetDevices(ze_driver_handle_t, uint32_t* count, ze_device_handle_t* devices) {
  return List(Engine().settings().devices, count, devices,
              [](uint32_t i, auto& device) { Give(&TheState().devices.at(i), &device); });
}

ze_result_t GetProperties(ze_device_handle_t, ze_device_properties_t* properties) {
  *properties = {.stype = Expect(properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES).stype,
                 .type = ZE_DEVICE_TYPE_GPU,
                 .vendorId = 0x8086,
                 .deviceId = Engine().settings().has_f64 ? kPonteVecchio : kAlchemist,
                 .maxMemAllocSize = LargestPlainAllocation()};
  std::snprintf(properties->name, sizeof properties->name, "Level Zero driver double");
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetModuleProperties(ze_device_handle_t, ze_device_module_properties_t* properties) {
  Expect(properties, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  properties->flags = Engine().settings().has_f64 ? ZE_DEVICE_MODULE_FLAG_FP64 : 0;
  properties->fp32flags = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT;
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetGroups(ze_device_handle_t, uint32_t* count,
                      ze_command_queue_group_properties_t* groups) {
  return List(Has("copy_engine") ? 3 : 2, count, groups, [](uint32_t i, auto& group) {
    constexpr uint32_t kCopies = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    constexpr uint32_t kFlags[] = {ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_METRICS,
                                   ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | kCopies, kCopies};
    Expect(&group, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES).flags = kFlags[i];
    group.numQueues = 1;
  });
}

ze_result_t GetMemories(ze_device_handle_t, uint32_t* count, ze_device_memory_properties_t* all) {
  return List(1, count, all, [](uint32_t, auto& memory) {
    Expect(&memory, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES).totalSize =
        Engine().settings().memory_bytes;
  });
}

ze_result_t GetAccess(ze_device_handle_t, ze_device_memory_access_properties_t* access) {
  Expect(access, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES).hostAllocCapabilities =
      ZE_MEMORY_ACCESS_CAP_FLAG_RW | (Has("host_atomics") ? ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC : 0);
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetPci(ze_device_handle_t device, ze_pci_ext_properties_t* pci) {
  // In a domain of its own, so that it is never taken for a view of a real device.
  Expect(pci, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES).address = {
      .domain = 0xfffc, .bus = 0x3a + static_cast<uint32_t>(NumberOf(device))};
  return ZE_RESULT_SUCCESS;
}

ze_result_t GetStatus(ze_device_handle_t device) {
  return ToResult(Engine().health(NumberOf(device)));
}

ze_result_t CanAccessPeer(ze_device_handle_t, ze_device_handle_t, ze_bool_t* can) {
  *can = 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t CreateContext(ze_driver_handle_t, const ze_context_desc_t* description,
                          ze_context_handle_t* context) {
  Expect(description, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  return Give(new Object, context);
}

ze_result_t MakeResident(ze_context_handle_t, ze_device_handle_t device, void* data, size_t bytes) {
  return Engine().memory().Resolve(data, bytes).ok() ? ToResult(Engine().health(NumberOf(device)))
                                                     : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

bool AllowsSize(const void* extension, size_t bytes) {
  if (extension == nullptr) return bytes > 0 && bytes <= LargestPlainAllocation();
  Require(Has("relaxed_limits"), "an extension is used that the driver does not list");
  return Expect(static_cast<const ze_relaxed_allocation_limits_exp_desc_t*>(extension),
                ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC)
             .flags == ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
}

ze_result_t Adopt(ze_context_handle_t context, void* allocation, void** result) {
  const std::lock_guard lock(TheState().mutex);
  TheState().allocations.try_emplace(allocation, &From<Object>(context));
  return Give(allocation, result);
}

ze_result_t AllocateOnDevice(ze_context_handle_t context,
                             const ze_device_mem_alloc_desc_t* description, size_t bytes, size_t,
                             ze_device_handle_t device, void** result) {
  if (!AllowsSize(Expect(description, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC).pNext, bytes)) {
    return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  }
  const absl::StatusOr<void*> memory = Engine().Allocate(NumberOf(device), bytes);
  return memory.ok() ? Adopt(context, *memory, result) : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
}

ze_result_t AllocateOnHost(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* description,
                           size_t bytes, size_t, void** result) {
  const auto* mapping = static_cast<const SystemMemoryMapping*>(
      Expect(description, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC).pNext);
  if (mapping == nullptr || mapping->type != SystemMemoryMapping::kType || !Has("mapping")) {
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
  if (!AllowsSize(mapping->next, bytes)) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  void* const pages = const_cast<void*>(mapping->pages);
  Require(
      (reinterpret_cast<uintptr_t>(pages) | bytes) % getpagesize() == 0 && bytes == mapping->bytes,
      "a mapping is not of whole pages");
  if (!Has("same_address")) return Adopt(context, *Engine().memory().AllocateHost(bytes), result);
  Require(Engine().memory().Pin(pages, bytes).ok(), "mappings overlap");
  return Adopt(context, pages, result);
}

ze_result_t Free(ze_context_handle_t, void* allocation) {
  const std::lock_guard lock(TheState().mutex);
  Require(TheState().allocations.erase(allocation) == 1, "no allocation starts there");
  Memory& memory = Engine().memory();
  return ToResult(memory.Release(memory.Find(allocation)->kind, allocation));
}

}  // namespace

int NumberOf(ze_device_handle_t device) {
  return static_cast<int>(&From<char>(device) - TheState().devices.data());
}

size_t LargestPlainAllocation() { return Engine().settings().memory_bytes / 4; }

bool IsKnown(const void* data, size_t bytes) {
  if (Engine().memory().Resolve(data, bytes).ok()) return true;
  const auto* const begin = static_cast<const std::byte*>(data);
  const std::lock_guard lock(TheState().mutex);
  return std::ranges::any_of(TheState().imports, [&](const auto& import) {
    return import.first <= begin && begin + bytes <= import.first + import.second;
  });
}

HETD_TABLE(Global, ze_global_dditable_t) { table.pfnInit = HETD_ENTRY(zeInit, Init); }

HETD_TABLE(Driver, ze_driver_dditable_t) {
  table.pfnGet = HETD_ENTRY(zeDriverGet, GetDrivers);
  table.pfnGetProperties = HETD_ENTRY(zeDriverGetProperties, GetDriverProperties);
  table.pfnGetExtensionProperties = HETD_ENTRY(zeDriverGetExtensionProperties, GetExtensions);
  table.pfnGetExtensionFunctionAddress =
      HETD_ENTRY(zeDriverGetExtensionFunctionAddress, GetFunction);
}

HETD_TABLE(Device, ze_device_dditable_t) {
  table.pfnGet = HETD_ENTRY(zeDeviceGet, GetDevices);
  table.pfnGetProperties = HETD_ENTRY(zeDeviceGetProperties, GetProperties);
  table.pfnGetModuleProperties = HETD_ENTRY(zeDeviceGetModuleProperties, GetModuleProperties);
  table.pfnGetCommandQueueGroupProperties =
      HETD_ENTRY(zeDeviceGetCommandQueueGroupProperties, GetGroups);
  table.pfnGetMemoryProperties = HETD_ENTRY(zeDeviceGetMemoryProperties, GetMemories);
  table.pfnGetMemoryAccessProperties = HETD_ENTRY(zeDeviceGetMemoryAccessProperties, GetAccess);
  table.pfnGetStatus = HETD_ENTRY(zeDeviceGetStatus, GetStatus);
  table.pfnCanAccessPeer = HETD_ENTRY(zeDeviceCanAccessPeer, CanAccessPeer);
  table.pfnPciGetPropertiesExt = HETD_ENTRY(zeDevicePciGetPropertiesExt, GetPci);
}

HETD_TABLE(Context, ze_context_dditable_t) {
  table.pfnCreate = HETD_ENTRY(zeContextCreate, CreateContext);
  table.pfnDestroy = HETD_ENTRY(zeContextDestroy, Destroy<Object>);
  table.pfnMakeMemoryResident = HETD_ENTRY(zeContextMakeMemoryResident, MakeResident);
}

HETD_TABLE(Mem, ze_mem_dditable_t) {
  table.pfnAllocDevice = HETD_ENTRY(zeMemAllocDevice, AllocateOnDevice);
  table.pfnAllocHost = HETD_ENTRY(zeMemAllocHost, AllocateOnHost);
  table.pfnFree = HETD_ENTRY(zeMemFree, Free);
}

}  // namespace hetd::doubles::ze
