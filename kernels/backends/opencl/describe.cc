#include "kernels/backends/opencl/describe.h"

#include <CL/cl_ext.h>

#include <cstdint>
#include <fstream>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace hetd::opencl {
namespace {

using scheduler::MemoryMode;

// NVIDIA's drivers answer these, though the Khronos headers lack them. hwloc reads them likewise.
constexpr cl_device_info kNvidiaBus = 0x4008;
constexpr cl_device_info kNvidiaSlot = 0x4009;  // The device's number above three bits of function.
constexpr cl_device_info kNvidiaDomain = 0x400A;

constexpr char kAmdGraphics[] = "0x1002";  // As a PCI vendor.

// The answer to CL_DEVICE_TOPOLOGY_AMD, whose type the Khronos headers have dropped.
struct AmdTopology {
  static constexpr cl_uint kPcie = 1;

  cl_uint type;
  uint8_t unused[17];
  uint8_t bus, device, function;
};

std::string FormatAddress(uint32_t domain, uint8_t bus, uint8_t device, uint8_t function) {
  return absl::StrFormat("%04x:%02x:%02x.%x", domain, bus, device, function);
}

std::vector<MemoryMode> MemoryModes(const Api& api, cl_device_id device) {
  const cl_device_svm_capabilities svm =
      api.has_svm ? QueryDevice<cl_device_svm_capabilities>(api, device, CL_DEVICE_SVM_CAPABILITIES)
                  : 0;
  const bool has_fine_svm = (svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0;
  const bool is_unified =
      QueryDevice<cl_bool>(api, device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE;

  std::vector<MemoryMode> modes = {MemoryMode::kCopy};
  // In place, the host and the device write neighbouring elements at once, with no map between
  // them. That takes coherent caches, which only fine-grained sharing vouches for on a GPU.
  if (IsCpu(api, device) || (is_unified && has_fine_svm)) modes.push_back(MemoryMode::kInPlace);
  if ((svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) != 0) modes.push_back(MemoryMode::kCoarseSvm);
  if (has_fine_svm) modes.push_back(MemoryMode::kFineSvm);
  return modes;
}

}  // namespace

scheduler::DeviceInfo Describe(const Api& api, cl_device_id device, int number) {
  std::string model = QueryText(api.clGetDeviceInfo, device, CL_DEVICE_NAME);
  absl::StripAsciiWhitespace(&model);
  return {.name = absl::StrCat("opencl", number),
          .backend = "opencl",
          .model = std::move(model),
          .memory_bytes =
              static_cast<int64_t>(QueryDevice<cl_ulong>(api, device, CL_DEVICE_GLOBAL_MEM_SIZE)),
          .workers = 2,
          .has_f64 = QueryDevice<cl_device_fp_config>(api, device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
          .pci_address = PciAddress(api, device),
          .memory_modes = MemoryModes(api, device),
          .shares_cores = IsCpu(api, device)};
}

std::string PciAddress(const Api& api, cl_device_id device) {
  const std::string extensions = QueryText(api.clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
  if (absl::StrContains(extensions, "cl_khr_pci_bus_info")) {
    cl_device_pci_bus_info_khr pci = {};
    if (api.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, &pci, nullptr) ==
        CL_SUCCESS) {
      return FormatAddress(pci.pci_domain, pci.pci_bus, pci.pci_device, pci.pci_function);
    }
  }
  if (absl::StrContains(extensions, "cl_nv_device_attribute_query")) {
    cl_uint slot = 0;
    if (api.clGetDeviceInfo(device, kNvidiaSlot, sizeof slot, &slot, nullptr) == CL_SUCCESS) {
      return FormatAddress(QueryDevice<cl_uint>(api, device, kNvidiaDomain),
                           QueryDevice<cl_uint>(api, device, kNvidiaBus), slot >> 3, slot & 7);
    }
  }
  if (absl::StrContains(extensions, "cl_amd_device_attribute_query")) {
    const auto pci = QueryDevice<AmdTopology>(api, device, CL_DEVICE_TOPOLOGY_AMD);
    if (pci.type == AmdTopology::kPcie) {
      return WithAmdDomain(absl::StrFormat("%02x:%02x.%x", pci.bus, pci.device, pci.function));
    }
  }
  return "";
}

std::string WithAmdDomain(const std::string& place, const std::filesystem::path& pci_devices) {
  std::vector<std::string> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(pci_devices, error), end; entry != end;
       entry.increment(error)) {
    const std::string address = entry->path().filename();
    if (!address.ends_with(":" + place)) continue;
    std::string vendor;
    std::ifstream(entry->path() / "vendor") >> vendor;
    if (vendor == kAmdGraphics) found.push_back(address);
  }
  return found.size() == 1 ? found.front() : place;
}

}  // namespace hetd::opencl
