// The benchmarks on small problems. They check their own results. Their times mean nothing here.

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tests/doubles/gpu/setup.h"
#include "tests/e2e/fixture.h"

namespace hetd::test {
namespace {

using doubles::GpuDouble;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class BenchTest : public HetTest {
 protected:
  static ProgramResult Bench(Arguments arguments, const Environment& environment = {}) {
    arguments.insert(arguments.begin(), ProgramPath("hetd-bench"));
    return RunProgram(arguments, environment);
  }
};

// NVML's double lists the benchmark's own context, as the real one would.
TEST_F(BenchTest, GpuRunsToItsEndOnTheDouble) {
  Environment environment = GpuDouble::Cuda().Environment();
  environment["LD_LIBRARY_PATH"] += ":" + Path("");
  environment["HETD_GPU_DOUBLE_CONTEXTS"] = Write("contexts", "");
  const ProgramResult ran = Bench({"gpu", "--gpu-elements", "200000", "--lattice-edge", "16",
                                   "--grid-edge", "10", "--gpu-order", "300", "--rounds", "1"},
                                  environment);
  EXPECT_EQ(ran.exit_code, 0) << ran.err;
  EXPECT_THAT(ran.out, AllOf(HasSubstr("double"), HasSubstr("target >= 1.2"),
                             HasSubstr("Mixed solve, n = 300: speed over cuSOLVER's"),
                             ContainsRegex("Auto solve, n = 300: speed over getrf's[^\n]*>= 1.5")));
}

TEST_F(BenchTest, ScalingRunsOnOneCore) {
  const ProgramResult ran =
      Bench({"scaling", "--cores", "1", "--scale", "0.1", "--rounds", "1", "--parts", "lu,cg"});
  EXPECT_EQ(ran.exit_code, 0) << ran.err;
  EXPECT_THAT(ran.out, AllOf(HasSubstr("On 1 of"), HasSubstr("LU in f64, n = 300"),
                             ContainsRegex("SIMULATED.* s; .* s; "), HasSubstr("roofline")));
}

TEST_F(BenchTest, AHeadlineNamesTheFastestPeer) {
  const ProgramResult ran =
      Bench({"fem", "crowd", "--grid-edge", "11", "--scale", "0.05", "--rounds", "1"});
  EXPECT_EQ(ran.exit_code, 0) << ran.err;
  EXPECT_THAT(ran.out, AllOf(HasSubstr("over the fastest peer, OpenMP"),
                             HasSubstr("single-threaded libopenblas.so.0"),
                             ContainsRegex("over the fastest peer, (single-)?threaded")));
}

TEST_F(BenchTest, StarPuRunsTheSameGraphs) {
  if (!std::filesystem::exists(ProgramPath("hetd-bench-starpu")))
    GTEST_SKIP() << "this build did not find libstarpu-dev";
  const ProgramResult ran =
      Bench({"lu", "tasks", "--sizes", "250", "--tile", "64", "--scale", "0.1", "--rounds", "1"});
  EXPECT_EQ(ran.exit_code, 0) << ran.err;
  EXPECT_THAT(ran.out,
              ContainsRegex("fastest peer, StarPU.*140 empty tasks.*fastest peer, StarPU"));
}

TEST_F(BenchTest, CallsJudgesEachTargetAndPlotsTheSweep) {
  const ProgramResult ran = Bench({"calls", "--call-sizes", "1e2,3e4,1e5", "--scale", "0.01",
                                   "--rounds", "1", "--plot", Path("calls.svg")});
  EXPECT_EQ(ran.exit_code, 0) << ran.err;
  for (const char* line :
       {"AXPY, 100: us more than OpenMP[^\n]*<= 4", "DOT, 30000: speed over OpenMP's +[-+.e0-9]+\n",
        "DOT, 100000: speed[^\n]*>= 0.45", "StarPU[^\n]*(>= 5|left out)", "empty task[^\n]*>= 1",
        "Read, in us[^\n]*<= 1", "elements of f64, in us[^\n]*<= 5", "OpenMP[^\n]*>= 0.8",
        "hetd.parallel_for"}) {
    EXPECT_THAT(ran.out, ContainsRegex(line));
  }
  EXPECT_THAT(ReadFile(Path("calls.svg")),
              AllOf(HasSubstr(">AXPY, hetd<"), HasSubstr(">DOT, OpenMP<"), HasSubstr(">10⁵<")));
}

TEST_F(BenchTest, CallsRunsOnlyThePartsThatAreAskedFor) {
  const ProgramResult ran = Bench({"calls", "--parts", "views", "--rounds", "1"});
  EXPECT_EQ(ran.exit_code, 0) << ran.err;
  EXPECT_THAT(ran.out, AllOf(HasSubstr("Write, in us"), testing::Not(HasSubstr("AXPY"))));
  EXPECT_THAT(Bench({"calls", "--parts", "views", "--plot", Path("calls.svg")}).err,
              HasSubstr("--plot needs axpy or dot"));
}

TEST_F(BenchTest, NumPyRunsEveryRow) {
  const char* const python = std::getenv("HETD_NUMPY_2");
  if (python == nullptr) GTEST_SKIP() << "HETD_NUMPY_2 names no Python with pip's NumPy";
  const ProgramResult ran = Bench({"numpy", "--numpy", python, "--scale", "0.1", "--rounds", "1"});
  EXPECT_EQ(ran.exit_code, 0) << ran.err;
  EXPECT_THAT(ran.out, ContainsRegex("MKL +left out.*n = 600.*speed over dsgesv.*under het exec.*"
                                     "definite.*dominant.*time lost.*eigvalsh.*svdvals.*eigh.*"
                                     "svd with.*the largest 4: speed over NumPy"));
}

TEST_F(BenchTest, APeerThatIsNotInstalledIsLeftOutInALine) {
  const ProgramResult ran = Bench({"lbm", "cg", "--parts", "d3q19,cg", "--lattice-edge", "16",
                                   "--grid-edge", "20", "--rounds", "1"});
  EXPECT_EQ(ran.exit_code, 0) << ran.err;
  EXPECT_THAT(ran.out, AllOf(ContainsRegex("lbmpy +left out"), ContainsRegex("MKL +left out"),
                             HasSubstr("two steps a pass"), HasSubstr("ms an iteration")));
}

TEST_F(BenchTest, DevicesFailsIfAGpuIsPresentAndItsBackEndDoesNotWork) {
  std::filesystem::create_directories(Path("bus/0000:3b:00.0"));
  Write("bus/0000:3b:00.0/vendor", "0x10de\n");
  Write("bus/0000:3b:00.0/class", "0x030200\n");
  const auto run = [&](const std::string& settings) {
    return Bench({"devices", "--pci-devices", Path("bus")},
                 GpuDouble::Cuda().Environment(settings));
  };
  EXPECT_EQ(run("").exit_code, 0);
  const ProgramResult absent = run("devices=0");
  EXPECT_EQ(absent.exit_code, 1);
  EXPECT_THAT(absent.err, HasSubstr("should have a cuda device"));
  const ProgramResult broken = run("lose=cuLaunchKernel:1");
  EXPECT_EQ(broken.exit_code, 1);
  EXPECT_THAT(broken.err, HasSubstr("cuda0 does not work"));
  const ProgramResult too_old = run("devices=2 second_compute=20");
  EXPECT_EQ(too_old.exit_code, 1);
  EXPECT_THAT(too_old.err, AllOf(HasSubstr("cuda1 cannot be used"), HasSubstr("sm_20")));
}

}  // namespace
}  // namespace hetd::test
