// The real OpenCL driver, behind entry points that can make it behave as other drivers do.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/backends/backend.h"
#include "kernels/backends/opencl/api.h"

namespace hetd::conformance {

struct Quirks {
  template <typename Value>
  void Answer(cl_device_info key, const Value& value) {
    answers[key].assign(reinterpret_cast<const char*>(&value), sizeof value);
  }

  std::map<cl_device_info, std::string> answers;  // The bytes that clGetDeviceInfo gives.
  std::atomic<bool> is_lost = false;  // Waits and launches fail as with NVIDIA's driver.
  bool copies_partial_pages = false;  // For CL_MEM_USE_HOST_PTR, as Intel's does.
  bool refuses_binaries = false;
  std::atomic<int> programs_from_source = 0;
};

// One for the process, since an entry point has no room for a pointer to it.
Quirks& OpenClQuirks();

// Clears the quirks, and is the back end's `discover` over QuirkyApi.
absl::StatusOr<backends::Devices> DiscoverQuirkyOpenCl(const backends::BackendOptions& options);

// Requires a loader.
opencl::Api QuirkyApi();

}  // namespace hetd::conformance
