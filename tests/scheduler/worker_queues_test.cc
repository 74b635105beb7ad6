#include "scheduler/workers/worker_queues.h"

#include <array>
#include <vector>

#include "gtest/gtest.h"
#include "scheduler/graph/task.h"
#include "tests/scheduler/fake_device.h"

namespace hetd::scheduler {
namespace {

// A made-up node: workers 0 to 111 are cores on two NUMA nodes, and 112 to 115 belong to two
// accelerators.
class WorkerQueuesTest : public testing::Test {
 protected:
  static constexpr DeviceSet kCpu = 0b001, kFirstGpu = 0b010, kAny = 0b111;

  static DeviceInfo TwoSockets() {
    DeviceInfo info{.workers = 112, .is_host = true, .worker_nodes = std::vector(56, 0)};
    info.worker_nodes.resize(112, 1);
    return info;
  }
  int Push(int task, int64_t priority, DeviceSet devices, int releaser) {
    return queues_.Push({&tasks_[task], priority, static_cast<uint64_t>(task), devices}, releaser);
  }
  int Pop(int worker, int64_t least = WorkerQueues::kAnyPriority) {
    const Task* task = queues_.Pop(worker, least);
    return task == nullptr ? -1 : static_cast<int>(task - tasks_.data());
  }

  std::array<Task, 8> tasks_;
  test::FakeDevice cpu_{TwoSockets()};
  test::FakeDevice gpu_{{.workers = 2}};
  WorkerQueues queues_{{&cpu_, &gpu_, &gpu_}};
};

TEST_F(WorkerQueuesTest, PriorityComesFirstAndThenProgramOrder) {
  Push(2, 0, kAny, 5);
  Push(1, 0, kAny, 5);
  Push(3, 7, kAny, 5);
  EXPECT_EQ((std::vector{Pop(5, 7), Pop(5, 7), Pop(5), Pop(5), Pop(5)}),
            (std::vector{3, -1, 1, 2, -1}));
}

TEST_F(WorkerQueuesTest, ATaskStaysWithItsReleaserIfThatMayRunIt) {
  EXPECT_EQ(Push(0, 0, kAny, 40), 40);
  EXPECT_GE(Push(1, 0, kFirstGpu, 40), 112);
}

TEST_F(WorkerQueuesTest, ASiblingsUrgentTaskOvertakesOwnWork) {
  Push(0, 0, kAny, 3);
  Push(1, 0, kAny, 90);
  Push(2, 1, kAny, 70);
  EXPECT_EQ((std::vector{Pop(90), Pop(90), Pop(90)}), (std::vector{2, 1, 0}));
}

TEST_F(WorkerQueuesTest, AThiefRobsItsOwnNumaNodeFirst) {
  Push(0, 0, kCpu, 56);
  Push(1, 0, kCpu, 2);
  EXPECT_EQ((std::vector{Pop(55), Pop(55)}), (std::vector{1, 0}));
}

TEST_F(WorkerQueuesTest, AMuchEarlierTaskOvertakesOwnWork) {
  queues_.Push({&tasks_[1], 0, 100'000, kCpu}, 3);
  Push(0, 0, kCpu, 90);
  EXPECT_EQ((std::vector{Pop(3), Pop(3)}), (std::vector{0, 1}));
}

TEST_F(WorkerQueuesTest, AnotherDeviceIsRobbedOnlyWhenOwnHasNothing) {
  Push(0, 9, kAny, 0);
  Push(1, 0, kAny, 113);
  EXPECT_EQ((std::vector{Pop(112), Pop(112)}), (std::vector{1, 0}));
}

TEST_F(WorkerQueuesTest, AThiefReachesPastWhatItMayNotRun) {
  Push(0, 9, kCpu, 0);
  Push(1, 0, kAny, 0);
  EXPECT_EQ((std::vector{Pop(115), Pop(115), Pop(111)}), (std::vector{1, -1, 0}));
}

}  // namespace
}  // namespace hetd::scheduler
