// The one list of back ends. Nothing else names them all.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

namespace hetd {
namespace backends {
struct Backend;
}

// Each back end's own header declares its function too.
namespace cpu {
backends::Backend CpuBackend();
}
namespace gpu {
backends::Backend CudaBackend();
backends::Backend HipBackend();
}  // namespace gpu
namespace level_zero {
backends::Backend LevelZeroBackend();
}
namespace opencl {
backends::Backend OpenClBackend();
}

namespace backends {

// What a program can know of a back end without linking it.
struct Traits {
  const char* name;
  // Ends the name of the function in a user's library that runs on it.
  const char* function_suffix;
  // That of the native variants of users' kernels which it compiles. Null for the host.
  const char* language = nullptr;
  // Its drivers may need NVIDIA's device files.
  bool may_drive_nvidia = false;
};

struct Registration {
  Traits traits;
  Backend (*make)();
};

// In the order that their devices are listed. A program that reads it as it runs links them all.
inline constexpr std::array kRegistry = {
    Registration{{"cpu", ""}, cpu::CpuBackend},
    Registration{{"cuda", "_cuda", "cuda", /*may_drive_nvidia=*/true}, gpu::CudaBackend},
    Registration{{"hip", "_hip", "hip"}, gpu::HipBackend},
    Registration{{"level-zero", "_level_zero", "opencl"}, level_zero::LevelZeroBackend},
    Registration{{"opencl", "_opencl", "opencl", /*may_drive_nvidia=*/true}, opencl::OpenClBackend},
};

// The same without the functions, for the daemon and all else that must link no back end.
inline constexpr auto kTraits = []() consteval {
  std::array<Traits, kRegistry.size()> traits{};
  std::ranges::transform(kRegistry, traits.begin(), &Registration::traits);
  return traits;
}();

inline std::vector<std::string> Names() {
  std::vector<std::string> names(kTraits.size());
  std::ranges::transform(kTraits, names.begin(), &Traits::name);
  return names;
}

// Needs the library hetd_backends.
std::vector<Backend> AllBackends();

}  // namespace backends
}  // namespace hetd
