// Budgets with their reserve, the pacing of threads, and the limits that cgroups of both versions
// set.
#include <algorithm>
#include <filesystem>
#include <list>
#include <vector>

#include "gtest/gtest.h"
#include "server/limits/budget.h"
#include "server/limits/node_limits.h"
#include "server/limits/pacer.h"
#include "server/limits/shortage.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::limits {
namespace {

int64_t TakeAll(Budget& budget, std::list<Budget::Charge>& held) {
  for (absl::StatusOr<Budget::Charge> one; (one = budget.Take(1)).ok();)
    held.push_back(*std::move(one));
  return budget.used();
}

class PacerTest : public testing::Test {
 protected:
  static constexpr double kCores = 0.2;

  // Returns the rest that followed it.
  double Work(double seconds) {
    const double rest = pacer_.RestOwed(now_ += seconds, seconds);
    now_ += rest;
    return rest;
  }

  Pacer pacer_{kCores};
  double now_ = 1;
};

TEST_F(PacerTest, EndlessWorkGetsOneShareHoweverManyThreadsDoIt) {
  constexpr double kPiece = 30e-6;
  constexpr int kPieces = 100'000;
  for (const int threads : {1, 8}) {
    const double start = now_;
    std::vector<double> ends(threads, start);
    for (int piece = 0; piece < kPieces; ++piece) {
      double& end = *std::ranges::min_element(ends);
      now_ = end;
      end += pacer_.RestOwed(now_, kPiece) + kPiece;
    }
    EXPECT_NEAR(kPieces * kPiece / (now_ - start), kCores, 0.001) << threads;
  }
}

TEST_F(PacerTest, ShortBurstsNeverRest) {
  for (int burst = 0; burst < 100; ++burst) {
    for (int piece = 0; piece < 20; ++piece) ASSERT_EQ(Work(100e-6), 0);
    now_ += 0.01;
  }
}

TEST_F(PacerTest, ALongPieceOwesOnlyAShortRest) {
  EXPECT_DOUBLE_EQ(Work(3), Pacer::kLongestRest);
  EXPECT_EQ(Work(30e-6), 0);
}

class BudgetTest : public testing::Test {
 protected:
  Budget node_{"the node", 1000, /*reserve=*/0.1};
  Budget first_{"first", Budget::kNoLimit, node_};
  Budget second_{"second", Budget::kNoLimit, node_};
  Budget third_{"third", Budget::kNoLimit, node_};
  std::list<Budget::Charge> held_;
};

TEST_F(BudgetTest, EachUserLeavesATenthOfWhatIsLeftOfTheReserve) {
  EXPECT_EQ(TakeAll(first_, held_), 900);
  EXPECT_EQ(TakeAll(second_, held_), 90);
  EXPECT_EQ(TakeAll(third_, held_), 9);
}

TEST_F(BudgetTest, TwoLargeUsersLeaveTheReserveToASmallOne) {
  ASSERT_OK_AND_ASSIGN(held_.emplace_back(), first_.Take(500));
  EXPECT_EQ(TakeAll(second_, held_), 400);
  EXPECT_EQ(TakeAll(first_, held_), 500);
  EXPECT_EQ(TakeAll(third_, held_), 90);
}

TEST_F(BudgetTest, AShortageIsWhatTheJobWouldNotMeetAlone) {
  Budget job("the job", 600, first_);
  ASSERT_OK_AND_ASSIGN(held_.emplace_back(), second_.Take(800));
  ASSERT_OK_AND_ASSIGN(const Budget::Charge own, job.Take(100));
  EXPECT_TRUE(IsShortage(job.Take(500).status()));
  EXPECT_FALSE(IsShortage(job.Take(501).status()));
  EXPECT_FALSE(IsShortage(second_.CheckPossible(901)));
  EXPECT_TRUE(absl::IsOutOfRange(job.CheckPossible(1001)));
}

TEST_F(BudgetTest, WhatOutlivesAJobIsShortBesideItsUsersOtherJobs) {
  Budget job("the job", 100, first_), other("another job", Budget::kNoLimit, first_);
  ASSERT_OK_AND_ASSIGN(const Budget::Charge own, job.Take(100));
  ASSERT_OK_AND_ASSIGN(const Budget::Charge others, other.Take(700));
  EXPECT_OK(job.TakeAbove(100));
  EXPECT_TRUE(IsShortage(job.TakeAbove(800).status()));
  EXPECT_FALSE(IsShortage(job.TakeAbove(801).status()));
}

TEST_F(BudgetTest, ADepositIsKeptFromOthersUntilItIsUsedOrTheJobEnds) {
  {
    Budget job("the job", Budget::kNoLimit, first_);
    EXPECT_OK(job.Deposit(700));
    EXPECT_EQ(TakeAll(second_, held_), 200);
    ASSERT_OK_AND_ASSIGN(const Budget::Charge part, job.Take(400));
    EXPECT_EQ(node_.used(), 900);
    EXPECT_FALSE(job.Take(301).ok());
    EXPECT_OK(job.Take(300));
    EXPECT_EQ(first_.used(), 400);
  }
  EXPECT_EQ(node_.used(), 200);
}

class CgroupTest : public testing::Test {
 protected:
  void Write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(mounts_ / name).parent_path());
    test::WriteFile(mounts_ / name, text);
  }

  const test::TemporaryDirectory mounts_;
};

TEST_F(CgroupTest, TheTightestLevelOfVersion2Counts) {
  Write("a/memory.max", "3000000\n");
  Write("a/memory.current", "2500000\n");
  Write("a/memory.stat",
        "anon 1\nfile 1500000\nfile_mapped 7\nshmem 500000\nslab_reclaimable 100\n");
  Write("a/cpu.max", "max 100000\n");
  Write("a/b/memory.max", "max\n");
  Write("a/b/cpu.max", "250000 100000\n");
  Write("a/b/pids.max", "77\n");
  const NodeLimits limits("0::/a/b\n", mounts_ / "");
  EXPECT_EQ(limits.memory_bytes(), 3'000'000);
  EXPECT_EQ(limits.Memory().free, 3'000'000 - (2'500'000 - 1'000'000 - 100));
  EXPECT_EQ(limits.cores(), 3);
  EXPECT_EQ(limits.threads(), 77);
}

TEST_F(CgroupTest, Version1IsReadWhereverItIsMounted) {
  Write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  Write("memory/slurm/job_7/memory.limit_in_bytes", "5000000\n");
  Write("memory/slurm/job_7/memory.stat",
        "rss 1\ntotal_rss 1000\ntotal_rss_huge 5\ntotal_shmem 20\n");
  Write("memory/slurm/job_7/step_0/memory.limit_in_bytes", "9223372036854771712\n");
  // As in a container, whose own group is the root of the mount.
  Write("cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  Write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  const NodeLimits limits("5:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/docker/1f\n0::/\n",
                          mounts_ / "");
  EXPECT_EQ(limits.memory_bytes(), 5'000'000);
  EXPECT_EQ(limits.Memory().free, 5'000'000 - 1020);
  EXPECT_EQ(limits.cores(), 2);
}

}  // namespace
}  // namespace hetd::limits
