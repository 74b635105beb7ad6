// Level Zero inside the sandbox, on the double of its driver behind the real loader.
#include <level_zero/ze_api.h>

#include "absl/strings/str_cat.h"
#include "tests/doubles/level_zero/setup.h"
#include "tests/e2e/fixture.h"

namespace hetd::test {
namespace {

class LevelZeroDoubleTest : public HetTest {
 protected:
  void Start(const std::string& settings) {
    StartDaemon({"--devices", "cpu,level-zero"}, doubles::LevelZeroEnvironment(settings));
  }

  Outcome Solve(const std::string& on, const std::string& precision = "f64") {
    return Het({"solve", "random:400", "--tile", "64", "--on", on, "--precision", precision,
                "--policy", "shortest-queue"});
  }
};

TEST_F(LevelZeroDoubleTest, SolvesOnTwoDevicesThatCannotHoldTheMatrix) {
  Start("devices=2 memory_mib=1 mapping=0");
  const Outcome solved = Solve("level-zero");
  ASSERT_THAT(solved, Succeeds());
  EXPECT_LT(solved.Number("/residual"), 16);
  EXPECT_EQ(solved.TasksOn("level-zero0") + solved.TasksOn("level-zero1"), solved.Number("/tasks"));
  EXPECT_THAT(Het({"devices"}).Text("/devices/2/model"), testing::HasSubstr("double"));
}

TEST_F(LevelZeroDoubleTest, ADeviceWithoutF64GetsOnlyWhatItCanDo) {
  Start("f64=0");
  const Outcome shared = Solve("cpu,level-zero");
  ASSERT_THAT(shared, Succeeds());
  EXPECT_LT(shared.Number("/residual"), 16);
  EXPECT_EQ(shared.TasksOn("level-zero0"), 0);

  const Outcome single = Solve("level-zero", "f32");
  ASSERT_THAT(single, Succeeds());
  EXPECT_LT(single.Number("/residual"), 16);
  EXPECT_EQ(single.TasksOn("level-zero0"), single.Number("/tasks"));

  EXPECT_THAT(Solve("level-zero"), Fails(2, {"no device of this run"}));
}

TEST_F(LevelZeroDoubleTest, ALostDeviceEndsOnlyItsJob) {
  Start("lose=zeCommandListAppendLaunchKernel:100");
  const Outcome lost = Solve("level-zero");
  EXPECT_THAT(lost, Fails(1, {"level-zero0", "DEVICE_LOST"}));
  EXPECT_EQ(lost.Text("/error/retryable"), "false");
  EXPECT_THAT(Solve("cpu"), Succeeds());
}

TEST_F(LevelZeroDoubleTest, ADriverThatDoesNotStartIsALineInTheList) {
  Start(absl::StrCat("fail=zeInit:0:", ZE_RESULT_ERROR_UNINITIALIZED));
  EXPECT_THAT(HetForAPerson({"devices"}).out,
              testing::ContainsRegex("level-zero +unavailable: no Level Zero driver"));
}

}  // namespace
}  // namespace hetd::test
