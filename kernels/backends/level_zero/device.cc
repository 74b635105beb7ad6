#include "kernels/backends/level_zero/device.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/status_macros.h"

namespace hetd::level_zero {
namespace {

constexpr uint32_t kIntel = 0x8086;
constexpr size_t kSlabAlignment = 256;

int64_t MemoryBytes(const Api& api, ze_device_handle_t device) {
  // Allocations come from the first.
  const auto memories =
      Enumerate(ze_device_memory_properties_t{.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES},
                api.zeDeviceGetMemoryProperties, device);
  return memories.empty() ? 0 : static_cast<int64_t>(memories.front().totalSize);
}

std::string PciAddress(const Api& api, ze_device_handle_t device) {
  ze_pci_ext_properties_t pci = {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
  if (api.zeDevicePciGetPropertiesExt(device, &pci) != ZE_RESULT_SUCCESS) return "";
  const ze_pci_address_ext_t& at = pci.address;
  return absl::StrFormat("%04x:%02x:%02x.%x", at.domain, at.bus, at.device, at.function);
}

// Users' kernels have atomics, which many devices cannot send across PCI Express.
bool CanComputeInHostMemory(const Api& api, ze_device_handle_t device) {
  ze_device_memory_access_properties_t access = {
      .stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES};
  return api.zeDeviceGetMemoryAccessProperties(device, &access) == ZE_RESULT_SUCCESS &&
         (access.hostAllocCapabilities & ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC) != 0;
}

// The first group of engines that computes, or the first that only copies.
std::optional<uint32_t> FindGroup(const Api& api, ze_device_handle_t device, bool computes) {
  const auto groups = Enumerate(
      ze_command_queue_group_properties_t{.stype =
                                              ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
      api.zeDeviceGetCommandQueueGroupProperties, device);
  for (uint32_t i = 0; i < groups.size(); ++i) {
    const auto has = [&](uint32_t flag) { return (groups[i].flags & flag) != 0; };
    if (has(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY) &&
        has(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) == computes) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Description> Description::Query(Driver& driver, ze_device_handle_t device,
                                               int number) {
  const Api& api = driver.api();
  ze_device_properties_t general = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api, zeDeviceGetProperties, device, &general));
  const std::optional<uint32_t> compute_group = FindGroup(api, device, /*computes=*/true);
  if (general.type != ZE_DEVICE_TYPE_GPU || general.vendorId != kIntel || !compute_group) {
    return absl::NotFoundError(absl::StrCat(general.name, " is not an Intel GPU that computes"));
  }
  ze_device_module_properties_t modules = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api, zeDeviceGetModuleProperties, device, &modules));

  Description description = {
      .info = {.name = absl::StrCat("level-zero", number),
               .backend = "level-zero",
               .model = general.name,
               .memory_bytes = MemoryBytes(api, device),
               .workers = 2,
               .has_f64 = (modules.flags & ZE_DEVICE_MODULE_FLAG_FP64) != 0,
               .pci_address = PciAddress(api, device)},
      .target = {device, general.deviceId,
                 (modules.fp32flags & ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT) != 0},
      .compute_group = *compute_group,
      .copy_group = FindGroup(api, device, /*computes=*/false)};
  if (driver.can_map() && CanComputeInHostMemory(api, device)) {
    description.info.memory_modes.push_back(scheduler::MemoryMode::kInPlace);
  }
  return description;
}

Device::Device(std::shared_ptr<Driver> driver, std::shared_ptr<const Compiler> compiler,
               jit::DiskCache cache, Description description)
    : driver_(std::move(driver)),
      compiler_(std::move(compiler)),
      cache_(std::move(cache)),
      description_(std::move(description)),
      memory_({std::bind_front(&Device::NewSlab, this), std::bind_front(&Device::FreeSlab, this)},
              description_.info.memory_bytes),
      events_(*driver_, description_.target.device) {}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> Device::Attach(std::byte* data, int64_t bytes) {
  return info().memory_mode == scheduler::MemoryMode::kInPlace ? driver_->Map(data, bytes)
                                                               : driver_->Pin(data, bytes);
}

// A driver's devices share its context, and so may name one another's allocations.
bool Device::Reaches(const scheduler::Device& peer) const {
  const auto* other = dynamic_cast<const Device*>(&peer);
  ze_bool_t can = 0;
  return other != nullptr && other != this && other->driver_ == driver_ &&
         driver_->api().zeDeviceCanAccessPeer(description_.target.device,
                                              other->description_.target.device,
                                              &can) == ZE_RESULT_SUCCESS &&
         can != 0;
}

absl::StatusOr<std::unique_ptr<scheduler::Queue>> Device::CreateQueue() {
  HETD_ASSIGN_OR_RETURN(Queue::List compute, NewList(description_.compute_group));
  Queue::List copy(nullptr, compute.get_deleter());
  if (description_.copy_group) {
    HETD_ASSIGN_OR_RETURN(copy, NewList(*description_.copy_group));
  }
  return std::make_unique<Queue>(*driver_, events_, std::move(compute), std::move(copy));
}

absl::StatusOr<scheduler::Program*> Device::Load(absl::string_view key, absl::string_view source) {
  return programs_.Get(key, [&] {
    return Program::Build(*driver_, *compiler_, cache_, description_.target, source);
  });
}

absl::StatusOr<void*> Device::NewSlab(int64_t bytes) {
  // The driver would overcommit, and page to the host at each launch.
  if (const int64_t free = info().memory_bytes - held_; bytes > free) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate ", ByteCount(static_cast<double>(bytes)), ": the device has ",
                     ByteCount(static_cast<double>(free)), " free"));
  }
  const Api& api = driver_->api();
  ze_device_handle_t device = description_.target.device;
  HETD_ASSIGN_OR_RETURN(ze_context_handle_t context, driver_->Context());
  const ze_device_mem_alloc_desc_t description = {
      .stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
      .pNext = driver_->HasExtension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME) ? &kAnySize : nullptr};
  void* slab = nullptr;
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api, zeMemAllocDevice, context, &description, bytes,
                                    kSlabAlignment, device, &slab));
  held_ += bytes;
  // Otherwise the pages are found at the first use, when it is too late to evict.
  absl::Status resident =
      HETD_ZE_CALL(api, zeContextMakeMemoryResident, context, device, slab, bytes);
  if (resident.ok()) return slab;
  FreeSlab(slab, bytes);
  return resident;
}

void Device::FreeSlab(void* slab, int64_t bytes) {
  driver_->api().zeMemFree(*driver_->Context(), slab);
  held_ -= bytes;
}

absl::StatusOr<Queue::List> Device::NewList(uint32_t group) {
  const Api& api = driver_->api();
  HETD_ASSIGN_OR_RETURN(ze_context_handle_t context, driver_->Context());
  const ze_command_queue_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                               .ordinal = group,
                                               .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  ze_command_list_handle_t list = nullptr;
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api, zeCommandListCreateImmediate, context,
                                    description_.target.device, &description, &list));
  return Queue::List(list, api.zeCommandListDestroy);
}

}  // namespace hetd::level_zero
