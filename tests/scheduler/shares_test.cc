#include "scheduler/shares.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hetd::scheduler {
namespace {

using testing::ElementsAre;

TEST(ApportionTest, SharesFollowSpeeds) {
  EXPECT_THAT(Apportion(16, {{1e9, 99}, {3e9, 99}}), ElementsAre(4, 12));
}

TEST(ApportionTest, ADeviceThatWouldFinishLastGetsNone) {
  EXPECT_THAT(Apportion(16, {{1e9, 99}, {20e9, 99}}), ElementsAre(0, 16));
}

TEST(ApportionTest, ADeviceThatWasNeverMeasuredIsTried) {
  EXPECT_THAT(Apportion(8, {{5e9, 99}, {0, 99}}), ElementsAre(4, 4));
}

TEST(ApportionTest, WhatDoesNotFitGoesToASlowerDevice) {
  EXPECT_THAT(Apportion(16, {{1e9, 16}, {20e9, 10}}), ElementsAre(6, 10));
}

}  // namespace
}  // namespace hetd::scheduler
