#include "kernels/backends/gpu/cuda.h"

#include <unistd.h>

#include <cstdlib>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/driver_files.h"
#include "kernels/backends/gpu/cuda_abi.h"

namespace hetd::gpu {
namespace {

// Newest first. A driver runs the code of toolkits up to its own major version.
struct Toolkit {
  int major;
  int solver_major;
};
constexpr Toolkit kToolkits[] = {{13, 12}, {12, 11}};

absl::StatusOr<Compiler> OpenCompiler(const Folders& folders, const Toolkit& toolkit) {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary library,
                        OpenFirst(folders, {absl::StrCat("libnvrtc.so.", toolkit.major)}));
  Compiler::Api api;
  int (*count_targets)(int*) = nullptr;
  int (*list_targets)(int*) = nullptr;
  absl::Status status = library.Bind("nvrtcGetNumSupportedArchs", count_targets);
  status.Update(library.Bind("nvrtcGetSupportedArchs", list_targets));
#define HETD_BIND(name, nvrtc, hiprtc, parameters) \
  status.Update(library.Bind("nvrtc" #nvrtc, api.name));
  HETD_COMPILER_FUNCTIONS(HETD_BIND)
#undef HETD_BIND
  HETD_RETURN_IF_ERROR(status);

  // NVRTC opens this by soname, and does not look beside itself.
  int major = 0;
  int minor = 0;
  api.version(&major, &minor);
  OpenFirst({FileOf(reinterpret_cast<const void*>(api.version)).parent_path()},
            {absl::StrCat("libnvrtc-builtins.so.", major, ".", minor)})
      .IgnoreError();

  int count = 0;
  count_targets(&count);
  std::vector<int> numbers(count);
  std::vector<std::string> targets;
  if (list_targets(numbers.data()) == 0) {
    for (const int number : numbers) targets.push_back(absl::StrCat("sm_", number));
  }
  return Compiler(api, "--gpu-architecture=", std::move(targets));
}

// The newest toolkit up to `major`.
absl::StatusOr<std::pair<Toolkit, Compiler>> OpenToolkit(const Folders& folders, int major) {
  std::string reasons;
  for (const Toolkit& toolkit : kToolkits) {
    if (toolkit.major > major) continue;
    absl::StatusOr<Compiler> compiler = OpenCompiler(folders, toolkit);
    if (compiler.ok()) return std::pair(toolkit, *std::move(compiler));
    absl::StrAppend(&reasons, compiler.status().message(), "; ");
  }
  return absl::NotFoundError(
      reasons.empty() ? absl::StrCat("the driver is for CUDA ", major, "; update it to 12 or later")
                      : reasons + "install that CUDA toolkit, or set CUDA_HOME to its folder");
}

// cuMemcpy2DAsync may refuse a pitch that cuMemAllocPitch did not choose.
Code Copy(const cuda::Api& api, const Transfer& transfer, StreamHandle stream) {
  const auto width = static_cast<size_t>(transfer.column_bytes);
  const auto height = static_cast<size_t>(transfer.columns);
  if (height == 1) return api.cuMemcpyAsync(transfer.to, transfer.from, width, stream);
  const auto end = [&](const void* address, size_t pitch) {
    return cuda::Copy3d::End{.address = address, .pitch = pitch, .height = height};
  };
  const cuda::Copy3d copy = {end(transfer.from, transfer.from_pitch),
                             end(transfer.to, transfer.to_pitch), width, height};
  return api.cuMemcpy3DAsync_v2(&copy, stream);
}

Code Describe(const cuda::Api& api, int device, Traits& traits) {
  int major = 0;
  int minor = 0;
  int uses_host_addresses = 0;
  for (const auto& [value, key] : {std::pair(&major, cuda::kComputeMajorAttribute),
                                   {&minor, cuda::kComputeMinorAttribute},
                                   {&uses_host_addresses, cuda::kUsesHostAddressesAttribute}}) {
    if (const Code code = api.cuDeviceGetAttribute(value, key, device)) return code;
  }
  traits = {absl::StrCat("sm_", major, minor), uses_host_addresses != 0};
  return kSuccess;
}

absl::Status Bind(const SharedLibrary& library, cuda::Api& api, Driver& driver) {
  absl::Status status;
#define HETD_BIND(name, cuda, hip, parameters) status.Update(library.Bind(#cuda, driver.name));
  HETD_GPU_FUNCTIONS(HETD_BIND)
#undef HETD_BIND
#define HETD_BIND(name, parameters) status.Update(library.Bind(#name, api.name));
  HETD_CUDA_FUNCTIONS(HETD_BIND)
#undef HETD_BIND
  library.Bind("cuFuncGetParamInfo", driver.parameter).IgnoreError();  // Since CUDA 12.4.

  // cuBLAS, and users' code that calls the runtime API, work in the primary context.
  driver.retain = [api](int device, void** made) {
    return api.cuDevicePrimaryCtxRetain(made, device);
  };
  driver.make_current = [api](int, void* context) { return api.cuCtxSetCurrent(context); };
  driver.release = api.cuDevicePrimaryCtxRelease_v2;
  driver.reach = [api](int, void* context) { return api.cuCtxEnablePeerAccess(context, 0); };
  driver.copy = [api](const Transfer& what, StreamHandle on) { return Copy(api, what, on); };
  driver.traits = [api](int device, Traits* traits) { return Describe(api, device, *traits); };
  driver.error_name = [api](Code code) {
    const char* name = nullptr;
    api.cuGetErrorName(code, &name);
    return name;
  };
  driver.launch_end = cuda::kLaunchEnd;
  driver.pin_granule = sysconf(_SC_PAGESIZE);
  driver.longest_axis = std::numeric_limits<int64_t>::max();
  return status;
}

absl::Status Initialise(const Driver& driver) {
  const Code code = driver.init(0);
  absl::Status status = driver.ToStatus(code, "cuInit");
  const auto with = [&](absl::string_view advice) {
    return absl::Status(status.code(), absl::StrCat(status.message(), "; ", advice));
  };
  switch (code) {
    case cuda::kStubLibrary:
      return absl::NotFoundError(
          "libcuda.so.1 is the toolkit's stub; install NVIDIA's driver, and take the stubs folder "
          "off the library path");
    case kNoDevice:
      return with("check nvidia-smi and CUDA_VISIBLE_DEVICES");
    case kOperatingSystem:
      return with("the sandbox or a container has refused the driver a file or a system call");
    case cuda::kSystemNotReady:
      return with("check that nvidia-fabricmanager is running");
    case cuda::kDriverMismatch:
      return with("libcuda.so.1 and the kernel's module are of different versions");
    default:
      return status;
  }
}

backends::BackendPaths Paths(const backends::BackendOptions&) {
  backends::BackendPaths paths = backends::NvidiaPaths();
  for (std::string& folder : CudaFolders()) {
    if (!folder.empty()) paths.readable.push_back(std::move(folder));
  }
  return paths;
}

absl::StatusOr<backends::Devices> Discover(const backends::BackendOptions& options) {
  backends::MoveDriverCache("CUDA_CACHE_PATH", options, "cuda");
  // Streams beyond this number share the hardware's queues, and wait for each other's work.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "16", /*replace=*/0);
  HETD_ASSIGN_OR_RETURN(Vendor vendor, OpenCuda());
  return FindDevices(std::move(vendor), options);
}

}  // namespace

backends::Backend CudaBackend() { return {.name = "cuda", .paths = Paths, .discover = Discover}; }

Folders CudaFolders() {
  return ToolkitFolders({"CUDA_HOME", "CUDA_PATH"}, "/usr/local/cuda", "lib64");
}

absl::StatusOr<Vendor> OpenCuda(const Folders& folders) {
  const absl::StatusOr<SharedLibrary> library = OpenFirst(folders, {"libcuda.so.1"});
  if (!library.ok()) {
    return absl::NotFoundError(
        absl::StrCat(library.status().message(), "; for an NVIDIA GPU, install its driver"));
  }
  cuda::Api api;
  Driver driver;
  HETD_RETURN_IF_ERROR(Bind(*library, api, driver));
  HETD_RETURN_IF_ERROR(Initialise(driver));
  int version = 0;  // 13000 for 13.0.
  HETD_RETURN_IF_ERROR(driver.ToStatus(api.cuDriverGetVersion(&version), "cuDriverGetVersion"));

  HETD_ASSIGN_OR_RETURN(auto found, OpenToolkit(folders, version / 1000));
  auto& [toolkit, compiler] = found;
  MathLibraries::Names names = {
      .blas_sonames = {absl::StrCat("libcublas.so.", toolkit.major)},
      .blas_prefix = "cublas",
      .blas_suffix = "_v2",
      .solver_sonames = {absl::StrCat("libcusolver.so.", toolkit.solver_major)},
      .solver_prefix = "cusolverDn",
      .enums = cuda::kBlasEnums};
  return Vendor{"cuda", std::move(driver), std::move(compiler),
                std::make_unique<MathLibraries>(folders, std::move(names))};
}

absl::StatusOr<Compiler> OpenNvrtc(const Folders& folders) {
  HETD_ASSIGN_OR_RETURN(auto found, OpenToolkit(folders, kToolkits[0].major));
  return std::move(found.second);
}

}  // namespace hetd::gpu
