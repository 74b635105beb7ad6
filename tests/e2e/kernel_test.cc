// het kernel.

#include <string>

#include "tests/e2e/targets.h"

namespace hetd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kKernels[] = R"(
KERNEL void ramp(INDEX i, INDEX j, int n, float step, OUT(float) x) {
  x[i + n * j] = step * i + 100 * j;
}
KERNEL float pick(INDEX i, IN(float) x) { return x[i]; }
KERNEL long large(INDEX i) { return (1L << 60) + i; }
KERNEL void stray(INDEX i, long far, INOUT(int) x) { x[far] = 1; }
KERNEL void inner(INDEX i, OUT(float) x) { if (i > 0 && i < 5) x[i] = -1; }
KERNEL int million(INDEX i) { return 1000000; }
KERNEL long divide(INDEX i, long by) { return i / by; }
KERNEL void spin(INDEX i, INOUT(int) flag) { while (atomic_add(flag, 0) == 0) {} }
)";

template <typename Fixture>
class WithKernels : public Fixture {
 protected:
  Outcome Kernel(Arguments arguments) {
    arguments.insert(arguments.begin(), {"kernel", source_});
    return this->Het(arguments);
  }
  Outcome Ramp(const std::string& file) {
    return Kernel({"ramp", "--range", "3,2", "n=3", "step=0.5", "x=zeros:2,3", "--save",
                   "x=" + this->Path(file)});
  }

  const std::string source_ = this->Write("mine.k", kKernels);
};

using KernelTest = WithKernels<TargetTest>;

TEST_P(KernelTest, SavesAnArrayInItsShapeAndReducesIt) {
  const Outcome made = Ramp("x.npy");
  ASSERT_THAT(made, Succeeds());
  EXPECT_EQ(made.TasksOn(backend() + "0"), 1);
  const Matrix x = ReadMatrix(Path("x.npy"));
  EXPECT_EQ(x.rows, 2);
  EXPECT_THAT(x.values, ElementsAre(0, 100, 0.5, 100.5, 1, 101));

  for (const auto& [reduction, expected] : {std::pair{"sum", 303}, {"min", 0}, {"max", 101}}) {
    const Outcome reduced =
        Kernel({"pick", "--range", "6", "--reduce", reduction, "x=" + Path("x.npy")});
    EXPECT_EQ(reduced.Number("/result"), expected) << reduced.out;
  }
}

TEST_P(KernelTest, ACompileErrorHasTheFilesOwnLine) {
  const std::string broken = Write("broken.k", "KERNEL void f(INDEX i) {\n\n  oops(i);\n}\n");
  EXPECT_THAT(Het({"kernel", broken, "f", "--range", "1"}), Fails(2, {"broken.k:3:", "oops"}));
}

TEST_P(KernelTest, AWildWriteFailsWithItsArrayAndIndex) {
  EXPECT_THAT(Kernel({"stray", "--range", "1", "far=9007199254740992", "x=zeros:1", "--save",
                      "x=" + Path("never.npy")}),
              Fails(1, {"kernel stray", "x[9007199254740992] is outside"}));
  EXPECT_THAT(Files(), ElementsAre("mine.k"));
  EXPECT_THAT(Ramp("x.npy"), Succeeds());
}

TEST_P(KernelTest, AnOutArrayKeepsItsEdgesAndASumOfIntsDoesNotWrap) {
  ASSERT_THAT(Ramp("x.npy"), Succeeds());
  ASSERT_THAT(
      Kernel({"inner", "--range", "6", "x=" + Path("x.npy"), "--save", "x=" + Path("y.npy")}),
      Succeeds());
  EXPECT_THAT(ReadMatrix(Path("y.npy")).values, ElementsAre(0, -1, -1, -1, -1, 101));
  EXPECT_EQ(Kernel({"million", "--range", "3000"}).Number("/result"), 3e9);
}

TEST_P(KernelTest, AnEndlessOneEndsItsJobByName) {
  EXPECT_THAT(Kernel({"spin", "--range", "1", "flag=zeros:1", "--timeout", "2"}),
              Fails(1, {"spin", "timeout"}));
  EXPECT_THAT(Ramp("x.npy"), Succeeds());
}

