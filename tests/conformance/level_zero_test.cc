// What is particular to Level Zero, on the double of its driver.
#include <unistd.h>

#include <vector>

#include "kernels/backends/level_zero/api.h"
#include "kernels/backends/level_zero/backend.h"
#include "kernels/backends/level_zero/copy_pieces.h"
#include "tests/doubles/level_zero/setup.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::level_zero {
namespace {

using absl::StatusCode;
using doubles::Memory;
using scheduler::MemoryMode;
using test::FailsWith;
using testing::ElementsAre;

constexpr int64_t kMebibyte = 1 << 20;
constexpr char kIncrement[] = "KERNEL void increment(GLOBAL int* x) { ++x[GROUP_ID(0)]; }";

class LevelZeroTest : public testing::Test {
 protected:
  void SetUp() override {
    const absl::Status status = Start("");
    if (absl::IsNotFound(status)) GTEST_SKIP() << status.message();
    ASSERT_OK(status);
  }

  // As a new job would, with the same cache.
  absl::Status Start(const std::string& settings) {
    devices_.clear();
    HETD_ASSIGN_OR_RETURN(
        devices_, doubles::DiscoverLevelZeroDouble({.cache_directory = cache_.path()}, settings));
    return absl::OkStatus();
  }

  absl::Status Increment(scheduler::Queue& queue, scheduler::Memory& x, int64_t words) {
    HETD_ASSIGN_OR_RETURN(scheduler::Program* const program, device().Load("", kIncrement));
    return queue.Launch(*program, "increment", {.groups = {words, 1, 1}}, {&x});
  }

  scheduler::Device& device() { return *devices_.front(); }

  doubles::Driver& driver_ = doubles::LevelZeroDriver();
  test::TemporaryDirectory cache_;
  backends::Devices devices_;
};

TEST_F(LevelZeroTest, SaysWhyItHasNoDevice) {
  EXPECT_THAT(Discover({}, {.loader = "libhetd-absent.so"}),
              FailsWith(StatusCode::kNotFound, "libze1"));
  EXPECT_THAT(Discover({}, {.compiler = "libhetd-absent.so"}),
              FailsWith(StatusCode::kNotFound, "offline compiler"));
  EXPECT_THAT(Start("devices=0"), FailsWith(StatusCode::kNotFound, "/dev/dri"));
}

// A thread that spins asks millions of times a second. However slow the machine, one that sleeps
// asks a few hundred times after its first 200 µs.
TEST_F(LevelZeroTest, SleepsThroughALongWait) {
  ASSERT_OK(Start("late_ms=200"));
  ASSERT_OK_AND_ASSIGN(const auto queue, device().CreateQueue());
  ASSERT_OK_AND_ASSIGN(const auto event, queue->Record());
  ASSERT_OK(event->Wait());
  EXPECT_LT(driver_.calls("zeEventQueryStatus"), 20'000);
  EXPECT_EQ(driver_.calls("zeEventHostSynchronize"), 0);
}

TEST_F(LevelZeroTest, AWaitEndsWhenTheDeviceHasHung) {
  ASSERT_OK(Start("events_report_loss=0"));
  ASSERT_OK_AND_ASSIGN(const auto queue, device().CreateQueue());
  ASSERT_OK_AND_ASSIGN(const auto event, queue->Record());
  driver_.Lose(0);
  EXPECT_THAT(event->Wait(), FailsWith(StatusCode::kAborted, "queued work"));
}

TEST_F(LevelZeroTest, DescribesEachDeviceThatAnswersAndMakesNoContext) {
  ASSERT_OK(Start("devices=3 f64=0 memory_mib=5 fail=zeDeviceGetProperties:2:1"));
  ASSERT_EQ(devices_.size(), 2);
  const scheduler::DeviceInfo& info = devices_[1]->info();
  EXPECT_EQ(info.name, "level-zero1");
  EXPECT_THAT(info.model, testing::HasSubstr("double"));
  EXPECT_EQ(info.pci_address, "fffc:3c:00.0");
  EXPECT_EQ(info.memory_bytes, 5 * kMebibyte);
  EXPECT_FALSE(info.has_f64);
  EXPECT_THAT(info.memory_modes, ElementsAre(MemoryMode::kCopy, MemoryMode::kInPlace));
  EXPECT_EQ(driver_.calls("zeContextCreate"), 0);

  for (const char* lack : {"mapping=0", "host_atomics=0"}) {
    ASSERT_OK(Start(lack));
    EXPECT_THAT(device().info().memory_modes, ElementsAre(MemoryMode::kCopy)) << lack;
  }
}

TEST_F(LevelZeroTest, KernelsAndTheCopyEngineTakeTurns) {
  constexpr int64_t kWords = 1 << 15, kBytes = kWords * sizeof(int);
  constexpr int kRounds = 50;  // More events than one pool has.
  std::vector<int> x(kWords, 0);
  const scheduler::HostRegion host = {reinterpret_cast<std::byte*>(x.data()), kBytes};
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(kBytes));
  ASSERT_OK_AND_ASSIGN(const auto queue, device().CreateQueue());
  for (int round = 0; round < kRounds; ++round) {
    EXPECT_OK(queue->Upload(host, {memory.get(), 0, kBytes}, {kBytes, 1}));
    EXPECT_OK(Increment(*queue, *memory, kWords));
    EXPECT_OK(queue->Download({memory.get(), 0, kBytes}, host, {kBytes, 1}));
    EXPECT_OK(queue->Record());  // Dropped while the lists still use it.
  }
  ASSERT_OK(queue->Finish());
  EXPECT_TRUE(x == std::vector<int>(kWords, kRounds));
  EXPECT_EQ(driver_.calls("copy engine"), 2 * kRounds);
}

TEST_F(LevelZeroTest, WhatIsAppendedToTheNativeListIsOrderedWithTheRest) {
  ASSERT_OK_AND_ASSIGN(const Api api, Api::Open(Libraries().loader));
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(sizeof(int)));
  ASSERT_OK_AND_ASSIGN(const auto queue, device().CreateQueue());
  const auto copy = [&](void* to, const void* from) {
    return HETD_ZE_CALL(api, zeCommandListAppendMemoryCopy,
                        static_cast<ze_command_list_handle_t>(queue->native()), to, from,
                        sizeof(int), nullptr, 0, nullptr);
  };
  int x = 41;
  EXPECT_OK(copy(memory->native(), &x));
  EXPECT_OK(Increment(*queue, *memory, 1));
  EXPECT_OK(copy(&x, memory->native()));
  ASSERT_OK(queue->Finish());
  EXPECT_EQ(x, 42);
}

