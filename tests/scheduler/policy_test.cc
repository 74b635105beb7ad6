#include <array>
#include <vector>

#include "gtest/gtest.h"
#include "scheduler/fair_share.h"
#include "scheduler/task.h"
#include "scheduler/work_stealing.h"

namespace hetd::scheduler {
namespace {

// A made-up node: workers 0 to 111 are cores, and 112 to 115 belong to two accelerators.
class WorkStealingTest : public testing::Test {
 protected:
  static constexpr int kCpu = 0, kFirstGpu = 1, kSecondGpu = 2;
  static constexpr DeviceSet kAny = 0b111;

  int Push(int task, int64_t priority, DeviceSet devices, int home, int releaser) {
    return policy_.Push({&tasks_[task], priority, static_cast<uint64_t>(task), devices}, home,
                        releaser);
  }
  int Pop(int worker) {
    const Task* task = policy_.Pop(worker);
    return task == nullptr ? -1 : static_cast<int>(task - tasks_.data());
  }

  std::array<Task, 8> tasks_;
  WorkStealing policy_{{112, 2, 2}};
};

TEST_F(WorkStealingTest, PriorityComesFirstAndThenProgramOrder) {
  Push(2, 0, kAny, kCpu, 5);
  Push(1, 0, kAny, kCpu, 5);
  Push(3, 7, kAny, kCpu, 5);
  EXPECT_EQ((std::vector{Pop(5), Pop(5), Pop(5), Pop(5)}), (std::vector{3, 1, 2, -1}));
}

TEST_F(WorkStealingTest, ATaskStaysWithItsReleaserUnlessItsDataIsElsewhere) {
  EXPECT_EQ(Push(0, 0, kAny, kCpu, 40), 40);
  EXPECT_GE(Push(1, 0, kAny, kSecondGpu, 40), 114);
  EXPECT_EQ(Push(2, 0, Only(kFirstGpu), kCpu, 113), 113);
}

TEST_F(WorkStealingTest, ASiblingsUrgentTaskOvertakesOwnWork) {
  Push(0, 0, kAny, kCpu, 3);
  Push(1, 0, kAny, kCpu, 90);
  Push(2, 1, kAny, kCpu, 70);
  EXPECT_EQ((std::vector{Pop(90), Pop(90), Pop(90)}), (std::vector{2, 1, 0}));
}

TEST_F(WorkStealingTest, AnotherDeviceIsRobbedOnlyWhenOwnHasNothing) {
  Push(0, 9, kAny, kCpu, 0);
  Push(1, 0, kAny, kFirstGpu, 0);
  EXPECT_EQ((std::vector{Pop(112), Pop(112)}), (std::vector{1, 0}));
}

TEST_F(WorkStealingTest, AThiefReachesPastWhatItMayNotRun) {
  Push(0, 9, Only(kCpu), kCpu, 0);
  Push(1, 0, kAny, kCpu, 0);
  EXPECT_EQ((std::vector{Pop(115), Pop(115), Pop(111)}), (std::vector{1, -1, 0}));
}

TEST(EvenShareTest, CoversEveryCoreEvenly) {
  for (const int cores : {1, 2, 7, 112}) {
    for (int jobs = 1; jobs <= 130; ++jobs) {
      std::vector<int> tenants(cores);
      for (int job = 0; job < jobs; ++job) {
        const CoreRange share = EvenShare(cores, jobs, job);
        ASSERT_GE(share.count, std::max(cores / jobs, 1));
        ASSERT_LE(share.count, (cores + jobs - 1) / jobs);
        for (int i = 0; i < share.count; ++i) ++tenants.at(share.first + i);
      }
      for (const int count : tenants) {
        ASSERT_GE(count, std::max(jobs / cores, 1));
        ASSERT_LE(count, (jobs + cores - 1) / cores);
      }
    }
  }
}

}  // namespace
}  // namespace hetd::scheduler
