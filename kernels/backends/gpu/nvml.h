// NVIDIA's management library, for who is computing on a GPU.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hetd::gpu {

class Nvml {
 public:
  // As nvmlProcessInfo_t, for the third version of the call that lists them.
  struct Process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
  };

  static absl::StatusOr<Nvml> Open();

  // Those with a compute context, which a display has not. The ids may be of another PID namespace.
  // `uuid` is as CudaUuids gives it. A PCI address would stand for all of a GPU's MIG instances.
  absl::StatusOr<std::vector<pid_t>> ProcessesOn(const std::string& uuid) const;

 private:
  Nvml() = default;
  absl::Status Check(int code, const char* call) const;

  const char* (*error_string_)(int) = nullptr;
  int (*find_device_)(const char* uuid, void** device) = nullptr;
  int (*list_processes_)(void* device, unsigned* count, Process* processes) = nullptr;
};

}  // namespace hetd::gpu
