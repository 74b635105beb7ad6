// het doctor, on a sound node and on nodes with a fault of each kind.

#include <filesystem>
#include <string>

#include "tests/e2e/fixture.h"

namespace hetd::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class DoctorTest : public HetTest {
 protected:
  static std::string Faulty(const std::string& kind) {
    return BuildDirectory() / "tests/doubles" / ("libhetd_faulty_" + kind + ".so");
  }

  void StartWithFaultyBlas(const std::string& fault) {
    StartDaemon({"--devices", "cpu", "--blas-library", Faulty("blas")},
                {{"HETD_BLAS_FAULT", fault}});
  }

  // A folder of vendors that names one driver, which lies where no executor may read.
  std::string VendorsWithAHiddenDriver() {
    std::filesystem::copy_file(Faulty("icd"), Path("driver.so"));
    std::filesystem::create_directory(Path("vendors"));
    Write("vendors/hidden.icd", Path("driver.so"));
    return Path("vendors");
  }

  // Tests only the CPU, which must be sound whatever OpenCL does.
  Outcome Diagnose(const Environment& environment) {
    StartDaemon({"--devices", "cpu,opencl"}, environment);
    Outcome outcome = Het({"doctor", "--on", "cpu"});
    EXPECT_THAT(outcome, Succeeds());
    EXPECT_EQ(outcome.Text(kOpenClEntry + "/backend"), "opencl") << outcome.out;
    return outcome;
  }
};

TEST_F(DoctorTest, PassesASoundNode) {
  StartDaemonWithOpenCl();
  const Outcome examined = Het({"doctor"});
  ASSERT_THAT(examined, Succeeds());
  EXPECT_EQ(examined.Text("/passed"), "true");
  EXPECT_EQ(examined.err, "");
  EXPECT_EQ(examined.Text("/devices/1/name"), "opencl0");
  for (const std::string device : {"/devices/0", "/devices/1"}) {
    EXPECT_EQ(examined.Text(device + "/passed"), "true");
    EXPECT_LT(examined.Number(device + "/self_tests/9/scaled_error"), 16);
  }

  const Outcome one = HetForAPerson({"doctor", "--on", "cpu0"});
  EXPECT_THAT(one, Succeeds());
  EXPECT_THAT(one.out, AllOf(ContainsRegex("lu +f64 +passed"), testing::Not(HasSubstr("opencl0"))));
}

TEST_F(DoctorTest, RefusesAnUnknownDeviceAndNeedsADaemon) {
  EXPECT_THAT(Het({"doctor", "--on", "cuda7"}), Fails(2, {"cuda7"}));
  EXPECT_THAT(HetWithoutDaemon({"doctor"}), Fails(3, {Path("nobody")}));
}

TEST_F(DoctorTest, AMissingDriverIsNoFault) {
  std::filesystem::create_directory(Path("vendors"));
  const Outcome examined = Diagnose({{"OCL_ICD_VENDORS", Path("vendors")}});
  EXPECT_EQ(examined.Text(kOpenClEntry + "/cause"), "absent");
  EXPECT_THAT(examined.Text(kOpenClEntry + "/reason"), HasSubstr("install"));
  EXPECT_EQ(examined.err, "");
}

TEST_F(DoctorTest, BlamesTheSandboxForADriverThatWorksOutsideIt) {
  const Outcome examined = Diagnose({{"OCL_ICD_VENDORS", VendorsWithAHiddenDriver()}});
  EXPECT_EQ(examined.Text(kOpenClEntry + "/cause"), "sandbox");
  EXPECT_THAT(examined.err, HasSubstr("the sandbox stops the driver for opencl"));
}

TEST_F(DoctorTest, ADriverThatCrashesCostsOnlyItsBackEnd) {
  const Outcome examined =
      Diagnose({{"OCL_ICD_VENDORS", Faulty("icd")}, {"HETD_ICD_CRASHES", "1"}});
  EXPECT_EQ(examined.Text(kOpenClEntry + "/cause"), "driver");
  EXPECT_THAT(examined.Text(kOpenClEntry + "/reason"), HasSubstr("SIGABRT"));
  EXPECT_THAT(examined.err, HasSubstr("the driver for opencl fails"));
}

TEST_F(DoctorTest, BlamesADriverThatRunsNoKernel) {
  const Outcome examined = Diagnose({{"POCL_EXTRA_BUILD_FLAGS", "-no-such-option"}});
  EXPECT_EQ(examined.Text(kOpenClEntry + "/cause"), "driver");
  EXPECT_EQ(examined.Text(kOpenClEntry + "/device"), "opencl0");
  EXPECT_THAT(Het({"doctor"}), Fails(1, {"failed on opencl0"}));
}

TEST_F(DoctorTest, CatchesWrongResultsAndGoesOnAfterACrash) {
  StartWithFaultyBlas("crash");
  const Outcome examined = Het({"doctor"});
  EXPECT_THAT(examined, Fails(1, {"failed on cpu0"}));
  EXPECT_EQ(examined.Text("/passed"), "false");
  EXPECT_THAT(examined.Text("/devices/0/self_tests/0/message"), HasSubstr("SIGABRT"));
  for (const int test : {1, 5, 6}) {  // At these sizes, only AXPY and DOT need the library.
    EXPECT_THAT(examined.Text("/devices/0/self_tests/" + std::to_string(test) + "/message"),
                HasSubstr("a wrong result"))
        << examined.out;
  }
}

TEST_F(DoctorTest, GivesUpOnADeviceThatHangs) {
  StartWithFaultyBlas("hang");
  const Outcome examined = Het({"doctor", "--timeout", "0.2"});
  EXPECT_THAT(examined, Fails(1, {"failed on cpu0"}));
  EXPECT_THAT(examined.Text("/devices/0/self_tests/0/message"), HasSubstr("no answer in 0.2 s"));
  EXPECT_EQ(examined.Text("/devices/0/self_tests/1/name"), "");
}

}  // namespace
}  // namespace hetd::test
