// The contract of scheduler/device/device.h.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <memory>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/probe.h"
#include "tests/conformance/pages.h"
#include "tests/conformance/targets.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

using scheduler::DeviceRegion;
using scheduler::Extent;
using scheduler::HostRegion;
using scheduler::Memory;
using test::FailsWith;
using Words = Pages<int32_t>;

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

absl::StatusOr<std::unique_ptr<Memory>> Attach(scheduler::Device& device, Words& words,
                                               int64_t first, int64_t count) {
  return device.Attach(reinterpret_cast<std::byte*>(&words[first]), count * kWord);
}

using DeviceTest = TargetTest;

TEST_P(DeviceTest, TheProbeMeasuresIt) {
  auto* host = dynamic_cast<cpu::CpuDevice*>(&device());
  ASSERT_OK_AND_ASSIGN(const scheduler::Rates rates, host != nullptr
                                                         ? kernels::ProbeHost(*host)
                                                         : kernels::ProbeAccelerator(device()));
  const scheduler::Rates stand_ins;
  for (const auto rate : {&scheduler::Rates::f32_flops, &scheduler::Rates::memory_bytes}) {
    EXPECT_TRUE(rates.*rate > 0 && std::isfinite(rates.*rate));
    EXPECT_NE(rates.*rate, stand_ins.*rate);
  }
}

TEST_P(DeviceTest, DescribesItself) {
  const scheduler::DeviceInfo& info = device().info();
  EXPECT_EQ(info.name, info.backend + "0");
  EXPECT_NE(info.model, "");
  EXPECT_GT(info.memory_bytes, 0);
  EXPECT_GE(info.workers, 1);
  EXPECT_THAT(info.pci_address,
              testing::MatchesRegex("(([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}[.][0-7])?"));
  EXPECT_THAT(info.memory_modes, testing::Contains(info.memory_mode));
  if (!info.is_host) {
    EXPECT_EQ(info.memory_mode, GetParam().memory_mode);
  }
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

// Adds to `count` words from `first` on, for any range.
constexpr char kAdd[] = R"(
KERNEL void add(GLOBAL int* x, INDEX first, INDEX count, int amount) {
  const INDEX i = GROUP_ID(0) * 32 + LOCAL_ID(0);
  if (i < count) x[first + i] += amount;
})";

absl::Status Add(scheduler::Device& device, scheduler::Queue& queue, Memory& x, int64_t first,
                 int64_t count, int32_t amount) {
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program, device.Load("add", kAdd));
  return queue.Launch(*program, "add", {{(count + 31) / 32, 1, 1}, {32, 1, 1}},
                      {&x, first, count, amount});
}

TEST_P(AcceleratorTest, CopiesAndKernelsKeepTheirOrderWithinAndBetweenQueues) {
  constexpr int64_t kSize = 4099;
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(kSize * kWord));
  ASSERT_OK_AND_ASSIGN(const auto other, device().CreateQueue());
  Words start = Counting(kSize, 0);
  std::vector<Words> seen(6, Words(kSize));
  ASSERT_OK(Upload(queue(), start, *memory));
  for (size_t step = 0; step < seen.size(); ++step) {
    scheduler::Queue& current = step / 2 == 1 ? *other : queue();
    EXPECT_OK(Add(device(), current, *memory, 0, kSize, 1));
    EXPECT_OK(Download(current, *memory, seen[step]));
    if (step % 2 == 0) continue;
    ASSERT_OK_AND_ASSIGN(const auto event, current.Record());
    ASSERT_OK(event->Wait());
  }
  for (int32_t step = 0; step < std::ssize(seen); ++step) {
    EXPECT_TRUE(seen[step] == Counting(kSize, step + 1)) << "after kernel " << step;
  }
}

TEST_P(AcceleratorTest, AnOddGridRunsEachWorkItemOnce) {
  constexpr char kVisit[] = R"(
KERNEL void visit(GLOBAL int* x, INDEX width, INDEX height) {
  const INDEX i = GROUP_ID(0) * 5 + LOCAL_ID(0);
  const INDEX j = GROUP_ID(1) * 3 + LOCAL_ID(1);
  const INDEX k = GROUP_ID(2) * 2 + LOCAL_ID(2);
  x[16 + i + width * (j + height * k)] += 1;
})";
  constexpr int64_t kWidth = 7 * 5, kHeight = 11 * 3, kItems = kWidth * kHeight * 3 * 2;
  ASSERT_OK_AND_ASSIGN(scheduler::Program* const program, device().Load("visit", kVisit));
  Words x(16 + kItems + 16, 0);
  Words expected = x;
  std::fill_n(&expected[16], kItems, 1);
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(std::ssize(x) * kWord));
  EXPECT_OK(Upload(queue(), x, *memory));
  EXPECT_OK(
      queue().Launch(*program, "visit", {{7, 11, 3}, {5, 3, 2}}, {memory.get(), kWidth, kHeight}));
  EXPECT_OK(Download(queue(), *memory, x));
  ASSERT_OK(queue().Finish());
  EXPECT_TRUE(x == expected);
}

