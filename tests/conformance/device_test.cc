// The contract of scheduler/device.h.
#include <cstdint>
#include <iterator>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/conformance/targets.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

using scheduler::DeviceRegion;
using scheduler::Extent;
using scheduler::HostRegion;
using scheduler::Memory;
using test::FailsWith;
using Words = std::vector<int32_t>;

constexpr int64_t kWord = sizeof(int32_t);

Words Counting(int64_t size, int32_t first) {
  Words words(size);
  std::iota(words.begin(), words.end(), first);
  return words;
}

// Where a rectangle lies in an array, in words.
struct Window {
  int64_t offset = 0;
  int64_t pitch = 0;

  HostRegion In(Words& words) const {
    return {reinterpret_cast<std::byte*>(&words[offset]), pitch * kWord};
  }
  DeviceRegion In(Memory& memory) const { return {&memory, offset * kWord, pitch * kWord}; }
};

absl::Status Upload(scheduler::Queue& queue, Words& from, Memory& to) {
  const Window all = {0, std::ssize(from)};
  return queue.Upload(all.In(from), all.In(to), {all.pitch * kWord, 1});
}

absl::Status Download(scheduler::Queue& queue, Memory& from, Words& to) {
  const Window all = {0, std::ssize(to)};
  return queue.Download(all.In(from), all.In(to), {all.pitch * kWord, 1});
}

using DeviceTest = TargetTest;

TEST_P(DeviceTest, DescribesItself) {
  const scheduler::DeviceInfo& info = device().info();
  EXPECT_EQ(info.name, info.backend + "0");
  EXPECT_NE(info.model, "");
  EXPECT_GT(info.memory_bytes, 0);
  EXPECT_GE(info.workers, 1);
}

TEST_P(DeviceTest, CopiesRectanglesAndNothingElse) {
  constexpr int64_t kSize = 200;
  struct Case {
    int64_t rows, cols;
    Window from, to;
  };
  constexpr Case kCases[] = {
      {1, 1, {0, 1}, {kSize - 1, 1}}, {13, 1, {5, 13}, {3, 40}},
      {6, 7, {2, 6}, {9, 6}},        // Contiguous at both ends.
      {6, 7, {2, 6}, {31, 11}},      // At one.
      {1, 9, {40, 17}, {4, 3}},      // A row.
      {7, 5, {8, 10}, {19, 10}},     // Columns that straddle multiples of the pitch.
      {5, 4, {156, 13}, {135, 20}},  // The last column ends the array, short of a whole pitch.
  };
  ASSERT_OK_AND_ASSIGN(const auto source, device().Allocate(kSize * kWord));
  ASSERT_OK_AND_ASSIGN(const auto target, device().Allocate(kSize * kWord));
  Words values = Counting(kSize, 1);
  Words guards = Counting(kSize, -1000);
  ASSERT_OK(Upload(queue(), values, *source));

  for (const auto& [rows, cols, from, to] : kCases) {
    SCOPED_TRACE(absl::StrCat(rows, " x ", cols, " from ", from.offset, " to ", to.offset));
    Words expected = guards;
    for (int64_t j = 0; j < cols; ++j) {
      for (int64_t i = 0; i < rows; ++i) {
        expected[to.offset + i + j * to.pitch] = values[from.offset + i + j * from.pitch];
      }
    }
    const Extent extent = {rows * kWord, cols};
    Words downloaded = guards;
    Words uploaded(kSize);
    Words copied(kSize);
    EXPECT_OK(queue().Download(from.In(*source), to.In(downloaded), extent));
    EXPECT_OK(Upload(queue(), guards, *target));
    EXPECT_OK(queue().Upload(from.In(values), to.In(*target), extent));
    EXPECT_OK(Download(queue(), *target, uploaded));
    EXPECT_OK(Upload(queue(), guards, *target));
    EXPECT_OK(queue().Copy(from.In(*source), to.In(*target), extent));
    EXPECT_OK(Download(queue(), *target, copied));
    ASSERT_OK(queue().Finish());
    EXPECT_EQ(downloaded, expected);
    EXPECT_EQ(uploaded, expected);
    EXPECT_EQ(copied, expected);
  }
}

TEST_P(DeviceTest, AnEventEndsAllThatWasQueuedBeforeIt) {
  constexpr int64_t kSize = 1 << 18;
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(kSize * kWord));
  ASSERT_OK_AND_ASSIGN(const auto other_queue, device().CreateQueue());
  Words first = Counting(kSize, 1);
  Words second = Counting(kSize, 2);
  Words seen(kSize);

  ASSERT_OK(Upload(queue(), first, *memory));
  ASSERT_OK_AND_ASSIGN(const auto earlier, queue().Record());
  ASSERT_OK(Download(queue(), *memory, seen));
  ASSERT_OK(Upload(queue(), second, *memory));
  ASSERT_OK_AND_ASSIGN(const auto later, queue().Record());

  // Polling alone must get there: Record has started the work.
  for (bool done = false; !done; std::this_thread::yield()) {
    ASSERT_OK_AND_ASSIGN(done, later->Poll());
  }
  EXPECT_EQ(earlier->Poll(), absl::StatusOr<bool>(true));
  EXPECT_TRUE(seen == first);

  ASSERT_OK(Download(*other_queue, *memory, seen));
  ASSERT_OK_AND_ASSIGN(const auto last, other_queue->Record());
  std::jthread([&] { EXPECT_OK(last->Wait()); }).join();
  EXPECT_TRUE(seen == second);
}

TEST_P(DeviceTest, RefusesMoreMemoryThanItHas) {
  EXPECT_THAT(device().Allocate(int64_t{1} << 60),
              FailsWith(absl::StatusCode::kResourceExhausted, ""));
  EXPECT_OK(device().Allocate(1));
}

