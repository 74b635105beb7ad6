// Accelerators inside the sandbox: each back end as a user first tries it, and the troubles that
// only the doubles of CUDA and HIP can be made to have.

#include <string>

#include "tests/doubles/gpu/setup.h"
#include "tests/e2e/targets.h"

namespace hetd::test {
namespace {

using doubles::GpuDouble;
using testing::HasSubstr;

using BackendTest = TargetTest;

TEST_P(BackendTest, RunsAllOfLuByItself) {
  for (const std::string precision : {"f32", "f64"}) {
    if (precision == "f64" && !has_f64()) continue;
    for (const std::string method : {"lu", "lu-nopivot"}) {
      const Outcome solved = Het({"solve", method == "lu" ? "random:333" : "dominant:333",
                                  "--method", method, "--tile", "96", "--precision", precision});
      ASSERT_THAT(solved, Succeeds());
      EXPECT_LT(solved.Number("/residual"), 16) << method << " in " << precision;
    }
  }
}

TEST_P(BackendTest, PassesTheDoctor) { EXPECT_THAT(Het({"doctor"}), Succeeds()); }

HETD_RUN_ON_EVERY_BACKEND(BackendTest);

class GpuDoubleTest : public HetTest, public testing::WithParamInterface<GpuDouble> {
 protected:
  static const std::string& backend() { return GetParam().backend(); }

  void Start(const std::string& settings) {
    StartDaemon({"--devices", "cpu," + backend(), "--memory-mode", backend() + "=copy"},
                GetParam().Environment(settings));
  }
  Outcome Solve(const std::string& on, const std::string& policy = "earliest-finish") {
    return Het({"solve", "random:600", "--tile", "64", "--on", on, "--policy", policy});
  }
};

TEST_P(GpuDoubleTest, SolvesOnTwoDevicesThatCannotHoldTheMatrix) {
  Start("devices=2 memory_mib=2");
  for (const std::string& on : {backend(), "cpu," + backend()}) {
    for (const std::string policy : {"earliest-finish", "round-robin"}) {
      const Outcome solved = Solve(on, policy);
      ASSERT_THAT(solved, Succeeds());
      EXPECT_LT(solved.Number("/residual"), 16);
    }
  }
  EXPECT_THAT(Het({"devices"}).Text("/devices/2/model"), HasSubstr("double"));
}

TEST_P(GpuDoubleTest, PeersCopyDirectly) {
  std::vector<double> bytes;
  for (const std::string peers : {"0", "1"}) {
    Start("devices=2 peers=" + peers);
    const Outcome solved = Solve(backend(), "block-cyclic");
    ASSERT_THAT(solved, Succeeds());
    EXPECT_LT(solved.Number("/residual"), 16);
    bytes.push_back(solved.Number("/bytes_copied"));
  }
  EXPECT_LT(bytes[1], 0.9 * bytes[0]);
}

TEST_P(GpuDoubleTest, ALostDeviceEndsOnlyItsJob) {
  Start(backend() == "cuda" ? "lose=cuLaunchKernel:20" : "lose=hipModuleLaunchKernel:20");
  EXPECT_THAT(Solve(backend()), Fails(1, {backend() + "0"}));
  EXPECT_THAT(Solve("cpu"), Succeeds());
}

INSTANTIATE_TEST_SUITE_P(, GpuDoubleTest, testing::Values(GpuDouble::Cuda(), GpuDouble::Hip()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hetd::test