TEST_F(LevelZeroTest, KeepsFreedMemoryUntilItIsInTheWay) {
  ASSERT_OK(Start("memory_mib=64"));
  for (int i = 0; i < 3; ++i) EXPECT_OK(device().Allocate(1000 + i));
  EXPECT_EQ(driver_.calls("zeMemAllocDevice"), 1);

  driver_.Inject({"zeContextMakeMemoryResident", 1, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY});
  EXPECT_OK(device().Allocate(40 * kMebibyte));
  EXPECT_OK(device().Allocate(64 * kMebibyte));
  devices_.clear();
  EXPECT_EQ(driver_.memory().Total(Memory::Kind::kDevice), 0);
}

TEST_F(LevelZeroTest, PassesTheLimitOfOneAllocationWhereTheDriverLetsIt) {
  {
    ASSERT_OK_AND_ASSIGN(const auto large, device().Allocate(device().info().memory_bytes / 2));
    ASSERT_OK_AND_ASSIGN(const auto queue, device().CreateQueue());
    EXPECT_OK(Increment(*queue, *large, 1));
    EXPECT_OK(queue->Finish());
  }
  ASSERT_OK(Start("relaxed_limits=0"));
  EXPECT_THAT(device().Allocate(device().info().memory_bytes / 2),
              FailsWith(StatusCode::kResourceExhausted, "UNSUPPORTED_SIZE"));
}

TEST_F(LevelZeroTest, AStridedCopyIsOneCommandOnceItsPagesAreAttached) {
  std::vector<std::byte> host(100);
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(100));
  ASSERT_OK_AND_ASSIGN(const auto queue, device().CreateQueue());
  const auto upload = [&] {
    EXPECT_OK(queue->Upload({host.data(), 20}, {memory.get(), 0, 8}, {8, 5}));
    EXPECT_OK(queue->Finish());
  };
  upload();
  ASSERT_OK_AND_ASSIGN(const auto attached, device().Attach(host.data(), 88));
  upload();
  EXPECT_EQ(driver_.calls("zeCommandListAppendMemoryCopy"), 5);
  EXPECT_EQ(driver_.calls("zeCommandListAppendMemoryCopyRegion"), 1);
}

