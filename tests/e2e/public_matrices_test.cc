// `het solve` on the real matrices of the public data, on each mix of devices.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "tests/e2e/fixture.h"

namespace hetd::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;

struct PublicMatrix {
  std::string name;
  int n;
  double condition;  // In the 1-norm, from SciPy.
};

std::vector<PublicMatrix> RealMatrices() {
  return {{"full", 3, 13.7},         {"full_symmetric", 4, 14.3}, {"west0067", 67, 429},
          {"impcol_a", 207, 4.4e7},  {"west0479", 479, 1.4e12},   {"494_bus", 494, 3.9e6},
          {"jagmesh7", 1138, 3.1e4}, {"bcsstk13", 2003, 4.6e10},  {"cryg2500", 2500, 4e17}};
}

std::string PathOf(const std::string& name) { return PublicMatrices() / (name + ".mtx"); }

// HPL's, for b = A·1, by none of the code that het uses for it.
double Residual(const Matrix& a, const Matrix& x, double roundoff) {
  std::vector<long double> b(a.rows), product(a.rows), sums(a.rows);
  for (int64_t j = 0; j < a.cols; ++j) {
    for (int64_t i = 0; i < a.rows; ++i) {
      const long double entry = a(i, j);
      if (entry == 0) continue;
      b[i] += entry;
      product[i] += entry * x(j, 0);
      sums[i] += std::abs(entry);
    }
  }
  long double error = 0, a_norm = 0, x_norm = 0, b_norm = 0;
  for (int64_t i = 0; i < a.rows; ++i) {
    if (!std::isfinite(x(i, 0))) return INFINITY;
    error = std::max(error, std::abs(product[i] - b[i]));
    a_norm = std::max(a_norm, sums[i]);
    x_norm = std::max<long double>(x_norm, std::abs(x(i, 0)));
    b_norm = std::max(b_norm, std::abs(b[i]));
  }
  return error / (roundoff * a.rows * (a_norm * x_norm + b_norm));
}

// The parameter is the value of --on.
class PublicMatricesTest : public HetTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (!exists(PublicMatrices())) GTEST_SKIP() << PublicMatrices() << " is absent";
    StartDaemonWithOpenCl();
  }

  Outcome Solve(const std::string& name, Arguments more = {}) {
    more.insert(more.begin(), {"solve", PathOf(name), "-o", Path("x.npy"), "--on", GetParam()});
    // The default would leave out a driver that runs on the CPU's own cores.
    if (GetParam() == "cpu,opencl") more.insert(more.end(), {"--policy", "first-free"});
    return Het(more);
  }

  void ExpectSound(const std::string& name, const Outcome& solved, double roundoff = 0x1p-53) {
    ASSERT_THAT(solved, Succeeds());
    const Matrix a = ReadMatrix(PathOf(name));
    const Matrix x = ReadMatrix(Path("x.npy"));
    ASSERT_EQ(x.rank, 1);
    ASSERT_EQ(x.rows, a.rows);
    EXPECT_LT(Residual(a, x, roundoff), 16);
    EXPECT_LT(solved.Number("/residual"), 16);
  }
};

TEST_P(PublicMatricesTest, AllSolveWhereTheyAreToldTo) {
  for (const PublicMatrix& matrix : RealMatrices()) {
    SCOPED_TRACE(matrix.name);
    const Outcome solved = Solve(matrix.name);
    ExpectSound(matrix.name, solved);
    EXPECT_EQ(solved.Number("/n"), matrix.n);

    const double rcond = solved.Number("/rcond");
    if (matrix.name == "cryg2500") {
      EXPECT_LT(rcond, 0x1p-53);
      EXPECT_THAT(solved.err, HasSubstr("singular to working precision (rcond "));
      EXPECT_THAT(solved.Text("/warnings/0"), HasSubstr("singular to working precision"));
    } else {
      // The estimate never exceeds the condition number, which is known to two digits.
      EXPECT_GT(rcond * matrix.condition, 0.95);
      EXPECT_LT(rcond * matrix.condition, 3);
      EXPECT_THAT(solved.err, IsEmpty());
    }

    const int64_t cpu = solved.TasksOn("cpu0");
    const int64_t opencl = solved.TasksOn("opencl0");
    EXPECT_EQ(cpu + opencl, solved.Number("/tasks"));
    if (GetParam() == "cpu") {
      EXPECT_EQ(opencl, 0);
      EXPECT_EQ(solved.Number("/bytes_copied"), 0);
    } else if (GetParam() == "opencl") {
      EXPECT_EQ(cpu, 0);
      // The least is one triangle, in f32.
      EXPECT_GE(solved.Number("/bytes_copied"), 2.0 * matrix.n * matrix.n);
    } else if (matrix.n > 2000) {
      EXPECT_GT(cpu, 0);
      EXPECT_GT(opencl, 0);
    }
  }
}

TEST_P(PublicMatricesTest, SolveInSinglePrecision) {
  for (const std::string name : {"west0067", "jagmesh7"}) {
    SCOPED_TRACE(name);
    ExpectSound(name, Solve(name, {"--precision", "f32"}), 0x1p-24);
    EXPECT_EQ(ReadMatrix(Path("x.npy")).element_bytes, 4);
  }
  EXPECT_THAT(Solve("impcol_a", {"--precision", "f32"}).err, HasSubstr("singular to working"));
}

TEST_P(PublicMatricesTest, WithoutPivotingFailAtTheirZeroPivotOrSolve) {
  for (const std::string name : {"west0067", "impcol_a", "west0479", "jagmesh7"}) {
    const Outcome failed = Solve(name, {"--method", "lu-nopivot"});
    EXPECT_THAT(failed, Fails(1, {name, "--method lu"}));
    EXPECT_THAT(failed.err, ContainsRegex(name == "jagmesh7" ? "zero pivot in column 2[^0-9]"
                                                             : "zero pivot in column 1[^0-9]"));
  }
  EXPECT_THAT(Files(), IsEmpty());
  ExpectSound("494_bus", Solve("494_bus", {"--method", "lu-nopivot"}));
}

INSTANTIATE_TEST_SUITE_P(Using, PublicMatricesTest, testing::Values("cpu", "opencl", "cpu,opencl"),
                         [](const auto& named) {
                           return absl::StrContains(named.param, ',') ? "both" : named.param;
                         });

TEST_F(HetTest, ADaemonWithOpenClAloneSolves) {
  StartDaemon({"--devices", "opencl"});
  const Outcome solved = Het({"solve", "random:300"});
  ASSERT_THAT(solved, Succeeds());
  EXPECT_LT(solved.Number("/residual"), 16);
  EXPECT_EQ(solved.TasksOn("opencl0"), solved.Number("/tasks"));
  EXPECT_THAT(Het({"solve", "random:3", "--on", "cpu"}), Fails(2, {"cpu"}));
}

}  // namespace
}  // namespace hetd::test
