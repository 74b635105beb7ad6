#include "tests/conformance/targets.h"

#include <algorithm>
#include <utility>

#include "kernels/backends/cpu/backend.h"
#include "kernels/backends/opencl/backend.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

absl::StatusOr<backends::Devices> OpenClWithoutBlas(const backends::BackendOptions& options) {
  return opencl::Discover(options, {.blas = "libhetd-absent.so"});
}

}  // namespace

std::vector<Target> Targets() {
  return {
      {"cpu", cpu::CpuBackend().discover, dense::CpuVariants},
      {"opencl", opencl::OpenClBackend().discover, dense::PortableVariants},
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
