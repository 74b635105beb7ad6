#include "kernels/backends/cpu/backend.h"

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "hwy/targets.h"
#include "kernels/backends/cpu/cpu_device.h"

namespace hetd::cpu {
namespace {

backends::BackendPaths Paths(const backends::BackendOptions& options) {
  // A BLAS outside the system's folders keeps the libraries that it needs beside it.
  const std::filesystem::path library = options.blas_library;
  if (!library.is_absolute()) return {};
  return {.readable = {library.parent_path()}};
}

// So that one machine can test and time the kernels that an older one would run.
absl::Status LimitVectors() {
  const char* const limit = std::getenv("HETD_VECTORS");
  if (limit == nullptr) return absl::OkStatus();
  if (absl::string_view(limit) != "avx2")
    return absl::InvalidArgumentError("HETD_VECTORS can only be avx2");
  hwy::DisableTargets(HWY_AVX2 - 1);  // The better targets have the lower bits.
  return absl::OkStatus();
}

absl::StatusOr<backends::Devices> Discover(const backends::BackendOptions& options) {
  HETD_RETURN_IF_ERROR(LimitVectors());
  HETD_ASSIGN_OR_RETURN(Topology topology, Topology::Load());
  HETD_ASSIGN_OR_RETURN(const Blas blas, Blas::Open(options.blas_library));
  backends::Devices devices;
  devices.push_back(std::make_unique<CpuDevice>(std::move(topology), blas));
  return devices;
}

}  // namespace

backends::Backend CpuBackend() { return {kBackendName, Paths, Discover}; }

}  // namespace hetd::cpu
