// Choosing and overriding a device's memory mode, and LU in each.

#include <string>

#include "absl/strings/str_replace.h"
#include "tests/e2e/fixture.h"

namespace hetd::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::MatchesRegex;

// The parameter is the mode.
class LuInModeTest : public HetTest, public testing::WithParamInterface<std::string> {};

TEST_P(LuInModeTest, SolvesAloneAndBesideOtherDevices) {
  // The second device has replicas, so tiles move between two modes too.
  StartDaemon({"--devices", "cpu,opencl", "--memory-mode", "opencl1=copy,opencl=" + GetParam()},
              {{"POCL_DEVICES", "pthread pthread"}});
  EXPECT_EQ(Het({"devices"}).Text("/devices/1/memory_mode"), GetParam());
  for (const std::string method : {"lu", "lu-nopivot"}) {
    for (const std::string on : {"opencl0", "cpu,opencl"}) {
      SCOPED_TRACE(testing::Message() << method << " on " << on);
      const Outcome solved =
          Het({"solve", method == "lu" ? "random:301" : "dominant:301", "--method", method,
               "--tile", "64", "--on", on, "--policy", "round-robin"});
      ASSERT_THAT(solved, Succeeds());
      EXPECT_LT(solved.Number("/residual"), 16);
      if (on != "opencl0") continue;
      EXPECT_EQ(solved.TasksOn("opencl0"), solved.Number("/tasks"));
      if (GetParam() == "in-place") {
        EXPECT_EQ(solved.Number("/bytes_copied"), 0);
      } else {
        EXPECT_GE(solved.Number("/bytes_copied"), 8 * 301 * 301);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, LuInModeTest,
                         testing::Values("copy", "in-place", "coarse-svm", "fine-svm"),
                         [](const auto& mode) {
                           return absl::StrReplaceAll(mode.param, {{"-", "_"}});
                         });

using MemoryModeTest = HetTest;

TEST_F(MemoryModeTest, EveryModeIsMeasuredByDefault) {
  StartDaemon({"--devices", "opencl"});
  EXPECT_THAT(
      Het({"devices"}).Text("/devices/0/memory_mode_reason"),
      MatchesRegex(
          "measured: copy \\S+ ms, in-place \\S+ ms, coarse-svm \\S+ ms, fine-svm \\S+ ms"));
}

TEST_F(MemoryModeTest, TheConfigurationSetsItAndTheFlagWins) {
  const std::string config = Write("hetd.toml", R"(devices = ["opencl"]
memory_mode = ["opencl0=coarse-svm", "cuda=copy"])");
  StartDaemon({"--config", config});
  EXPECT_THAT(HetForAPerson({"devices"}).out, ContainsRegex("opencl0 .* coarse-svm "));
  EXPECT_THAT(daemon().log(), HasSubstr("names cuda, which is not in use"));
  StartDaemon({"--config", config, "--memory-mode", "opencl0=fine-svm"});
  EXPECT_EQ(Het({"devices"}).Text("/devices/0/memory_mode"), "fine-svm");
}

TEST_F(MemoryModeTest, ABadSettingStopsTheDaemon) {
  const auto refusal = [](const std::string& setting) {
    return std::string(
        Daemon::Start({"--devices", "cpu", "--memory-mode", setting}).status().message());
  };
  for (const std::string setting : {"copy", "cpu=", "=copy", "gpu0=copy"}) {
    EXPECT_THAT(refusal(setting), ContainsRegex("exited with 2: .* such as opencl0=copy"));
  }
  EXPECT_THAT(refusal("cpu=fast"), HasSubstr("cpu0 has no memory mode \"fast\"; it has in-place"));
}

}  // namespace
}  // namespace hetd::test
