#include "kernels/backends/gpu/cuda.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/driver_files.h"
#include "kernels/backends/gpu/cuda_abi.h"
#include "kernels/backends/gpu/toolkit_folders.h"

namespace hetd::gpu {
namespace {

// Newest first. A driver runs the code of toolkits up to its own major version.
struct Toolkit {
  int major;
  int solver_major;
};
constexpr Toolkit kToolkits[] = {{13, 12}, {12, 11}};

constexpr char kWhereFrom[] =
    " from a CUDA toolkit, conda or pip, and give the daemon its folder or environment as "
    "--cuda-home or CUDA_HOME";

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

// Without loading it, which would cost every job's start. So the loader's own search is not asked.
bool HasBlas(const Folders& folders, const Toolkit& toolkit) {
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    return !folder.empty() &&
           access(absl::StrCat(folder, "/libcublas.so.", toolkit.major).c_str(), F_OK) == 0;
  });
}

// Of the toolkits up to `major`, the one that compiles for most of `targets`: CUDA 13 has dropped
// Volta and all before it. Of equals, one with its cuBLAS, and then the newest.
absl::StatusOr<std::pair<Toolkit, Compiler>> OpenToolkit(const Folders& folders, int major,
                                                         const std::vector<std::string>& targets) {
  std::array toolkits = std::to_array(kToolkits);
  std::ranges::sort(toolkits, std::greater(), [&](const Toolkit& one) {
    return std::pair(HasBlas(folders, one), one.major);
  });
  std::optional<std::pair<Toolkit, Compiler>> best;
  int64_t most = -1;
  std::string reasons;
  for (const Toolkit& toolkit : toolkits) {
    if (toolkit.major > major || most == std::ssize(targets)) continue;
    absl::StatusOr<Compiler> compiler = OpenCompiler(folders, toolkit);
    if (!compiler.ok()) {
      absl::StrAppend(&reasons, compiler.status().message(), "; ");
      continue;
    }
    const int64_t served = std::ranges::count_if(
        targets, [&](const std::string& target) { return compiler->CheckTarget(target).ok(); });
    if (served <= most) continue;
    most = served;
    best.emplace(toolkit, *std::move(compiler));
  }
  if (best) return *std::move(best);
  return absl::NotFoundError(
      reasons.empty() ? absl::StrCat("the driver is for CUDA ", major, "; update it to 12 or later")
                      : absl::StrCat(reasons, "install NVRTC", kWhereFrom));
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
  // The A100, the H100 and their successors. Other cards run TF32 at about twice the rate of f32.
  const bool has_fast_tf32 = (major == 8 && minor == 0) || major == 9 || major == 10;
  traits = {absl::StrCat("sm_", major, minor), uses_host_addresses != 0, has_fast_tf32};
  return kSuccess;
}

// A GPU that allows no context refuses one as a busy one does, and no wait would help.
Code Retain(const cuda::Api& api, int device, void** context) {
  const Code code = api.cuDevicePrimaryCtxRetain(context, device);
  if (code == kSuccess) return code;
  int mode = 0;
  api.cuDeviceGetAttribute(&mode, cuda::kComputeModeAttribute, device);
  return mode == cuda::kProhibitedMode ? kNotPermitted : code;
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
  driver.retain = [api](int device, void** made) { return Retain(api, device, made); };
  driver.make_current = [api](int, void* context) { return api.cuCtxSetCurrent(context); };
  driver.release = api.cuDevicePrimaryCtxRelease_v2;
  driver.reset = api.cuDevicePrimaryCtxReset_v2;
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
    case cuda::kUnknown:
      return access("/dev/nvidia-uvm", F_OK) == 0
                 ? status
                 : with("/dev/nvidia-uvm is missing, so run `nvidia-modprobe -u -c 0` as root");
    default:
      return status;
  }
}

struct Started {
  cuda::Api api;
  Driver driver;
  std::vector<int> devices;  // By ordinal.
};

