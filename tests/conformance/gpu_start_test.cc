// How CUDA and HIP find their libraries and get a context, on the doubles.

#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

#include "kernels/backends/gpu/toolkit_folders.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::gpu {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using doubles::GpuDouble;
using test::FailsWith;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

std::vector<std::string> Missing(const GpuDouble& vendor, const std::string& settings,
                                 const std::vector<std::string>& absent) {
  return vendor.Discover({}, settings, absent).value().front()->MissingLibraries();
}

absl::Status MakeQueue(const GpuDouble& vendor, const std::string& settings) {
  return vendor.Discover({}, settings).value().front()->CreateQueue().status();
}

TEST(GpuStartTest, NamesTheLibrariesThatItLacks) {
  EXPECT_THAT(Missing(GpuDouble::Cuda(), "", {}), IsEmpty());
  EXPECT_THAT(Missing(GpuDouble::Cuda(), "", {"solver"}),
              ElementsAre(StartsWith("cuSOLVER: cannot find libcusolver.so.12; install")));
  EXPECT_THAT(Missing(GpuDouble::Hip(), "", {}), IsEmpty());
  EXPECT_THAT(Missing(GpuDouble::Hip(), "", {"blas", "solver"}),
              ElementsAre(StartsWith("hipBLAS: "), StartsWith("hipSOLVER: ")));
}

// The name of the solver that it looks for tells which toolkit it has chosen.
TEST(GpuStartTest, ChoosesTheToolkitThatServesTheGpu) {
  const GpuDouble cuda = GpuDouble::Cuda();
  EXPECT_THAT(Missing(cuda, "compute=90", {"solver"}), ElementsAre(HasSubstr("solver.so.12")));
  EXPECT_THAT(Missing(cuda, "compute=70", {"solver"}), ElementsAre(HasSubstr("solver.so.11")));
  EXPECT_THAT(Missing(cuda, "version=12040", {"solver"}), ElementsAre(HasSubstr("solver.so.11")));
  EXPECT_THAT(Missing(cuda, "compute=90", {"cublas.so.13", "cusolver.so.12"}), IsEmpty());

  ASSERT_OK_AND_ASSIGN(const auto volta, cuda.Discover({}, "compute=70"));
  EXPECT_OK(volta.front()->Load("", "KERNEL void set(GLOBAL int* x) { *x = 1; }"));
}

TEST(GpuStartTest, TellsARefusalThatMayPassFromOneThatWillNot) {
  const GpuDouble cuda = GpuDouble::Cuda();
  EXPECT_THAT(MakeQueue(cuda, "fail=cuDevicePrimaryCtxRetain:0:46"),
              FailsWith(StatusCode::kUnavailable, "DEVICE_UNAVAILABLE"));
  EXPECT_THAT(MakeQueue(cuda, "contexts=0"), FailsWith(StatusCode::kUnavailable, "OUT_OF_MEMORY"));
  EXPECT_THAT(MakeQueue(GpuDouble::Hip(), "fail=hipStreamCreateWithPriority:0:2"),
              FailsWith(StatusCode::kUnavailable, "OutOfMemory"));
  EXPECT_THAT(MakeQueue(cuda, "mode=2"),
              FailsWith(StatusCode::kFailedPrecondition, "compute mode"));
}

class ToolkitFoldersTest : public testing::Test {
 protected:
  // Returns its folder.
  std::string Install(const std::string& file) const {
    const fs::path path = root_ / file;
    fs::create_directories(path.parent_path());
    test::WriteFile(path, "");
    return path.parent_path();
  }
  static Folders AtHand(const fs::path& root) {
    return FindToolkitFolders({.at_hand = {root}, .stems = {"libcublas", "libnvrtc"}});
  }

  const test::TemporaryDirectory folder_;
  const fs::path root_ = fs::canonical(folder_.path());
};

TEST_F(ToolkitFoldersTest, FindsPipsLayoutsFromAnyOfThreeRoots) {
  const std::string site = "lib/python3.12/site-packages";
  const Folders expected = {"", Install(site + "/nvidia/cu13/lib/libcublas.so.13"),
                            Install(site + "/nvidia/cublas/lib/libcublas.so.12"),
                            Install(site + "/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")};
  Install(site + "/nvidia/nccl/lib/libnccl.so.2");
  for (const fs::path& root : {root_, root_ / site, root_ / site / "nvidia"}) {
    EXPECT_EQ(AtHand(root), expected) << root;
  }
}

TEST_F(ToolkitFoldersTest, FollowsCondasLinks) {
  const std::string real = Install("targets/x86_64-linux/lib/libcublas.so.12.9");
  const std::string lib = Install("lib/libz.so.1");
  fs::create_symlink("../targets/x86_64-linux/lib/libcublas.so.12.9", lib + "/libcublas.so.12");
  EXPECT_THAT(AtHand(root_), ElementsAre("", lib, real));
}

TEST_F(ToolkitFoldersTest, TakesWhatOthersCanWriteOnlyIfItIsNamed) {
  const std::string lib = Install("env/lib/libcublas.so.13");
  const fs::path env = root_ / "env", file = lib + "/libcublas.so.13";
  for (const fs::path& open : {env, fs::path(lib), file}) {
    fs::permissions(open, fs::perms::others_write, fs::perm_options::add);
    EXPECT_THAT(AtHand(env), ElementsAre("")) << open;
    EXPECT_THAT(FindToolkitFolders({.named = {env}, .stems = {"libcublas"}}), ElementsAre("", lib));
    fs::permissions(open, fs::perms::others_write, fs::perm_options::remove);
  }
  EXPECT_THAT(AtHand(env), ElementsAre("", lib));
  EXPECT_THAT(AtHand(fs::relative(env)), ElementsAre(""));
  if (chown(file.c_str(), geteuid() + 1, -1) != 0) return;  // Only root can.
  EXPECT_THAT(AtHand(env), ElementsAre(""));
}

}  // namespace
}  // namespace hetd::gpu
