#include "kernels/backends/driver_files.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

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

// Whatever goes wrong, the driver then says what it lacks.
void MakeNvidiaNode(const std::string& name, std::vector<std::string> arguments) {
  if (access(("/dev/" + name).c_str(), F_OK) == 0) return;
  arguments.insert(arguments.begin(), "nvidia-modprobe");
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& word) { return word.data(); });
  pid_t pid = 0;
  if (posix_spawnp(&pid, argv[0], nullptr, nullptr, argv.data(), environ) != 0) return;
  TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
}

}  // namespace

bool HasNvidiaDriver() { return !NvidiaNodes().empty(); }

void MakeNvidiaNodes() {
  MakeNvidiaNode("nvidiactl", {"-c", "255"});
  std::error_code error;
  for (fs::directory_iterator gpu("/proc/driver/nvidia/gpus", error), end; gpu != end;
       gpu.increment(error)) {
    std::ifstream information(gpu->path() / "information");
    for (std::string line; std::getline(information, line);) {
      absl::string_view rest = line;
      if (!absl::ConsumePrefix(&rest, "Device Minor:")) continue;
      const std::string minor(absl::StripAsciiWhitespace(rest));
      MakeNvidiaNode("nvidia" + minor, {"-c", minor});
    }
  }
  MakeNvidiaNode("nvidia-uvm", {"-u", "-c", "0"});
}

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
