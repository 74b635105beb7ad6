// hetd as other programs meet it: the SDK's examples, an installed copy, and NumPy.

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/e2e/fixture.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using testing::HasSubstr;

using OutsideTest = HetTest;

TEST_F(OutsideTest, TheExamplesCheckTheirOwnResults) {
  StartDaemonWithOpenCl();
  for (const auto& [name, says] : {std::pair{"axpy", "y = 2 x + 1"},
                                   {"from_files", "the cavity is steady"},
                                   {"heat", "of the exact one"},
                                   {"own_code", "sorting on cpu0\nall 64 columns"},
                                   {"plain_lattice", "viscosity 0.1"},
                                   {"poisson", "the plain CG is within"},
                                   {"porous_flow", "settles at 0.00195"},
                                   {"solve", "500 equations"},
                                   {"tiled_lu", "after 204 tasks"}}) {
    const std::string program = BuildDirectory() / "client/examples" / name;
    const Outcome ran(RunProgram({program}, {{"HETD_ADDRESS", daemon().address()}}));
    EXPECT_THAT(ran, Succeeds());
    EXPECT_THAT(ran.out, HasSubstr(says));
    EXPECT_EQ(RunProgram({program}, {{"HETD_ADDRESS", "unix:" + Path("nobody")}}).exit_code, 1);
  }
}

TEST_F(OutsideTest, AnInstalledCopyServesAProgramBuiltByFindPackage) {
  const auto cmake = [](Arguments arguments) {
    arguments.insert(arguments.begin(), HETD_CMAKE);
    return Outcome(RunProgram(arguments, {{"DESTDIR", ""}}));
  };
  ASSERT_THAT(cmake({"--install", BuildDirectory(), "--prefix", Path("prefix")}), Succeeds());
  ASSERT_THAT(cmake({"-S", SourceDirectory() / "tests/e2e/outside", "-B", Path("build"), "-G",
                     HETD_CMAKE_GENERATOR, absl::StrCat("-DCMAKE_CXX_COMPILER=", HETD_COMPILER),
                     absl::StrCat("-DCMAKE_CXX_FLAGS=", HETD_SANITIZER_FLAGS),
                     "-DCMAKE_PREFIX_PATH=" + Path("prefix")}),
              Succeeds());
  ASSERT_THAT(
      cmake({"--build", Path("build"), "--target", "example_solve", "own_tasks", "use_libraries"}),
      Succeeds());

  ASSERT_OK_AND_ASSIGN(const auto installed,
                       Process::Spawn({Path("prefix/bin/hetd"), "--socket", Path("s"), "--state",
                                       Path("state"), "--devices", "cpu"}));
  const Environment environment = {{"HETD_ADDRESS", "unix:" + Path("s")}};
  ProgramResult listed;
  while ((listed = RunProgram({Path("prefix/bin/het"), "devices"}, environment)).exit_code == 3) {
    ASSERT_FALSE(installed->WaitFor(absl::Milliseconds(20))) << installed->err();
  }
  EXPECT_THAT(listed.out, HasSubstr("cpu0")) << listed.err;
  EXPECT_THAT(Outcome(RunProgram({Path("build/examples/solve")}, environment)), Succeeds());
  const ProgramResult used = RunProgram({Path("build/use_libraries"), Path(".")}, environment);
  EXPECT_EQ(used.err, "");
  EXPECT_EQ(used.out, "all is right\n");
}

TEST_F(OutsideTest, SolveAgreesWithNumPy) {
  const std::string python = "/usr/bin/python3";
  if (RunProgram({python, "-c", "import numpy"}).exit_code != 0) GTEST_SKIP() << "NumPy is absent";
  const Outcome checked(RunProgram(
      {python, SourceDirectory() / "tests/e2e/numpy_check.py", ProgramPath("het"), Path(".")},
      {{"HETD_ADDRESS", daemon().address()}}));
  EXPECT_THAT(checked, Succeeds());
  EXPECT_EQ(checked.out, "agrees with NumPy\n");
}

}  // namespace
}  // namespace hetd::test