TEST_F(LevelZeroTest, DevicesShareMappingsAndANeighbourKeepsOnlyTheCommonPage) {
  ASSERT_OK(Start("devices=2"));
  for (const auto& each : devices_) each->SetMemoryMode(MemoryMode::kInPlace);
  const int64_t page = getpagesize();
  std::vector<std::byte> host(8 * page);
  std::byte* const start = &host[page - reinterpret_cast<uintptr_t>(host.data()) % page];
  const auto mapped_pages = [&] { return driver_.memory().Total(Memory::Kind::kPinned) / page; };

  ASSERT_OK_AND_ASSIGN(auto first, devices_[0]->Attach(start, 4 * page + 8));
  ASSERT_OK_AND_ASSIGN(auto again, devices_[1]->Attach(start, 4 * page + 8));
  ASSERT_OK_AND_ASSIGN(auto neighbour, devices_[0]->Attach(start + 4 * page + 8, 8));
  first = nullptr;
  EXPECT_EQ(mapped_pages(), 5);
  again = nullptr;
  EXPECT_EQ(mapped_pages(), 1);

  driver_.Inject({"zeMemAllocHost", 2, ZE_RESULT_ERROR_INVALID_ARGUMENT});
  EXPECT_THAT(device().Attach(start, 6 * page), FailsWith(StatusCode::kInvalidArgument, "mapping"));
  EXPECT_EQ(mapped_pages(), 1);
  neighbour = nullptr;
  EXPECT_EQ(mapped_pages(), 0);
}

TEST_F(LevelZeroTest, AMappingAtAnotherAddressIsGivenBack) {
  ASSERT_OK(Start("same_address=0"));
  device().SetMemoryMode(MemoryMode::kInPlace);
  std::vector<std::byte> host(100);
  EXPECT_THAT(device().Attach(host.data(), 100), FailsWith(StatusCode::kUnimplemented, "address"));
  EXPECT_EQ(driver_.memory().Total(Memory::Kind::kHost), 0);
}

TEST_F(LevelZeroTest, ALostDeviceAbortsItsWork) {
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(sizeof(int)));
  ASSERT_OK_AND_ASSIGN(const auto queue, device().CreateQueue());
  driver_.Lose(0);
  EXPECT_OK(Increment(*queue, *memory, 1));
  EXPECT_THAT(queue->Finish(), FailsWith(StatusCode::kAborted, "DEVICE_LOST"));
  EXPECT_THAT(device().Allocate(64 * kMebibyte), FailsWith(StatusCode::kAborted, "DEVICE_LOST"));
}

TEST_F(LevelZeroTest, ALaterJobRunsNeitherCompilerUnlessTheDriverHasChanged) {
  const auto compilations = [&](const std::string& settings) {
    EXPECT_OK(Start(settings));
    EXPECT_OK(device().Load("", kIncrement));
    return driver_.calls("oclocInvoke") + driver_.calls("SPIR-V compiler");
  };
  EXPECT_EQ(compilations(""), 2);
  EXPECT_EQ(compilations(""), 0);
  EXPECT_EQ(compilations("version=2"), 2);
  EXPECT_EQ(compilations("f64=0"), 2);
  EXPECT_EQ(compilations("fail=zeModuleCreate:1:" +
                         std::to_string(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY)),
            2);
}

TEST(LevelZeroCopyTest, NoRegionOutgrowsItsOffsets) {
  const auto pieces = [](int64_t pitch, scheduler::Extent extent) {
    std::vector<std::pair<int64_t, int64_t>> found;  // The first column, and how many.
    static std::byte origin;
    EXPECT_OK(ForEachPiece({&origin, pitch, &origin, extent.column_bytes, extent}, true,
                           [&](const StridedCopy& piece) {
                             found.emplace_back((piece.from - &origin) / pitch,
                                                piece.extent.columns);
                             return absl::OkStatus();
                           }));
    return found;
  };
  using testing::Pair;
  EXPECT_THAT(pieces(kMebibyte, {8, 5000}),
              ElementsAre(Pair(0, 2047), Pair(2047, 2047), Pair(4094, 906)));
  EXPECT_THAT(pieces(5000 * kMebibyte, {8, 2}), ElementsAre(Pair(0, 1), Pair(1, 1)));
  EXPECT_THAT(pieces(kMebibyte, {kMebibyte, 5000}), ElementsAre(Pair(0, 1)));
  EXPECT_THAT(pieces(8, {0, 3}), ElementsAre());
}

}  // namespace
}  // namespace hetd::level_zero
