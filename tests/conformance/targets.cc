#include "tests/conformance/targets.h"

#include <algorithm>
#include <utility>

#include "kernels/backends/cpu/backend.h"
#include "kernels/backends/opencl/backend.h"
#include "tests/conformance/opencl_quirks.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

using scheduler::MemoryMode;

Target OpenCl(const char* name, MemoryMode mode) {
  return {name, DiscoverQuirkyOpenCl, dense::PortableVariants, mode,
          [](scheduler::Device&) { OpenClQuirks().is_lost = true; }};
}

absl::StatusOr<backends::Devices> OpenClWithoutBlas(const backends::BackendOptions& options) {
  return opencl::Discover(options, {.blas = "libhetd-absent.so"});
}

}  // namespace

std::vector<Target> Targets() {
  return {
      {"cpu", cpu::CpuBackend().discover, dense::CpuVariants},
      OpenCl("opencl", MemoryMode::kCopy),
      OpenCl("opencl_in_place", MemoryMode::kInPlace),
      OpenCl("opencl_coarse_svm", MemoryMode::kCoarseSvm),
      OpenCl("opencl_fine_svm", MemoryMode::kFineSvm),
      {"opencl_without_clblast", OpenClWithoutBlas, dense::PortableVariants},
  };
}

void TargetTest::SetUp() {
  absl::StatusOr<backends::Devices> devices =
      GetParam().discover({.named = true, .cache_directory = test::SharedKernelCache()});
  if (absl::IsNotFound(devices.status())) GTEST_SKIP() << devices.status().message();
  ASSERT_OK(devices);
  device_ = std::move(devices->front());
  if (!device_->info().is_host) {
    if (std::ranges::count(device_->info().memory_modes, GetParam().memory_mode) == 0) {
      GTEST_SKIP() << device_->info().model << " lacks this memory mode";
    }
    device_->SetMemoryMode(GetParam().memory_mode);
  }
  ASSERT_OK_AND_ASSIGN(queue_, device_->CreateQueue());
}

}  // namespace hetd::conformance
