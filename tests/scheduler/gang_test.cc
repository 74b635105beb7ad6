#include "scheduler/operation/gang.h"

#include <atomic>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace hetd::scheduler {
namespace {

// Gives each of the first `willing` recruits a thread, and leaves the others to the caller.
class Threads final : public Team {
 public:
  explicit Threads(int willing) : willing_(willing) {}

  absl::Status Recruit(int64_t chunks, Body body) override {
    std::vector<std::jthread> threads;
    int64_t chunk = 1;
    for (; chunk < chunks && chunk <= willing_; ++chunk)
      threads.emplace_back(body, chunk, chunk + 1);
    body(0, 1);
    if (chunk < chunks) body(chunk, chunks);
    return absl::OkStatus();
  }
  absl::Status Share(int64_t chunks, Body body) override {
    body(0, chunks);
    return absl::OkStatus();
  }
  bool MayContinue() const override { return is_leased; }
  int size() const override { return 16; }

  std::atomic<bool> is_leased = true;

 private:
  const int willing_;
};

void AwaitMembers(const Gang& gang, int members) {
  while (gang.CountPresent() != members) std::this_thread::yield();
}

// Each loop reads what the one before wrote elsewhere, with nothing but the gang to order them.
void ExpectLoopsInOrder(Gang& gang, int64_t chunks) {
  constexpr int kLoops = 200;
  std::vector<int> before(chunks), after(chunks);
  for (int loop = 0; loop < kLoops; ++loop) {
    ASSERT_OK(gang.Share(chunks, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) after[i] = before[chunks - 1 - i] + 1;
    }));
    before.swap(after);
  }
  EXPECT_THAT(before, testing::Each(kLoops));
}

TEST(GangTest, LoopsAreWholeAndInOrderWhoeverComes) {
  for (const int willing : {0, 1, 5}) {
    Threads team(willing);
    EXPECT_OK(Gang::Run(team, 6, [&](Gang& gang) {
      ExpectLoopsInOrder(gang, 37);  // While they arrive.
      AwaitMembers(gang, willing + 1);
      for (const int64_t chunks : {1, 2, 6, 37}) ExpectLoopsInOrder(gang, chunks);
      return absl::OkStatus();
    }));
  }
}

TEST(GangTest, EachMemberGetsAPartAndRunsItItself) {
  Threads team(3);
  EXPECT_OK(Gang::Run(team, 4, [&](Gang& gang) {
    AwaitMembers(gang, 4);
    std::atomic<int> arrived = 0;
    return gang.Share(4, [&](int64_t, int64_t) {
      for (++arrived; arrived < 4;) std::this_thread::yield();
    });
  }));
}

TEST(GangTest, FollowersLeaveWithTheLeaseAndTheLeaderGoesOn) {
  Threads team(3);
  EXPECT_OK(Gang::Run(team, 4, [&](Gang& gang) {
    AwaitMembers(gang, 4);
    team.is_leased = false;
    ExpectLoopsInOrder(gang, 8);
    AwaitMembers(gang, 1);
    return absl::OkStatus();
  }));
}

TEST(GangTest, ItIsNoLargerThanItsTeamAndReturnsItsLeadersFailure) {
  Threads team(2);
  const auto fail = [](const Gang& gang) {
    EXPECT_EQ(gang.size(), 16);
    return absl::DataLossError("lost");
  };
  EXPECT_EQ(Gang::Run(team, 1000, fail), absl::DataLossError("lost"));
}

}  // namespace
}  // namespace hetd::scheduler