// What only a device with memory and programs of its own has to do.
class AcceleratorTest : public TargetTest {
 protected:
  void SetUp() override {
    TargetTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (device().info().is_host) GTEST_SKIP() << "the host has no replicas and loads no programs";
  }
};

// Uses every macro of the prelude and every type of argument but double, which is optional.
constexpr char kReverse[] = R"(
FUNCTION int Mirror(LOCAL const int* values) { return values[7 - LOCAL_ID(0)]; }

KERNEL void reverse(GLOBAL int* x, int add, INDEX high, float scale) {
  LOCAL_ARRAY int staged[8];
  const INDEX at = GROUP_ID(0) * 8 + LOCAL_ID(0);
  staged[LOCAL_ID(0)] = x[at];
  BARRIER();
  x[at] = Mirror(staged) + add + (int)(high >> 40) * (int)scale;
})";

TEST_P(AcceleratorTest, RecoversFromExhaustion) {
  const int64_t eighth = device().info().memory_bytes / 8;
  std::vector<std::unique_ptr<Memory>> held;
  absl::StatusOr<std::unique_ptr<Memory>> next = device().Allocate(eighth);
  for (; next.ok() && held.size() <= 8; next = device().Allocate(eighth)) {
    held.push_back(*std::move(next));
  }
  EXPECT_THAT(next, FailsWith(absl::StatusCode::kResourceExhausted, ""));
  ASSERT_FALSE(held.empty());
  held.pop_back();
  EXPECT_OK(device().Allocate(eighth));
}

TEST_P(AcceleratorTest, ThreadsLaunchOneProgramOnTheirOwnQueues) {
  constexpr int64_t kLaunches = 300;
  constexpr int64_t kSize = 8 * kLaunches;
  const auto work = [&](int32_t add, bool growing) {
    ASSERT_OK_AND_ASSIGN(scheduler::Program* const program, device().Load("reverse", kReverse));
    ASSERT_OK_AND_ASSIGN(const auto own, device().CreateQueue());
    ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(kSize * kWord));
    Words x = Counting(kSize, 0);
    Words expected = x;
    EXPECT_OK(Upload(*own, x, *memory));
    for (int64_t launch = 1; launch <= kLaunches; ++launch) {
      const int64_t groups = growing ? launch : 1 + launch % 7;
      EXPECT_OK(own->Launch(*program, "reverse", {{groups, 1, 1}, {8, 1, 1}},
                            {memory.get(), add, int64_t{3} << 40, 2.0F}));
      const Words before = expected;
      for (int64_t i = 0; i < 8 * groups; ++i) expected[i] = before[i ^ 7] + add + 6;
    }
    EXPECT_OK(Download(*own, *memory, x));
    ASSERT_OK(own->Finish());
    EXPECT_TRUE(x == expected);
  };
  const std::jthread second(work, 100, true);
  const std::jthread third(work, 1000, false);
  work(1, false);
}

// Long kernels, so that they overlap, each on a larger grid than the driver has yet seen.
TEST_P(AcceleratorTest, ManyQueuesRunOneKernelOnGrowingGrids) {
  constexpr char kIterate[] = R"(
KERNEL void iterate(GLOBAL unsigned* x) {
  unsigned value = x[GROUP_ID(0)];
  for (int i = 0; i < 20000; ++i) value = value * value + 1;
  x[GROUP_ID(0)] = value != 0;
})";
  constexpr int64_t kQueues = 6;
  constexpr int64_t kRounds = 30;
  ASSERT_OK_AND_ASSIGN(scheduler::Program* const program, device().Load("iterate", kIterate));
  const auto work = [&](int64_t first) {
    ASSERT_OK_AND_ASSIGN(const auto own, device().CreateQueue());
    Words x(first + kQueues * kRounds, 0);
    ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(std::ssize(x) * kWord));
    EXPECT_OK(Upload(*own, x, *memory));
    for (int64_t groups = first; groups <= std::ssize(x); groups += kQueues) {
      EXPECT_OK(own->Launch(*program, "iterate", {.groups = {groups, 1, 1}}, {memory.get()}));
    }
    EXPECT_OK(Download(*own, *memory, x));
    ASSERT_OK(own->Finish());
    EXPECT_THAT(x, testing::Each(1));  // No square is 3 modulo 4, so no value is 0.
  };
  std::vector<std::jthread> threads;
  for (int64_t first = 1; first <= kQueues; ++first) threads.emplace_back(work, first);
}

TEST_P(AcceleratorTest, ReportsBadProgramsAndLaunches) {
  EXPECT_THAT(device().Load("broken", "\n\nKERNEL void f(GLOBAL int* x) { *x = undeclared; }"),
              testing::AllOf(FailsWith(absl::StatusCode::kInvalidArgument, "undeclared"),
                             FailsWith(absl::StatusCode::kInvalidArgument, "source:3:")));

  ASSERT_OK_AND_ASSIGN(scheduler::Program* const program, device().Load("reverse", kReverse));
  EXPECT_EQ(device().Load("reverse", kReverse), absl::StatusOr<scheduler::Program*>(program));
  EXPECT_THAT(queue().Launch(*program, "absent", {}, {}),
              FailsWith(absl::StatusCode::kNotFound, "absent"));
  EXPECT_THAT(queue().Launch(*program, "reverse", {}, {}),
              FailsWith(absl::StatusCode::kInvalidArgument, "reverse"));
  EXPECT_OK(queue().Finish());
}

HETD_RUN_ON_EVERY_TARGET(DeviceTest);
HETD_RUN_ON_EVERY_TARGET(AcceleratorTest);

}  // namespace
}  // namespace hetd::conformance
