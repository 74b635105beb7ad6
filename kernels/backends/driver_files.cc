#include "kernels/backends/driver_files.h"

#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace hetd::backends {
namespace {

namespace fs = std::filesystem;

// Under WSL, dxg stands in for the others.
std::vector<std::string> NvidiaNodes() {
  std::vector<std::string> nodes;
  std::error_code error;
  for (fs::directory_iterator node("/dev", error), end; node != end; node.increment(error)) {
    const std::string name = node->path().filename();
    if (name.starts_with("nvidia") || name == "dxg") nodes.push_back(node->path());
  }
  return nodes;
}

}  // namespace

bool HasNvidiaDriver() { return !NvidiaNodes().empty(); }

BackendPaths NvidiaPaths() {
  BackendPaths paths = {
      .readable = {"/etc/alternatives", "/etc/nvidia", "/proc/devices", "/proc/modules",
                   "/proc/driver/nvidia", "/proc/driver/nvidia-caps",
                   "/proc/driver/nvidia-nvswitch", "/proc/driver/nvidia-uvm", "/sys/bus/pci",
                   "/sys/devices", "/sys/module/nvidia", "/sys/module/nvidia_uvm"},
      .writable = NvidiaNodes(),
      .listens = true};
  // The driver names its threads through their comm files, and fails to start if it cannot.
  paths.writable.emplace_back("/proc/self/task");
  return paths;
}

BackendPaths AmdPaths() {
  return {.readable = {"/etc/alternatives", "/opt/amdgpu", "/opt/rocm", "/sys/bus/pci",
                       "/sys/class/drm", "/sys/class/kfd", "/sys/devices", "/sys/module/amdgpu"},
          .writable = {"/dev/dri", "/dev/kfd"}};
}

void MoveDriverCache(const char* variable, const BackendOptions& options, const char* folder) {
  if (options.cache_directory.empty()) return;
  // The driver makes it when it has something to keep.
  setenv(variable, (fs::path(options.cache_directory) / folder).c_str(), /*replace=*/1);
}

}  // namespace hetd::backends
