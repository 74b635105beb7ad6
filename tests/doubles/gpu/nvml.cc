// What libnvidia-ml exports.
#include "kernels/backends/gpu/nvml.h"

#include <cstdlib>
#include <fstream>

#include "absl/strings/match.h"

// NOLINTBEGIN(readability-identifier-naming): the vendor's names.
extern "C" {

int nvmlInit_v2() { return 0; }
const char* nvmlErrorString(int) { return "Not Found"; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
  constexpr int kNotFound = 6;
  *device = nullptr;
  return absl::StartsWithIgnoreCase(address, "FFFF:CA:") ? 0 : kNotFound;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void*, unsigned* count,
                                            hetd::gpu::Nvml::Process* processes) {
  const char* path = std::getenv("HETD_NVML_DOUBLE");
  std::ifstream file(path != nullptr ? path : "");
  unsigned listed = 0;
  while (listed < *count && file >> processes[listed].pid) ++listed;
  *count = listed;
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