absl::StatusOr<Started> StartDriver(const Folders& folders) {
  const absl::StatusOr<SharedLibrary> library = OpenFirst(folders, {"libcuda.so.1"});
  if (!library.ok()) {
    return absl::NotFoundError(
        absl::StrCat(library.status().message(), "; for an NVIDIA GPU, install its driver"));
  }
  Started started;
  const Driver& driver = started.driver;
  HETD_RETURN_IF_ERROR(Bind(*library, started.api, started.driver));
  HETD_RETURN_IF_ERROR(Initialise(driver));
  int count = 0;
  Code code = driver.count_devices(&count);
  for (int ordinal = 0; ordinal < count && code == kSuccess; ++ordinal) {
    code = driver.device_at(&started.devices.emplace_back(), ordinal);
  }
  HETD_RETURN_IF_ERROR(driver.ToStatus(code, "finding a GPU"));
  return started;
}

backends::BackendPaths CudaPaths(const backends::BackendOptions&) {
  backends::BackendPaths paths = backends::NvidiaPaths();
  for (const std::string& folder : CudaFolders()) {
    if (!folder.empty()) paths.readable.push_back(folder);
  }
  return paths;
}

absl::StatusOr<backends::Devices> DiscoverCuda(const backends::BackendOptions& options) {
  backends::MoveDriverCache("CUDA_CACHE_PATH", options, "cuda");
  // Streams beyond this number share the hardware's queues, and wait for each other's work.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "16", /*replace=*/0);
  HETD_ASSIGN_OR_RETURN(Vendor vendor, OpenCuda());
  return FindDevices(std::move(vendor), options);
}

}  // namespace

backends::Backend CudaBackend() {
  return {.name = "cuda", .paths = CudaPaths, .discover = DiscoverCuda};
}

const Folders& CudaFolders() {
  static const Folders& folders = *new Folders(
      FindToolkitFolders({.named = {Variable("CUDA_HOME"), Variable("CUDA_PATH"), "/usr/local/cuda",
                                    "/usr/local/cuda-13", "/usr/local/cuda-12"},
                          .at_hand = EnvironmentPrefixes(),
                          .stems = {"libcuda.", "libnvrtc", "libcublas", "libcusolver",
                                    "libcusparse", "libnvJitLink"}}));
  return folders;
}

absl::StatusOr<Vendor> OpenCuda(const Folders& folders) {
  HETD_ASSIGN_OR_RETURN(Started started, StartDriver(folders));
  auto& [api, driver, devices] = started;
  int version = 0;  // 13000 for 13.0.
  HETD_RETURN_IF_ERROR(driver.ToStatus(api.cuDriverGetVersion(&version), "cuDriverGetVersion"));

  std::vector<std::string> targets;
  for (const int device : devices) {
    if (Traits traits; driver.traits(device, &traits) == kSuccess) targets.push_back(traits.target);
  }
  HETD_ASSIGN_OR_RETURN(auto found, OpenToolkit(folders, version / 1000, targets));
  auto& [toolkit, compiler] = found;
  MathLibraries::Names names = {
      .blas_sonames = {absl::StrCat("libcublas.so.", toolkit.major)},
      .blas_prefix = "cublas",
      .blas_suffix = "_v2",
      .solver_sonames = {absl::StrCat("libcusolver.so.", toolkit.solver_major)},
      .solver_prefix = "cusolverDn",
      .enums = cuda::kBlasEnums};
  return Vendor{"cuda",
                std::move(driver),
                std::move(compiler),
                std::make_unique<MathLibraries>(folders, std::move(names)),
                {"cuBLAS", "cuSOLVER", kWhereFrom}};
}

absl::StatusOr<std::map<std::string, std::string>> CudaUuids() {
  HETD_ASSIGN_OR_RETURN(const Started started, StartDriver(CudaFolders()));
  std::map<std::string, std::string> uuids;
  for (int ordinal = 0; ordinal < std::ssize(started.devices); ++ordinal) {
    cuda::Uuid uuid{};
    HETD_RETURN_IF_ERROR(started.driver.ToStatus(
        started.api.cuDeviceGetUuid_v2(&uuid, started.devices[ordinal]), "cuDeviceGetUuid"));
    std::string text = absl::BytesToHexString({uuid.bytes, sizeof uuid.bytes});
    for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, "-");
    uuids[absl::StrCat("cuda", ordinal)] = text;
  }
  return uuids;
}

absl::StatusOr<Compiler> OpenNvrtc() {
  HETD_ASSIGN_OR_RETURN(auto found, OpenToolkit(CudaFolders(), kToolkits[0].major, {}));
  return std::move(found.second);
}

}  // namespace hetd::gpu
