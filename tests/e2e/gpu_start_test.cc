// CUDA's double inside the sandbox, on nodes where a real driver would not find all that it needs.

#include <filesystem>
#include <string>
#include <vector>

#include "kernels/backends/gpu/libraries.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/e2e/fixture.h"

namespace hetd::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

class GpuStartTest : public HetTest {
 protected:
  // A copy, so that the sandbox must open this very folder for the library to load.
  void Install(const std::string& file) const {
    fs::create_directories(fs::path(Path(file)).parent_path());
    fs::copy_file(DoublesDirectory() / "libhetd_nvrtc_12_double.so", Path(file));
  }

  // The library path has only a driver for CUDA 12.
  Environment WithDriverAlone(Environment more) const {
    fs::create_directory(Path("driver"));
    if (!fs::exists(Path("driver/libcuda.so.1")))
      fs::create_symlink(DoublesDirectory() / "cuda/libcuda.so.1", Path("driver/libcuda.so.1"));
    more.insert({{"LD_LIBRARY_PATH", Path("driver") + ":" + LibraryPathWithDoubles()},
                 {"HETD_CUDA_DOUBLE", "version=12090"}});
    return more;
  }

  static bool HasRealCuda12() {
    return gpu::OpenFirst({"", "/usr/local/cuda/lib64", "/usr/local/cuda-12/lib64"},
                          {"libnvrtc.so.12", "libcusolver.so.11"})
        .ok();
  }

  const Arguments flags_ = {"--devices", "cuda", "--memory-mode", "cuda=copy"};
};

TEST_F(GpuStartTest, UsesPipsLibrariesAndNamesTheOneThatIsMissing) {
  if (HasRealCuda12()) GTEST_SKIP() << "this machine's own CUDA 12 would be found first";
  Install("venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
  Install("venv/lib/python3.12/site-packages/nvidia/cublas/lib/libcublas.so.12");
  StartDaemon(flags_, WithDriverAlone({{"VIRTUAL_ENV", Path("venv")}}));
  const Outcome listed = Het({"devices"});
  EXPECT_THAT(listed.Text("/devices/0/missing_libraries/0"), HasSubstr("libcusolver.so.11"));
  EXPECT_THAT(listed.Text("/devices/0/missing_libraries/1"), IsEmpty());
  EXPECT_THAT(HetForAPerson({"devices"}).out,
              AllOf(HasSubstr("lacks cuSOLVER"), HasSubstr("--cuda-home")));
  const Outcome examined = HetForAPerson({"doctor"});
  EXPECT_THAT(examined, Succeeds());
  EXPECT_THAT(examined.err, HasSubstr("cuda0 lacks cuSOLVER"));
}

TEST_F(GpuStartTest, UsesAnEnvironmentThatOthersCanWriteOnlyIfItIsNamed) {
  if (HasRealCuda12()) GTEST_SKIP() << "this machine's own CUDA 12 would be found first";
  fs::create_directories(Path("conda/lib"));
  for (const std::string name : {"libnvrtc.so.12", "libcublas.so.12", "libcusolver.so.11"}) {
    Install("conda/targets/x86_64-linux/lib/" + name);
    fs::create_symlink("../targets/x86_64-linux/lib/" + name, Path("conda/lib/" + name));
  }
  fs::permissions(Path("conda/lib"), fs::perms::all);
  const Environment active = WithDriverAlone({{"CONDA_PREFIX", Path("conda")}});
  StartDaemon({"--devices", "cpu,cuda"}, active);
  EXPECT_THAT(HetForAPerson({"devices"}).out, HasSubstr("cannot find libnvrtc.so.12"));

  Arguments flags = flags_;
  flags.insert(flags.end(), {"--cuda-home", Path("conda")});
  StartDaemon(flags, active);
  EXPECT_THAT(Het({"devices"}).Text("/devices/0/missing_libraries/0"), IsEmpty());
  EXPECT_LT(Het({"solve", "random:100"}).Number("/residual"), 16);
}

// The script stands in for the setuid program, which can do nothing from inside the sandbox.
TEST_F(GpuStartTest, HasTheDriversModuleLoadedAfterABoot) {
  if (fs::exists("/dev/nvidia-uvm")) GTEST_SKIP() << "this machine has it loaded";
  Environment environment = doubles::GpuDouble::Cuda().Environment();
  environment["HETD_GPU_DOUBLE_UVM"] = Path("uvm");
  environment["PATH"] = Path("") + ":/usr/bin:/bin";
  StartDaemon({"--devices", "cpu,cuda"}, environment);
  EXPECT_THAT(HetForAPerson({"devices"}).out, HasSubstr("/dev/nvidia-uvm is missing"));

  fs::permissions(Write("nvidia-modprobe",
                        "#!/bin/sh\n[ \"$*\" = '-u -c 0' ] && : >\"$HETD_GPU_DOUBLE_UVM\"\n"),
                  fs::perms::owner_all);
  StartDaemon(flags_, environment);
  EXPECT_EQ(Het({"devices"}).Text("/devices/0/name"), "cuda0");
}

}  // namespace
}  // namespace hetd::test
