#include "kernels/backends/opencl/backend.h"

#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "kernels/backends/driver_files.h"
#include "kernels/backends/opencl/api.h"
#include "kernels/backends/opencl/describe.h"
#include "kernels/backends/opencl/device.h"
#include "kernels/backends/opencl/driver_cache.h"

namespace hetd::opencl {
namespace {

// The handles that `list(capacity, handles, count)` gives. Having none is an error code in OpenCL,
// and one broken driver should not hide the others, so any failure is an empty list.
template <typename Handle, typename List>
std::vector<Handle> Enumerate(List list) {
  cl_uint count = 0;
  if (list(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Handle> handles(count);
  if (list(count, handles.data(), nullptr) != CL_SUCCESS) return {};
  return handles;
}

// Two drivers may offer one GPU, and the first keeps it. Devices of one driver that share an
// address are different parts of a GPU.
std::vector<cl_device_id> UsableDevices(const Api& api) {
  std::vector<cl_device_id> usable;
  std::map<std::string, cl_platform_id> owners;
  for (cl_platform_id platform : Enumerate<cl_platform_id>(api.clGetPlatformIDs)) {
    const auto list = [&](cl_uint capacity, cl_device_id* ids, cl_uint* count) {
      return api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, capacity, ids, count);
    };
    for (cl_device_id id : Enumerate<cl_device_id>(list)) {
      if (QueryDevice<cl_bool>(api, id, CL_DEVICE_AVAILABLE) != CL_TRUE ||
          QueryDevice<cl_bool>(api, id, CL_DEVICE_COMPILER_AVAILABLE) != CL_TRUE) {
        continue;
      }
      const std::string address = PciAddress(api, id);
      if (address.empty() || owners.try_emplace(address, platform).first->second == platform) {
        usable.push_back(id);
      }
    }
  }
  return usable;
}

backends::BackendPaths Paths(const backends::BackendOptions& options) {
  backends::BackendPaths paths = {
      .readable = {"/etc/OpenCL", "/opt/intel", "/proc/cpuinfo", "/proc/meminfo"}};
  paths.Add(backends::AmdPaths());  // Intel's are among these.
  if (backends::HasNvidiaDriver()) paths.Add(backends::NvidiaPaths());
  // Where the administrator has told the loader to look for drivers.
  for (const char* variable : {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"}) {
    const char* value = std::getenv(variable);
    if (value == nullptr) continue;
    for (const absl::string_view path : absl::StrSplit(value, ':', absl::SkipEmpty())) {
      paths.readable.emplace_back(path);
    }
  }
  if (!options.cache_directory.empty()) paths.writable.push_back(options.cache_directory);
  return paths;
}

}  // namespace

absl::StatusOr<backends::Devices> Discover(const backends::BackendOptions& options,
                                           const Libraries& libraries) {
  const absl::StatusOr<Api> api = Api::Open(libraries.loader);
  if (!api.ok()) {
    return absl::NotFoundError(absl::StrCat(
        api.status().message(), "; install the OpenCL loader (Debian: ocl-icd-libopencl1)"));
  }
  return DiscoverWith(options, *api, libraries.blas);
}

absl::StatusOr<backends::Devices> DiscoverWith(const backends::BackendOptions& options,
                                               const Api& api, const std::string& blas_library) {
  DriverCache driver_cache(options.cache_directory);
  // PoCL would step over every division by zero in the process, on the host's device too.
  setenv("POCL_SIGFPE_HANDLER", "0", /*overwrite=*/1);
  driver_cache.Export();  // The loader opens drivers at its first call.

  std::vector<cl_device_id> ids = UsableDevices(api);
  if (ids.empty()) {
    return absl::NotFoundError(
        "no OpenCL driver offers a device; install the one from your GPU's maker, or PoCL to run "
        "on the CPU (Debian: pocl-opencl-icd)");
  }
  // The CPU back end has those cores already.
  if (!options.named) std::erase_if(ids, [&](cl_device_id id) { return IsCpu(api, id); });
  if (ids.empty()) {
    return absl::CancelledError(
        "the only OpenCL device is the CPU; name opencl in --devices to use it");
  }

  const auto shared =
      std::make_shared<Shared>(api, blas_library, options.cache_directory, std::move(driver_cache));
  backends::Devices devices;
  for (cl_device_id id : ids) {
    devices.push_back(std::make_unique<Device>(shared, id, static_cast<int>(devices.size())));
  }
  return devices;
}

backends::Backend OpenClBackend() {
  return {.name = "opencl",
          .paths = Paths,
          .discover = [](const backends::BackendOptions& options) { return Discover(options, {}); },
          .is_generic = true};
}

}  // namespace hetd::opencl