TEST_P(AcceleratorTest, AttachedRangesMayShareAPageAndLeaveInAnyOrder) {
  constexpr int64_t kSize = 3000, kCut = 1501;
  Words host = Counting(kSize, 0);
  auto front = Attach(device(), host, 0, kCut);
  if (absl::IsUnimplemented(front.status())) GTEST_SKIP() << front.status().message();
  ASSERT_OK(front);
  ASSERT_OK_AND_ASSIGN(auto back, Attach(device(), host, kCut, kSize - kCut));
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(kSize * kWord));

  // With both, with one, and with neither. Each copy stays within one range.
  for (int32_t round = 1; round <= 3; ++round) {
    for (const Window part : {Window{0, kCut}, Window{kCut, kSize - kCut}}) {
      EXPECT_OK(queue().Upload(part.In(host), part.In(*memory), {part.pitch * kWord, 1}));
      EXPECT_OK(Add(device(), queue(), *memory, part.offset, part.pitch, 1));
      EXPECT_OK(queue().Download(part.In(*memory), part.In(host), {part.pitch * kWord, 1}));
    }
    ASSERT_OK(queue().Finish());
    EXPECT_TRUE(host == Counting(kSize, round)) << "in round " << round;
    (round == 1 ? *front : back) = nullptr;
  }
}

TEST_P(AcceleratorTest, InPlaceTheHostAndKernelsShareElementsWithNoCopy) {
  if (GetParam().memory_mode != scheduler::MemoryMode::kInPlace) GTEST_SKIP() << "it has replicas";
  // Whole pages, and then a range as odd as private scratch can be.
  for (const auto& [start, size] : {std::pair{0, 2048}, std::pair{4, 1001}}) {
    Words host = Counting(2048, 0);
    Words expected = host;
    const auto attached = Attach(device(), host, start, size);
    if (start > 0 && absl::IsUnimplemented(attached.status())) return;
    ASSERT_OK(attached);
    for (int32_t round = 1; round <= 3; ++round) {
      host[start + 500] = expected[start + 500] = -round;
      EXPECT_OK(Add(device(), queue(), **attached, 3, 700, round));
      // Another task's tile, in the same cache lines, while the kernel may be running.
      for (const int neighbour : {start + 2, start + 703})
        host[neighbour] = expected[neighbour] = round;
      ASSERT_OK(queue().Finish());
      for (int i = 3; i < 703; ++i) expected[start + i] += round;
      EXPECT_TRUE(host == expected) << "from word " << start << ", in round " << round;
    }
  }
}

TEST_P(AcceleratorTest, ALostDeviceFailsItsWorkForGoodAndNeverHangs) {
  if (GetParam().lose_device == nullptr) GTEST_SKIP() << "this target cannot lose its device";
  Words x = Counting(1000, 0);
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(std::ssize(x) * kWord));
  const auto work = [&] {
    absl::Status status = Upload(queue(), x, *memory);
    status.Update(Add(device(), queue(), *memory, 0, std::ssize(x), 1));
    status.Update(Download(queue(), *memory, x));
    return status;
  };
  ASSERT_OK(work());
  ASSERT_OK(queue().Finish());

  GetParam().lose_device(device());
  // A call may report it at once or leave that to the wait, but no way of waiting may see success.
  using Wait = absl::Status (*)(scheduler::Event&);
  constexpr Wait kWaits[] = {[](scheduler::Event& event) { return event.Wait(); },
                             [](scheduler::Event& event) {
                               absl::StatusOr<bool> done = false;
                               while (done.ok() && !*done) done = event.Poll();
                               return done.status();
                             }};
  for (const Wait wait : kWaits) {
    absl::Status status = work();
    const auto event = queue().Record();
    status.Update(event.ok() ? wait(**event) : event.status());
    EXPECT_THAT(status, FailsWith(absl::StatusCode::kAborted, ""));
  }
  absl::Status status = work();
  status.Update(queue().Finish());
  EXPECT_THAT(status, FailsWith(absl::StatusCode::kAborted, ""));
}

TEST_P(AcceleratorTest, AQueueWaitsForAnothersEvent) {
  Words x = Counting(100'000, 0);
  ASSERT_OK_AND_ASSIGN(const auto memory, device().Allocate(std::ssize(x) * kWord));
  ASSERT_OK_AND_ASSIGN(const auto other, device().CreateQueue());
  ASSERT_OK(Upload(queue(), x, *memory));
  std::vector<std::shared_ptr<scheduler::Event>> events;
  scheduler::Queue* last = &queue();
  for (scheduler::Queue* next : {other.get(), &queue(), other.get()}) {
    ASSERT_OK(Add(device(), *last, *memory, 0, 1000, 1));
    ASSERT_OK_AND_ASSIGN(events.emplace_back(), last->Record());
    ASSERT_OK(next->Await(*events.back()));
    last = next;
  }
  Words expected = x, back(x.size());
  for (int i = 0; i < 1000; ++i) expected[i] += 3;
  ASSERT_OK(Download(*last, *memory, back));
  ASSERT_OK(last->Finish());
  EXPECT_TRUE(back == expected);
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
  // Compilers write the place as "mine.k:41" or "mine.k(41)".
  const absl::Status renumbered =
      device()
          .Load("renumbered", "#line 40 \"mine.k\"\n\nKERNEL void f() { undeclared; }")
          .status();
  EXPECT_THAT(std::string(renumbered.message()), testing::ContainsRegex("mine[.]k[:(]41[:)]"));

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
