// The Fortran module, by the cases of fortran_cases.f90.
#include <map>
#include <regex>

#include "tests/client/c/fixture.h"

namespace hetd::test {
namespace {

class FortranTest : public testing::Test {
 protected:
  void SetUp() override {
    if (*HETD_FORTRAN_COMPILER == '\0') GTEST_SKIP() << "there is no Fortran compiler";
    ASSERT_OK_AND_ASSIGN(daemon_, Daemon::Shared({"--devices", "cpu"}));
  }

  ProgramResult RunCase(const std::string& name) const {
    return RunProgram({BuildDirectory() / "tests/bin/fortran_cases", name, daemon_->address()});
  }

  void ExpectToPass(const std::string& name, const std::string& warning = "") const {
    const ProgramResult ran = RunCase(name);
    EXPECT_EQ(ran.out, "passed\n");
    EXPECT_EQ(ran.exit_code, 0);
    EXPECT_EQ(ran.err.substr(0, warning.empty() ? std::string::npos : warning.size()), warning);
  }

 private:
  std::shared_ptr<Daemon> daemon_;
};

TEST_F(FortranTest, ViewsAreArrayPointersOfEveryType) { ExpectToPass("types"); }
TEST_F(FortranTest, ViewsFollowTheStridesOfTiles) { ExpectToPass("strides"); }
TEST_F(FortranTest, FailuresSetStatAndErrmsg) { ExpectToPass("errors"); }
TEST_F(FortranTest, KernelsRun) { ExpectToPass("kernels"); }
TEST_F(FortranTest, GraphsRun) { ExpectToPass("graphs"); }
TEST_F(FortranTest, SparseSystemsCountFromOne) { ExpectToPass("sparse"); }
TEST_F(FortranTest, DenseSystemsAreSolvedAndWarnedOf) {
  ExpectToPass("dense", "hetd: warning: the matrix is singular");
}

TEST_F(FortranTest, AFailureWithoutStatStopsTheProgram) {
  for (const auto& [name, says] : {std::pair{"stop", "hetd_call: "}, {"real_size", "integer"}}) {
    const ProgramResult ran = RunCase(name);
    EXPECT_EQ(ran.out, "");
    EXPECT_NE(ran.exit_code, 0);
    EXPECT_THAT(ran.err, testing::HasSubstr(says));
  }
}

TEST_F(FortranTest, ItsConstantsAreThoseOfTheHeader) {
  const auto constants_in = [](const char* file) {
    const std::string text = ReadFile(SourceDirectory() / file);
    const std::regex constant("(HETD_[A-Z0-9_]+) = ([0-9]+)");
    std::map<std::string, std::string> constants;
    for (std::sregex_iterator at(text.begin(), text.end(), constant), end; at != end; ++at)
      constants[at->str(1)] = at->str(2);
    return constants;
  };
  const auto of_c = constants_in("client/include/hetd/c.h");
  EXPECT_GT(of_c.size(), 40);
  EXPECT_EQ(constants_in("client/c/hetd.f90"), of_c);
}

}  // namespace
}  // namespace hetd::test
