#include "scheduler/placement/fair_share.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"

namespace hetd::scheduler {
namespace {

using Claim = FairShare::Claim;

// Each claim's part of all use, over so many ticks of 10 ms.
std::vector<double> Parts(FairShare& share, int units, std::vector<Claim> claims, int ticks) {
  std::vector<double> parts(claims.size());
  int wanted = 0;
  for (const Claim& claim : claims) wanted += claim.wanted;
  for (int tick = 0; tick < ticks; ++tick) {
    const std::vector<int> given = share.Divide(units, claims);
    EXPECT_EQ(std::reduce(given.begin(), given.end()), std::min(units, wanted));
    for (size_t i = 0; i < claims.size(); ++i) {
      EXPECT_LE(given[i], claims[i].wanted);
      claims[i].held = given[i];
      share.Charge(claims[i].user, claims[i].job, 0.01 * given[i]);
      parts[i] += 1.0 * given[i] / units / ticks;
    }
  }
  return parts;
}

TEST(FairShareTest, UsersGetTheirWeightsHoweverManyJobsTheyHave) {
  for (const int units : {1, 2, 7, 112}) {
    std::vector<Claim> claims = {{2, 100, 2, 1, units}, {3, 101, 4, 1, units}};
    for (uint64_t job = 0; job < 20; ++job) claims.push_back({1, job, 1, 1, units});
    FairShare share;
    const std::vector<double> parts = Parts(share, units, claims, 1000);
    EXPECT_NEAR(parts[0], 2.0 / 7, 0.01) << units;
    EXPECT_NEAR(parts[1], 4.0 / 7, 0.01) << units;
    EXPECT_GT(*std::ranges::min_element(parts), 0) << units;
  }
}

TEST(FairShareTest, WhatOneDoesNotWantGoesToTheOthers) {
  FairShare share;
  const std::vector<double> parts = Parts(share, 8, {{1, 1, 100, 1, 1}, {2, 2, 1, 1, 8}}, 100);
  EXPECT_NEAR(parts[1], 7.0 / 8, 1e-9);
}

TEST(FairShareTest, ALightJobDoesNotStarve) {
  FairShare share;
  EXPECT_NEAR(Parts(share, 1, {{1, 1, 1, 8, 1}, {1, 2, 1, 1.0 / 16, 1}}, 20'000)[1], 1.0 / 129,
              0.002);
}

TEST(FairShareTest, ANewcomerIsServedAtOnceButHasSavedLittle) {
  FairShare share;
  Parts(share, 2, {{1, 1, 1, 1, 2}}, 10'000);
  const std::vector<Claim> both = {{1, 1, 1, 1, 2, 2}, {2, 2, 1, 1, 2}};
  EXPECT_GT(share.Divide(2, both)[1], 0);
  EXPECT_NEAR(Parts(share, 2, both, 1000)[1], 0.5, 0.01);
}

}  // namespace
}  // namespace hetd::scheduler
