#include "kernels/backends/level_zero/backend.h"

#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "kernels/backends/level_zero/device.h"

namespace hetd::level_zero {
namespace {

constexpr char kNoDevice[] =
    "no Level Zero driver offers a GPU; an Intel GPU needs its driver (Debian 12: "
    "intel-opencl-icd; later: libze-intel-gpu1), and the daemon's user needs access to /dev/dri";

backends::BackendPaths Paths(const backends::BackendOptions&) {
  backends::BackendPaths paths = {
      .readable = {"/opt/intel", "/sys/bus/pci", "/sys/class/drm", "/sys/dev/char", "/sys/devices",
                   "/sys/module/i915", "/sys/module/xe"},
      .writable = {"/dev/dri"}};
  // Where the administrator has told the loader to look for drivers.
  if (const char* drivers = std::getenv("ZE_ENABLE_ALT_DRIVERS")) {
    for (const absl::string_view path : absl::StrSplit(drivers, ',', absl::SkipEmpty())) {
      if (path.front() == '/') paths.readable.emplace_back(path);
    }
  }
  return paths;
}

// After a failure no other function may be called: the loader would crash.
absl::StatusOr<Api> Initialise(const std::string& loader) {
  absl::StatusOr<Api> api = Api::Open(loader);
  if (!api.ok()) {
    return absl::NotFoundError(
        absl::StrCat(api.status().message(), "; install the Level Zero loader (Debian: libze1)"));
  }
  const ze_result_t code = api->zeInit(ZE_INIT_FLAG_GPU_ONLY);
  if (code == ZE_RESULT_ERROR_UNINITIALIZED) return absl::NotFoundError(kNoDevice);
  HETD_RETURN_IF_ERROR(ToStatus(code, "zeInit"));
  return api;
}

}  // namespace

absl::StatusOr<backends::Devices> Discover(const backends::BackendOptions& options,
                                           const Libraries& libraries) {
  HETD_ASSIGN_OR_RETURN(const Api api, Initialise(libraries.loader));
  backends::Devices devices;
  std::shared_ptr<const Compiler> compiler;
  absl::Status reason = absl::NotFoundError(kNoDevice);
  for (ze_driver_handle_t handle : Enumerate(ze_driver_handle_t{}, api.zeDriverGet)) {
    const auto driver = std::make_shared<Driver>(api, handle);
    for (ze_device_handle_t device : Enumerate(ze_device_handle_t{}, api.zeDeviceGet, handle)) {
      auto description = Description::Query(*driver, device, static_cast<int>(devices.size()));
      // One device that fails should not hide the others.
      if (!description.ok()) {
        reason = description.status();
        continue;
      }
      if (compiler == nullptr) {
        HETD_ASSIGN_OR_RETURN(compiler, Compiler::Open(libraries.compiler));
      }
      devices.push_back(std::make_unique<Device>(
          driver, compiler, jit::DiskCache(options.cache_directory), *std::move(description)));
    }
  }
  if (devices.empty()) return reason;
  return devices;
}

backends::Backend LevelZeroBackend() {
  return {
      .name = "level-zero",
      .paths = Paths,
      .discover = [](const backends::BackendOptions& options) { return Discover(options, {}); }};
}

}  // namespace hetd::level_zero
