// The doubles prove something only if the engine is as unforgiving as it claims to be.
#include <array>
#include <future>

#include "tests/doubles/engine/driver.h"
#include "tests/doubles/engine/module.h"
#include "tests/doubles/engine/queue.h"
#include "tests/support/status_matchers.h"

namespace hetd::doubles {
namespace {

using absl::StatusCode;
using test::FailsWith;

class EngineTest : public testing::Test {
 protected:
  EngineTest() { driver_.Configure({}); }

  // Holds up the queue until the result is destroyed.
  std::promise<void> Block() {
    std::promise<void> gate;
    queue_.Enqueue([opened = gate.get_future().share()] {
      opened.wait();
      return absl::OkStatus();
    });
    return gate;
  }

  Driver& driver_ = Driver::Of("TEST");
  Queue queue_{driver_, 0};
};

TEST_F(EngineTest, TheHostCannotTouchDeviceMemory) {
  ASSERT_OK_AND_ASSIGN(void* const memory, driver_.Allocate(0, 8));
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(*static_cast<volatile char*>(memory) = 1, "");
}

TEST_F(EngineTest, MemoryIsLimitedAndCopiesAreChecked) {
  driver_.Configure({.devices = 2, .memory_bytes = 100});
  ASSERT_OK_AND_ASSIGN(void* const memory, driver_.Allocate(1, 60));
  EXPECT_THAT(driver_.Allocate(1, 41), FailsWith(StatusCode::kResourceExhausted, ""));

  std::array<char, 100> host{};
  EXPECT_THAT(queue_.Copy({memory, host.data(), 21, 2, 40, 21}),
              FailsWith(StatusCode::kInvalidArgument, "overrun"));
  ASSERT_OK(driver_.memory().Pin(&host[10], 10));
  EXPECT_THAT(driver_.memory().Pin(host.data(), 11), FailsWith(StatusCode::kAlreadyExists, ""));
  EXPECT_OK(driver_.memory().Release(Memory::Kind::kPinned, &host[10]));

  {
    const auto gate = Block();
    ASSERT_OK(queue_.Copy({memory, host.data(), 20, 2, 40, 20}));
    ASSERT_OK(driver_.memory().Release(Memory::Kind::kDevice, memory));
  }
  EXPECT_THAT(queue_.Finish(), FailsWith(StatusCode::kInvalidArgument, "freed"));
}

TEST_F(EngineTest, AQueueAwaitsAnother) {
  Queue other(driver_, 0);
  int first = 1, second = 0, third = 0;
  {
    const auto gate = Block();
    ASSERT_OK(queue_.Copy({&second, &first, sizeof first}));
    other.Await(queue_.Record());
    ASSERT_OK(other.Copy({&third, &second, sizeof first}));
    EXPECT_EQ(other.Record().Poll(), absl::StatusOr<bool>(false));
  }
  EXPECT_OK(other.Finish());
  EXPECT_EQ(third, 1);
}

TEST_F(EngineTest, FaultsComeAtTheirCall) {
  ASSERT_OK_AND_ASSIGN(const Settings settings, Settings::Parse("fail=f:2:7 lose=g:1 extra=3"));
  driver_.Configure(settings);
  EXPECT_THAT((std::array{driver_.Enter("f"), driver_.Enter("f"), driver_.Enter("f")}),
              testing::ElementsAre(0, 7, 0));
  EXPECT_EQ(driver_.option("extra", 0), 3);
  EXPECT_OK(queue_.Finish());
  driver_.Enter("g");
  EXPECT_THAT(queue_.Finish(), FailsWith(StatusCode::kUnavailable, "lost"));
  EXPECT_THAT(Settings::Parse("fail=f"), FailsWith(StatusCode::kInvalidArgument, "fail=f"));
}

TEST_F(EngineTest, RunsGroupsInEachDialect) {
  constexpr char kCuda[] = R"(extern "C" __global__ void mirror(int* x, double scale, int* sum) {
    __shared__ int staged[4];
    const int at = blockIdx.y * blockDim.x + threadIdx.x;
    staged[threadIdx.x] = x[at];
    __syncthreads();
    atomicAdd(sum, x[at] = staged[3 - threadIdx.x] * sqrt(scale));
  })";
  constexpr char kOpenCl[] = R"(int Last(__local int* values, int i) { return values[3 - i]; }
  __kernel void mirror(__global int* x, double scale, __global int* sum) {
    __local int staged[2 * 2];
    const int at = get_group_id(1) * get_local_size(0) + get_local_id(0);
    staged[get_local_id(0)] = x[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(sum, x[at] = Last(staged, get_local_id(0)) * sqrt(scale));
  })";
  for (const auto& [source, dialect] :
       {std::pair<const char*, Dialect>(kCuda, Dialect::kCuda), {kOpenCl, Dialect::kOpenCl}}) {
    ASSERT_OK_AND_ASSIGN(const std::string binary, Module::Compile(source, dialect));
    ASSERT_OK_AND_ASSIGN(const Module module, Module::Load(binary));
    ASSERT_OK_AND_ASSIGN(const Kernel kernel, module.Find("mirror"));
    std::array values = {1, 2, 3, 4, 5, 6, 7, 8, 0};
    ASSERT_OK_AND_ASSIGN(void* const x, driver_.Allocate(0, sizeof values));
    const double scale = 4;
    const int* const sum = static_cast<int*>(x) + 8;
    const void* const arguments[] = {&x, &scale, &sum};
    EXPECT_OK(queue_.Copy({x, values.data(), sizeof values}));
    EXPECT_OK(queue_.Launch(kernel, {{1, 2, 1}, {4, 1, 1}}, arguments));
    EXPECT_OK(queue_.Copy({values.data(), x, sizeof values}));
    ASSERT_OK(queue_.Finish());
    EXPECT_THAT(values, testing::ElementsAre(8, 6, 4, 2, 16, 14, 12, 10, 72));
  }
  EXPECT_THAT(Module::Compile(kOpenCl, Dialect::kOpenClWithoutF64),
              FailsWith(StatusCode::kInvalidArgument, "program:2:"));
}

}  // namespace
}  // namespace hetd::doubles
