#include "kernels/backends/gpu/nvml.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/gpu/libraries.h"

namespace hetd::gpu {
namespace {

// Far more contexts than a GPU has memory for.
constexpr unsigned kMaxProcesses = 4096;

}  // namespace

absl::StatusOr<Nvml> Nvml::Open() {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary library, OpenFirst({""}, {"libnvidia-ml.so.1"}));
  Nvml nvml;
  int (*init)() = nullptr;
  absl::Status status = library.Bind("nvmlInit_v2", init);
  status.Update(library.Bind("nvmlErrorString", nvml.error_string_));
  status.Update(library.Bind("nvmlDeviceGetHandleByUUID", nvml.find_device_));
  status.Update(library.Bind("nvmlDeviceGetComputeRunningProcesses_v3", nvml.list_processes_));
  HETD_RETURN_IF_ERROR(status);
  HETD_RETURN_IF_ERROR(nvml.Check(init(), "nvmlInit"));
  return nvml;
}

absl::Status Nvml::Check(int code, const char* call) const {
  if (code == 0) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(call, " failed: ", error_string_(code)));
}

absl::StatusOr<std::vector<pid_t>> Nvml::ProcessesOn(const std::string& uuid) const {
  void* device = nullptr;
  int code = find_device_(("GPU-" + uuid).c_str(), &device);
  if (code != 0) code = find_device_(("MIG-" + uuid).c_str(), &device);
  HETD_RETURN_IF_ERROR(Check(code, "finding the GPU in NVML"));
  unsigned count = kMaxProcesses;
  std::vector<Process> processes(count);
  HETD_RETURN_IF_ERROR(
      Check(list_processes_(device, &count, processes.data()), "listing processes"));
  std::vector<pid_t> pids(count);
  for (unsigned i = 0; i < count; ++i) pids[i] = static_cast<pid_t>(processes[i].pid);
  return pids;
}

}  // namespace hetd::gpu
