// The examples in C and Fortran, copied out of the checkout and built against an installed tree.
#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/client/c/fixture.h"

namespace hetd::test {
namespace {

TEST(InstalledTest, AMovedTreeServesCAndFortranByCMakeAndByPkgConfig) {
  const TemporaryDirectory folder;
  ASSERT_OK_AND_ASSIGN(const auto daemon, Daemon::Start({"--devices", "cpu"}));
  const Environment environment = {
      {"BUILD", BuildDirectory()},
      {"CC", HETD_C_COMPILER},
      {"CFLAGS", HETD_SANITIZER_FLAGS},
      {"CMAKE", HETD_CMAKE},
      {"CMAKE_GENERATOR", HETD_CMAKE_GENERATOR},
      {"CMAKE_PREFIX_PATH", folder / "moved"},
      {"DESTDIR", ""},
      {"FC", HETD_FORTRAN_COMPILER},
      {"FFLAGS", HETD_SANITIZER_FLAGS},
      {"FOLDER", folder.path()},
      {"HETD_ADDRESS", daemon->address()},
      {"LD_LIBRARY_PATH", ""},
      {"PKG_CONFIG_PATH", folder / absl::StrCat("moved/", HETD_LIBDIR, "/pkgconfig")}};
  const auto shell = [&](const std::string& script) {
    const ProgramResult ran = RunProgram({"sh", "-ec", "cd \"$FOLDER\"\n" + script}, environment);
    EXPECT_EQ(ran.exit_code, 0) << script << '\n' << ran.out << ran.err;
    return ran.out;
  };
  const auto solves = testing::ContainsRegex("CG is within .*\nLU is within");
  const auto by_cmake = [&](const char* example, const char* options) {
    return shell(absl::StrCat("rm -rf out; \"$CMAKE\" -B out -S ", example, " ", options,
                              " -DCMAKE_DISABLE_FIND_PACKAGE_absl=ON\n",
                              "\"$CMAKE\" --build out; out/bar"));
  };
  const auto by_pkg_config = [&](const char* compile) {
    return shell(absl::StrCat(compile, " -o bar $(pkg-config --cflags --libs hetd)",
                              " -Wl,-rpath,$(pkg-config --variable=libdir hetd); ./bar"));
  };

  shell(R"("$CMAKE" --install "$BUILD" --prefix "$FOLDER/prefix"; mv prefix moved)");
  for (const char* example : {"c", "fortran"})
    std::filesystem::copy(SourceDirectory() / "client/examples" / example, folder / example);
  ASSERT_FALSE(HasFailure());

  const std::string symbols =
      shell("nm -D --defined-only -j $(pkg-config --variable=libdir hetd)/libhetd-c.so");
  const std::vector<std::string> exported = absl::StrSplit(symbols, '\n', absl::SkipEmpty());
  EXPECT_THAT(exported, testing::Each(testing::StartsWith("hetd_")));

  EXPECT_THAT(by_cmake("c", ""), solves);
  EXPECT_THAT(by_pkg_config("$CC $CFLAGS -std=c99 -pedantic -Wall -Wextra -Werror c/bar.c"),
              solves);
  if (*HETD_FORTRAN_COMPILER == '\0') GTEST_SKIP() << "there is no Fortran compiler";
  EXPECT_THAT(by_cmake("fortran", ""), testing::AllOf(solves, Not(testing::HasSubstr("hetd.f90"))));
  EXPECT_THAT(by_cmake("fortran", "-DHETD_FORTRAN_FROM_SOURCE=ON"),
              testing::AllOf(solves, testing::HasSubstr("hetd.f90")));
  EXPECT_THAT(by_pkg_config("$FC $FFLAGS fortran/bar.f90"), solves);
  shell("test -f $(pkg-config --variable=fortran_source hetd)");
}

}  // namespace
}  // namespace hetd::test
