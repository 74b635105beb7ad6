// What is particular to CUDA and HIP, on the doubles of their libraries.

#include <unistd.h>

#include <cstddef>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "kernels/backends/gpu/driver.h"
#include "tests/conformance/pages.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::gpu {
namespace {

using absl::StatusCode;
using doubles::GpuDouble;
using doubles::Memory;
using scheduler::MemoryMode;
using test::FailsWith;

constexpr int64_t kMebibyte = 1 << 20;
constexpr char kIncrement[] = "KERNEL void increment(GLOBAL int* x) { ++x[GROUP_ID(0)]; }";

class GpuTest : public testing::TestWithParam<GpuDouble> {
 protected:
  void SetUp() override { ASSERT_OK(Start("")); }

  // As a new job would, with the same cache.
  absl::Status Start(const std::string& settings, const std::vector<std::string>& missing = {}) {
    devices_.clear();
    HETD_ASSIGN_OR_RETURN(
        devices_, GetParam().Discover({.cache_directory = cache_.path()}, settings, missing));
    return absl::OkStatus();
  }

  static bool is_cuda() { return GetParam().backend() == "cuda"; }
  static const char* Named(const char* cuda, const char* hip) { return is_cuda() ? cuda : hip; }
  int64_t Calls(const char* cuda, const char* hip) const { return driver_.calls(Named(cuda, hip)); }
  scheduler::Device& device() { return *devices_.front(); }