HETD_RUN_ON_EVERY_BACKEND(KernelTest);

using KernelCommandTest = WithKernels<HetTest>;

TEST_F(KernelCommandTest, PrintsAnIntegerResultExactly) {
  EXPECT_THAT(Kernel({"large", "--range", "4", "--reduce", "max"}).out,
              HasSubstr("\"result\":1152921504606846979"));
}

TEST_F(KernelCommandTest, RefusesWrongArgumentsByName) {
  ASSERT_THAT(Ramp("x.npy"), Succeeds());
  const std::string floats = Path("x.npy");
  const std::pair<Arguments, std::string> cases[] = {
      {{"absent", "--range", "1"}, "which has ramp, pick"},
      {{"pick", "--range", "1"}, "no value for x"},
      {{"pick", "--range", "1", "x=zeros:1", "y=2"}, "no parameter \"y\""},
      {{"pick", "--range", "1,1", "x=zeros:1"}, "needs 1 extents"},
      {{"pick", "--range", "-1", "x=zeros:1"}, "--range"},
      {{"pick", "--range", "1", "x=3"}, "expected an array of float"},
      {{"pick", "--range", "1", "x=zeros:0"}, "x[0] would be outside"},
      {{"pick", "--range", "1", "x=zeros:two"}, "expected a shape"},
      {{"pick", "--range", "1", "x=" + Path("absent.npy")}, "absent.npy"},
      {{"pick", "--range", "1", "x=zeros:1", "--save", "y=" + Path("y.npy")}, "no array \"y\""},
      {{"spin", "--range", "1", "flag=" + floats}, "float32, and the kernel's type is int"},
      {{"stray", "--range", "1", "far=0.5", "x=zeros:1"}, "a number of type long"},
      {{"stray", "--range", "1", "far=0", "x=zeros:1", "--reduce", "sum"}, "nothing to --reduce"},
  };
  for (const auto& [arguments, cause] : cases) EXPECT_THAT(Kernel(arguments), Fails(2, {cause}));
  EXPECT_THAT(HetWithoutDaemon({"kernel", "/dev/zero", "f", "--range", "1"}), Fails(2, {"1 MiB"}));
}

TEST_F(KernelCommandTest, AVariantServesOnlyItsOwnLanguage) {
  StartDaemonWithOpenCl();
  const std::string variant = Write("stray.cl", R"(
__kernel void stray(long first, long end, long far, __global int* x, long offset) {
  if (get_global_id(0) == 0) x[offset + far] = get_local_size(0);
})");
  for (const auto& [on, expected] : {std::pair{"cpu", 1}, {"opencl", 8}}) {
    ASSERT_THAT(Kernel({"stray", "--range", "1", "far=1", "x=zeros:2", "--on", on, "--variant",
                        "opencl=" + variant, "--group-size", "8", "--save", "x=" + Path("x.npy")}),
                Succeeds());
    EXPECT_THAT(ReadMatrix(Path("x.npy")).values, ElementsAre(0, expected));
  }
}

TEST_F(KernelCommandTest, AgreesWithNumPy) {
  const std::string python = "/usr/bin/python3";
  if (RunProgram({python, "-c", "import numpy"}).exit_code != 0) GTEST_SKIP() << "NumPy is absent";
  StartDaemonWithOpenCl();
  const Outcome checked(RunProgram({python, SourceDirectory() / "tests/e2e/numpy_kernel_check.py",
                                    ProgramPath("het"), Path(".")},
                                   {{"HETD_ADDRESS", daemon().address()}}));
  EXPECT_THAT(checked, Succeeds());
  EXPECT_EQ(checked.out, "agrees with NumPy\n");
}

#ifdef __x86_64__
using HostKernelTest = WithKernels<HetTest>;

TEST_F(HostKernelTest, ADivisionByZeroIsNoticedBesideOpenCl) {
  StartDaemonWithOpenCl();
  EXPECT_THAT(Kernel({"divide", "--range", "10", "by=0", "--on", "cpu"}),
              Fails(1, {"SIGFPE", "'divide'"}));
}
#endif

}  // namespace
}  // namespace hetd::test
