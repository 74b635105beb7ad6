#include "scheduler/speeds.h"

#include "gtest/gtest.h"
#include "scheduler/kernel.h"

namespace hetd::scheduler {
namespace {

class SpeedsTest : public testing::Test {
 protected:
  // `together` tasks of 100 flops at once, after a pause.
  void RunFor(double seconds, int times, int together = 1) {
    for (int i = 0; i < times; ++i) {
      now_ += 7;
      for (int j = 0; j < together; ++j) speeds_.Started(kernel_, 0, now_);
      now_ += seconds;
      for (int j = 0; j < together; ++j) speeds_.Ended(kernel_, 0, now_, 100);
    }
  }
  double speed() const { return speeds_.Of(kernel_, 0); }

  Kernel kernel_;
  Speeds speeds_;
  double now_ = 0;
};

TEST_F(SpeedsTest, LeavesOutCompilingAndWaiting) {
  RunFor(20, 1);
  RunFor(1, 2);
  EXPECT_EQ(speed(), 0);
  RunFor(1, 1);
  EXPECT_EQ(speed(), 100);
  EXPECT_EQ(speeds_.Of(kernel_, 1), 0);
}

TEST_F(SpeedsTest, CountsWorkersThatOverlap) {
  RunFor(1, 4, /*together=*/3);
  EXPECT_EQ(speed(), 300);
}

TEST_F(SpeedsTest, IgnoresDriftAndFollowsARealChange) {
  RunFor(1, 4);
  RunFor(1.125, 8);
  EXPECT_EQ(speed(), 100);
  RunFor(2, 4);
  EXPECT_EQ(speed(), 50);
}

}  // namespace
}  // namespace hetd::scheduler