  doubles::Driver& driver_ = GetParam().engine();
  test::TemporaryDirectory cache_;
  backends::Devices devices_;
};

TEST_P(GpuTest, SaysWhyItHasNoDevice) {
  EXPECT_THAT(Start("", {"libcuda", "amdhip"}), FailsWith(StatusCode::kNotFound, "install"));
  EXPECT_THAT(Start("", {"rtc"}), FailsWith(StatusCode::kNotFound, "rtc.so"));
  EXPECT_THAT(Start("devices=0"),
              FailsWith(StatusCode::kNotFound, Named("nvidia-smi", "/dev/kfd")));
  if (!is_cuda()) return;
  EXPECT_THAT(Start("fail=cuInit:1:34"), FailsWith(StatusCode::kNotFound, "stub"));
  EXPECT_THAT(Start("fail=cuInit:1:304"), FailsWith(StatusCode::kInternal, "sandbox"));
  EXPECT_THAT(Start("version=12040", {"rtc.so.12"}),
              FailsWith(StatusCode::kNotFound, "libnvrtc.so.12"));
  EXPECT_THAT(Start("compute=70", {"rtc.so.12"}),
              FailsWith(StatusCode::kFailedPrecondition, "sm_70"));
}

TEST_P(GpuTest, DescribesItsDevicesWithoutAContext) {
  ASSERT_OK(Start("devices=2 memory_mib=80"));
  ASSERT_EQ(devices_.size(), 2);
  const scheduler::DeviceInfo& info = devices_[1]->info();
  EXPECT_EQ(info.name, Named("cuda1", "hip1"));
  EXPECT_THAT(info.model, testing::HasSubstr("not a GPU"));
  EXPECT_EQ(info.pci_address, Named("ffff:ca:01.0", "ffff:a0:01.0"));
  EXPECT_EQ(info.memory_bytes, 70 * kMebibyte);
  EXPECT_EQ(Calls("cuDevicePrimaryCtxRetain", "hipSetDevice"), 0);
}

TEST_P(GpuTest, PoolsMemoryAndGivesItBackWhenItIsInTheWay) {
  ASSERT_OK(Start("memory_mib=128"));
  std::vector<std::unique_ptr<scheduler::Memory>> held(1000);
  for (auto& memory : held) memory = device().Allocate(10'000).value();
  held.clear();
  EXPECT_OK(device().Allocate(32 * kMebibyte));  // The freed blocks have joined.
  EXPECT_EQ(Calls("cuMemAlloc_v2", "hipMalloc"), 1);
  EXPECT_EQ(Calls("cuMemFree_v2", "hipFree"), 0);

  EXPECT_OK(device().Allocate(112 * kMebibyte));
  devices_.clear();
  EXPECT_EQ(driver_.memory().Total(Memory::Kind::kDevice), 0);
}

TEST_P(GpuTest, ACopyMayRunThroughPinnedAndPageableMemory) {
  constexpr int64_t kPitch = 1000, kWidth = 700, kColumns = 40;
  conformance::Pages<uint8_t> host(kPitch * kColumns), back(host.size());
  std::iota(host.begin(), host.end(), 0);
  auto* const bytes = reinterpret_cast<std::byte*>(host.data());
  ASSERT_OK_AND_ASSIGN(auto first, device().Attach(bytes + 5000, 9100));
  ASSERT_OK_AND_ASSIGN(auto second, device().Attach(bytes + 14'100, 13'333));
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(kWidth * kColumns));
  ASSERT_OK_AND_ASSIGN(const auto queue, device().CreateQueue());
  EXPECT_OK(queue->Upload({bytes, kPitch}, {memory.get(), 0, kWidth}, {kWidth, kColumns}));
  EXPECT_OK(queue->Download({memory.get(), 0, kWidth},
                            {reinterpret_cast<std::byte*>(back.data()), kPitch},
                            {kWidth, kColumns}));
  ASSERT_OK(queue->Finish());
  for (int64_t i = 0; i < std::ssize(host); ++i) {
    ASSERT_EQ(back[i], i % kPitch < kWidth ? host[i] : 0) << i;
  }
  first.reset();
  second.reset();
  EXPECT_EQ(driver_.memory().Total(Memory::Kind::kPinned), 0);
}

TEST_P(GpuTest, DevicesSharePinsAndARefusalLeavesNone) {
  ASSERT_OK(Start("devices=2"));
  conformance::Pages<std::byte> host(4 * getpagesize());
  const char* pin = Named("cuMemHostRegister_v2", "hipHostRegister");
  {
    ASSERT_OK_AND_ASSIGN(const auto one, devices_[0]->Attach(host.data(), std::ssize(host)));
    ASSERT_OK_AND_ASSIGN(const auto other, devices_[1]->Attach(host.data(), std::ssize(host)));
    EXPECT_EQ(driver_.calls(pin), 1);
  }
  driver_.Inject({pin, is_cuda() ? 2 : 1, kOutOfMemory});
  EXPECT_THAT(device().Attach(&host[8], std::ssize(host) - 8),
              FailsWith(StatusCode::kResourceExhausted, "pinning"));
  EXPECT_EQ(driver_.memory().Total(Memory::Kind::kPinned), 0);
}

TEST_P(GpuTest, AFaultLosesOneDeviceAndARefusalNone) {
  ASSERT_OK(Start("devices=2"));
  const auto increment = [&](int number, Code fault) {
    scheduler::Device& on = *devices_[number];
    HETD_ASSIGN_OR_RETURN(const auto memory, on.Allocate(sizeof(int)));
    HETD_ASSIGN_OR_RETURN(const auto queue, on.CreateQueue());
    HETD_ASSIGN_OR_RETURN(scheduler::Program* const program, on.Load("", kIncrement));
    if (fault != kSuccess) {
      driver_.Inject({Named("cuLaunchKernel", "hipModuleLaunchKernel"), 1, fault});
    }
    HETD_RETURN_IF_ERROR(queue->Launch(*program, "increment", {}, {memory.get()}));
    return queue->Finish();
  };
  EXPECT_THAT(increment(0, kLaunchOutOfResources),
              FailsWith(StatusCode::kInvalidArgument, "increment"));
  EXPECT_OK(increment(0, kSuccess));
  EXPECT_THAT(increment(0, kIllegalAddress),
              FailsWith(StatusCode::kAborted, Named("ILLEGAL_ADDRESS", "IllegalAddress")));
  EXPECT_THAT(increment(0, kSuccess), FailsWith(StatusCode::kAborted, "lost"));
  EXPECT_OK(increment(1, kSuccess));
}

TEST_P(GpuTest, ALaterJobCompilesOnlyForAnotherDevice) {
  const auto compilations = [&](const std::string& settings) {
    EXPECT_OK(Start(settings));
    EXPECT_OK(device().Load("", kIncrement));
    return Calls("nvrtcCompileProgram", "hiprtcCompileProgram");
  };
  EXPECT_EQ(compilations(""), 1);
  EXPECT_EQ(compilations(""), 0);
  EXPECT_EQ(compilations("compute=80"), is_cuda() ? 1 : 0);
}

TEST_P(GpuTest, WorksInPlaceOnlyWhereItSeesARangeWhole) {
  ASSERT_OK(Start("host_addresses=0"));
  EXPECT_EQ(std::ranges::count(device().info().memory_modes, MemoryMode::kInPlace), !is_cuda());
}

INSTANTIATE_TEST_SUITE_P(Double, GpuTest, testing::Values(GpuDouble::Cuda(), GpuDouble::Hip()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hetd::gpu
