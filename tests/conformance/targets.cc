#include "tests/conformance/targets.h"

#include <algorithm>
#include <utility>

#include "kernels/backends/cpu/backend.h"
#include "kernels/backends/gpu/cuda.h"
#include "kernels/backends/gpu/hip.h"
#include "kernels/backends/opencl/backend.h"
#include "tests/conformance/opencl_quirks.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/doubles/level_zero/setup.h"
#include "tests/support/files.h"
#include "tests/support/ran_on.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

using scheduler::MemoryMode;

Target OpenCl(const char* name, MemoryMode mode) {
  return {name, DiscoverQuirkyOpenCl, mode,
          [](scheduler::Device&) { OpenClQuirks().is_lost = true; }};
}

absl::StatusOr<backends::Devices> OpenClWithoutBlas(const backends::BackendOptions& options) {
  return opencl::Discover(options, {.blas = "libhetd-absent.so"});
}

template <doubles::GpuDouble (*vendor)()>
Target OnDouble(const char* name, bool with_blas, scheduler::MemoryMode mode) {
  using Options = const backends::BackendOptions&;
  return {name,
          with_blas
              ? +[](Options options) { return vendor().Discover(options); }
              : +[](Options options) { return vendor().Discover(options, "", {"blas", "solver"}); },
          mode, [](scheduler::Device&) { vendor().engine().Lose(0); }};
}

absl::StatusOr<backends::Devices> LevelZeroDouble(const backends::BackendOptions& options) {
  return doubles::DiscoverLevelZeroDouble(options);
}

// Like a laptop's GPU on an old driver.
absl::StatusOr<backends::Devices> PlainLevelZeroDouble(const backends::BackendOptions& options) {
  return doubles::DiscoverLevelZeroDouble(options, "f64=0 copy_engine=0 import=0 mapping=0");
}

void LoseLevelZeroDouble(scheduler::Device&) { doubles::LevelZeroDriver().Lose(0); }

}  // namespace

std::vector<Target> Targets() {
  using doubles::GpuDouble;
  using enum MemoryMode;
  return {
      {"cpu", cpu::CpuBackend().discover},

      {"cuda", gpu::CudaBackend().discover},
      {"cuda_in_place", gpu::CudaBackend().discover, kInPlace},
      OnDouble<GpuDouble::Cuda>("cuda_double", /*with_blas=*/true, kCopy),
      OnDouble<GpuDouble::Cuda>("cuda_double_in_place_without_blas", /*with_blas=*/false, kInPlace),

      {"hip", gpu::HipBackend().discover},
      {"hip_in_place", gpu::HipBackend().discover, kInPlace},
      OnDouble<GpuDouble::Hip>("hip_double_in_place", /*with_blas=*/true, kInPlace),
      OnDouble<GpuDouble::Hip>("hip_double_without_blas", /*with_blas=*/false, kCopy),

      {"level_zero", doubles::DiscoverRealLevelZero},
      {"level_zero_in_place", doubles::DiscoverRealLevelZero, kInPlace},
      {"level_zero_double", LevelZeroDouble, kCopy, LoseLevelZeroDouble},
      {"level_zero_double_in_place", LevelZeroDouble, kInPlace, LoseLevelZeroDouble},
      {"level_zero_double_without_f64", PlainLevelZeroDouble, kCopy, LoseLevelZeroDouble},

      OpenCl("opencl", kCopy),
      OpenCl("opencl_in_place", kInPlace),
      OpenCl("opencl_coarse_svm", kCoarseSvm),
      OpenCl("opencl_fine_svm", kFineSvm),
      {"opencl_without_clblast", OpenClWithoutBlas},
  };
}

void TargetTest::SetUp() {
  absl::StatusOr<backends::Devices> devices =
      GetParam().discover({.named = true, .cache_directory = test::SharedKernelCache()});
  if (absl::IsNotFound(devices.status())) GTEST_SKIP() << devices.status().message();
  ASSERT_OK(devices);
  device_ = std::move(devices->front());
  test::SayRanOn(device_->info().model);
  if (!device_->info().is_host) {
    if (std::ranges::count(device_->info().memory_modes, GetParam().memory_mode) == 0) {
      GTEST_SKIP() << device_->info().model << " lacks this memory mode";
    }
    device_->SetMemoryMode(GetParam().memory_mode);
  }
  ASSERT_OK_AND_ASSIGN(queue_, device_->CreateQueue());
}

}  // namespace hetd::conformance
