#include "scheduler/placement/shares.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hetd::scheduler {
namespace {

using testing::ElementsAre;

TEST(ApportionTest, SharesFollowSpeeds) {
  EXPECT_THAT(Apportion(16, {{3, 99}, {1, 99}}), ElementsAre(4, 12));
}

TEST(ApportionTest, ADeviceThatWouldFinishLastGetsNone) {
  EXPECT_THAT(Apportion(16, {{20, 99}, {1, 99}}), ElementsAre(0, 16));
}

TEST(ApportionTest, AFixedCostCounts) {
  EXPECT_THAT(Apportion(16, {{1, 99}, {1, 99, 8}}), ElementsAre(12, 4));
}

TEST(ApportionTest, WhatDoesNotFitGoesToASlowerDevice) {
  EXPECT_THAT(Apportion(16, {{20, 16}, {1, 10}}), ElementsAre(6, 10));
}

}  // namespace
}  // namespace hetd::scheduler
