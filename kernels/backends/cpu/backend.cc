#include "kernels/backends/cpu/backend.h"

#include <filesystem>
#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "kernels/backends/cpu/cpu_device.h"

namespace hetd::cpu {
namespace {

backends::BackendPaths Paths(const backends::BackendOptions& options) {
  // A BLAS outside the system's folders keeps the libraries that it needs beside it.
  const std::filesystem::path library = options.blas_library;
  if (!library.is_absolute()) return {};
  return {.readable = {library.parent_path()}};
}

absl::StatusOr<backends::Devices> Discover(const backends::BackendOptions& options) {
  HETD_ASSIGN_OR_RETURN(Topology topology, Topology::Load());
  HETD_ASSIGN_OR_RETURN(const Blas blas, Blas::Open(options.blas_library));
  backends::Devices devices;
  devices.push_back(std::make_unique<CpuDevice>(std::move(topology), blas));
  return devices;
}

}  // namespace

backends::Backend CpuBackend() { return {kBackendName, Paths, Discover}; }

}  // namespace hetd::cpu
