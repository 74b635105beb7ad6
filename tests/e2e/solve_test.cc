// `het solve`: its report, its options, and the matrices that break solvers.

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/e2e/fixture.h"
#include "tests/e2e/targets.h"

namespace hetd::test {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::ContainsRegex;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;
using testing::SizeIs;
using testing::StartsWith;

using Rows = std::vector<std::vector<double>>;

constexpr char kCoordinate[] = "%%MatrixMarket matrix coordinate real general\n";

Rows Identity(int n) {
  Rows rows(n, std::vector<double>(n));
  for (int i = 0; i < n; ++i) rows[i][i] = 1;
  return rows;
}

using SolveTest = HetTest;

TEST_F(SolveTest, ReportsEveryKey) {
  const Outcome solved = Het({"solve", "random:300"});
  ASSERT_THAT(solved, Succeeds());
  EXPECT_THAT(solved.err, IsEmpty());
  EXPECT_EQ(solved.Number("/n"), 300);
  EXPECT_EQ(solved.Text("/method"), "lu");
  EXPECT_EQ(solved.Text("/precision"), "f64");
  EXPECT_GT(solved.Number("/residual"), 0);
  EXPECT_LT(solved.Number("/residual"), 16);
  EXPECT_GT(solved.Number("/rcond"), 1e-9);
  EXPECT_LE(solved.Number("/factor_seconds"), solved.Number("/seconds"));
  EXPECT_NEAR(solved.Number("/gflops") * solved.Number("/factor_seconds"), 0.018, 1e-12);
  EXPECT_LE(solved.Number("/factor_tasks"), solved.Number("/tasks"));
  EXPECT_EQ(solved.TasksOn("cpu0"), solved.Number("/tasks"));
  EXPECT_EQ(solved.Number("/bytes_copied"), 0);
  EXPECT_THAT(solved.out, HasSubstr(R"("warnings":[])"));
}

TEST_F(SolveTest, TellsAPersonTheResidualTheSpeedAndThePlace) {
  const Outcome solved = HetForAPerson({"solve", "random:100"});
  ASSERT_THAT(solved, Succeeds());
  EXPECT_THAT(solved.out, AllOf(HasSubstr("residual"), HasSubstr("rcond"), HasSubstr("GFLOP/s"),
                                HasSubstr(" on cpu0")));
}

TEST_F(SolveTest, EveryGeneratorHasOnesForItsSolution) {
  for (const std::string name :
       {"random:60", "dominant:60", "spd:60", "tridiagonal:60", "hpccg:3,4,5"}) {
    ASSERT_THAT(Het({"solve", name, "-o", Path("x.mtx")}), Succeeds());
    EXPECT_THAT(ReadMatrix(Path("x.mtx")).values, AllOf(SizeIs(60), Each(DoubleNear(1, 1e-9))));
  }
}

TEST_F(SolveTest, TheSeedDecidesTheMatrix) {
  const auto solution = [&](const std::string& seed) {
    EXPECT_THAT(Het({"solve", "random:200", "--seed", seed, "-o", Path("x.npy")}), Succeeds());
    return ReadFile(Path("x.npy"));
  };
  EXPECT_EQ(solution("5"), solution("5"));
  EXPECT_NE(solution("5"), solution("6"));
}

TEST_F(SolveTest, TheUnpivotedGraphHasTheTextbookTaskCounts) {
  for (const auto& [grid, tasks] :
       {std::pair{4, 30}, {8, 204}, {16, 1496}, {32, 11440}, {64, 89440}}) {
    const Outcome solved = Het({"solve", absl::StrCat("dominant:", 8 * grid), "--method",
                                "lu-nopivot", "--tile", "8", "-o", Path("x.npy")});
    ASSERT_THAT(solved, Succeeds());
    EXPECT_EQ(solved.Number("/factor_tasks"), tasks);
    EXPECT_LT(solved.Number("/residual"), 16);
    EXPECT_THAT(ReadMatrix(Path("x.npy")).values, Each(DoubleNear(1, 1e-12)));
  }
}

TEST_F(SolveTest, DotIsTheFactorisationsGraph) {
  ASSERT_THAT(Het({"solve", "dominant:32", "--method", "lu-nopivot", "--tile", "8", "--dot",
                   Path("lu.dot")}),
              Succeeds());
  const std::string dot = ReadFile(Path("lu.dot"));
  EXPECT_THAT(dot, AllOf(StartsWith("digraph"), HasSubstr("getrf"), HasSubstr(" -> ")));
  int nodes = 0;
  for (size_t at = 0; (at = dot.find("[label=", at)) != std::string::npos; ++at) ++nodes;
  EXPECT_EQ(nodes, 30);
}

TEST_F(SolveTest, WarnsOfTheResidualThatNoPivotingLeaves) {
  const std::string a = WriteRows("a.mtx", {{1e-13, 1, 2}, {3, 1, 0.7}, {0.9, 0.3, 5}});
  const Outcome solved = Het({"solve", a, "--method", "lu-nopivot"});
  ASSERT_THAT(solved, Succeeds());
  EXPECT_GE(solved.Number("/residual"), 16);
  EXPECT_THAT(solved.err, AllOf(HasSubstr("warning: the residual"), HasSubstr("--method lu")));
  EXPECT_THAT(Het({"solve", a}).err, IsEmpty());
}

TEST_F(SolveTest, RefusesShapesAndNamesBeforeItNeedsADaemon) {
  const std::string square = WriteRows("square.mtx", {{1, 0}, {0, 1}});
  const std::string wide = WriteRows("wide.mtx", {{1, 2, 3}, {4, 5, 6}});
  const std::string row = WriteRows("row.mtx", {{1, 2}});
  const std::string empty = Write("empty.mtx", absl::StrCat(kCoordinate, "0 0 0\n"));
  const std::string no_columns = Write("none.mtx", absl::StrCat(kCoordinate, "2 0 0\n"));
  EXPECT_THAT(HetWithoutDaemon({"solve", wide}), Fails(2, {"wide.mtx", "2 x 3", "square"}));
  EXPECT_THAT(HetWithoutDaemon({"solve", square, row}), Fails(2, {"row.mtx", "1 x 2", "2 rows"}));
  EXPECT_THAT(HetWithoutDaemon({"solve", empty}), Fails(2, {"empty.mtx", "0 x 0"}));
  EXPECT_THAT(HetWithoutDaemon({"solve", square, no_columns}), Fails(2, {"none.mtx", "empty"}));
  EXPECT_THAT(HetWithoutDaemon({"solve", Path("absent.mtx")}), Fails(2, {"absent.mtx"}));
  EXPECT_THAT(HetWithoutDaemon({"solve", "randm:5"}), Fails(2, {"randm:5", "random:N"}));
  EXPECT_THAT(HetWithoutDaemon({"solve", "random:0"}), Fails(2, {"random:0"}));
}

TEST_F(SolveTest, RefusesValuesThatAreNotFinite) {
  const std::string good = WriteRows("good.mtx", {{1, 0}, {0, 1}});
  for (const double bad : {NAN, INFINITY, -INFINITY}) {
    EXPECT_THAT(Het({"solve", WriteRows("a.mtx", {{1, bad}, {0, 1}})}),
                Fails(2, {"a.mtx", "line 5", "not finite"}));
    EXPECT_THAT(Het({"solve", good, WriteRows("b.mtx", {{1}, {bad}})}),
                Fails(2, {"b.mtx", "line 4", "not finite"}));
  }
  EXPECT_THAT(Het({"solve", WriteRows("a.mtx", {{1e39}}), "--precision", "f32"}),
              Fails(2, {"a.mtx", "overflows f32"}));
  EXPECT_THAT(Het({"solve", WriteRows("a.mtx", {{1, 0}, {1e308, 1e308}})}),
              Fails(2, {"a.mtx", "row 2", "give B"}));
}

TEST_F(SolveTest, RefusesAnImpossibleSizeWithTheBytesNeeded) {
  const std::string huge =
      Write("huge.mtx", absl::StrCat(kCoordinate, "3000000 3000000 1\n1 1 1\n"));
  EXPECT_THAT(Het({"solve", huge}), Fails(2, {"huge.mtx", "72000000000000 bytes"}));
  EXPECT_THAT(Het({"solve", "random:3000000"}),
              Fails(2, {"random:3000000", "72000000000000 bytes"}));
  EXPECT_THAT(Het({"solve", "hpccg:9999999,9999999,9999999"}), Fails(2, {"hpccg", "bytes"}));

  StartDaemon({"--devices", "cpu", "--memory-limit", "50000000"});
  EXPECT_THAT(Het({"solve", "random:4000"}), Fails(2, {"128000000 bytes"}));
  EXPECT_THAT(Het({"solve", "random:100"}), Succeeds());
}

TEST_F(SolveTest, ChangesAnInputOnlyIfItIsTheOutput) {
  const std::string a = WriteRows("a.mtx", {{0, 2}, {4, 0}});
  const std::string b = WriteRows("b.mtx", {{2}, {8}});
  const std::string before = ReadFile(a);
  ASSERT_THAT(Het({"solve", a, b, "-o", b}), Succeeds());
  EXPECT_THAT(ReadMatrix(b).values, ElementsAre(2, 1));
  EXPECT_EQ(ReadFile(a), before);
  EXPECT_THAT(Files(), ElementsAre("a.mtx", "b.mtx"));
}

class SolveOnDeviceTest : public TargetTest {
 protected:
  void SetUp() override {
    TargetTest::SetUp();
    if (!IsSkipped() && !has_f64()) GTEST_SKIP() << "the device has no f64";
  }

  Outcome Solve(Arguments arguments) {
    arguments.insert(arguments.begin(), {"solve", "-o", Path("x.npy"), "--on", backend()});
    return Het(arguments);
  }
  std::vector<double> Solution() const { return ReadMatrix(Path("x.npy")).values; }
};

TEST_P(SolveOnDeviceTest, SolvesForSeveralRightHandSides) {
  const std::string a = WriteRows("a.mtx", {{0, 2, 1}, {1, 1, 0}, {3, 0, 1}});
  const Outcome solved =
      Solve({a, WriteRows("b.mtx", {{7, 0, -1, 1}, {3, 0, 0, 0}, {6, 0, 4, 1}})});
  ASSERT_THAT(solved, Succeeds());
  EXPECT_LT(solved.Number("/residual"), 16);
  const Matrix x = ReadMatrix(Path("x.npy"));
  EXPECT_EQ(x.cols, 4);
  EXPECT_THAT(x.values, Pointwise(DoubleNear(1e-14), {1, 2, 3, 0, 0, 0, 1, -1, 1, 0, 0, 1}));

  const Outcome zero = Solve({a, WriteRows("b.mtx", {{0}, {0}, {0}})});
  EXPECT_EQ(zero.Number("/residual"), 0);
  EXPECT_EQ(ReadMatrix(Path("x.npy")).rank, 2);
}

TEST_P(SolveOnDeviceTest, SolvesAnySizeWithAnyTile) {
  for (const auto& [n, tile] : {std::pair{1, 64}, {97, 16}, {5, 1000}, {7, 1}}) {
    for (const auto& [kind, method] : {std::pair{"random:", "lu"}, {"dominant:", "lu-nopivot"}}) {
      ASSERT_THAT(Solve({absl::StrCat(kind, n), "--tile", absl::StrCat(tile), "--method", method}),
                  Succeeds());
      EXPECT_THAT(Solution(), AllOf(SizeIs(n), Each(DoubleNear(1, 1e-9)))) << method << " " << n;
    }
  }
}

TEST_P(SolveOnDeviceTest, SolvesTinyAndHugeMatricesWithoutAWarning) {
  for (const double entry : {1e-306, 1e306}) {
    const Outcome solved = Solve({WriteRows("a.mtx", {{0, entry}, {entry, 0}})});
    ASSERT_THAT(solved, Succeeds());
    EXPECT_THAT(Solution(), Each(DoubleNear(1, 1e-15)));
    EXPECT_LT(solved.Number("/residual"), 16);
    EXPECT_NEAR(solved.Number("/rcond"), 1, 1e-9);
    EXPECT_THAT(solved.err, IsEmpty());
  }
}

TEST_P(SolveOnDeviceTest, NamesTheColumnOfAComputedZeroPivot) {
  // Rows 23 and 24 are equal, and the pivot lies in the third tile.
  Rows rows = Identity(40);
  rows[22][23] = rows[23][22] = 1;
  const std::string a = WriteRows("a.mtx", rows);
  EXPECT_THAT(Solve({a, "--tile", "8"}),
              Fails(1, {"a.mtx", "zero pivot in column 24", "singular"}));
  EXPECT_THAT(Solve({a, "--tile", "8", "--method", "lu-nopivot"}),
              Fails(1, {"zero pivot in column 24", "--method lu"}));
  EXPECT_THAT(Solve({WriteRows("a.mtx", {{0}})}), Fails(1, {"zero pivot in column 1"}));
  EXPECT_THAT(Files(), ElementsAre("a.mtx"));
}

TEST_P(SolveOnDeviceTest, IsNeverSilentAboutASingularMatrix) {
  for (const Rows& rows : {Rows{{1, 5, 7}, {2, 10, -3}, {5, 25, 1}},
                           Rows{{0.1, 0.2, 0.3}, {0.4, 0.5, 0.6}, {0.7, 0.8, 0.9}}}) {
    for (const std::string precision : {"f64", "f32"}) {
      const Outcome outcome = Solve({WriteRows("a.mtx", rows), "--precision", precision});
      EXPECT_THAT(outcome, AnyOf(Succeeds(), Fails(1, {"zero pivot"})));
      EXPECT_THAT(outcome.err, ContainsRegex("zero pivot|singular to working precision .rcond"));
    }
  }
}

TEST_P(SolveOnDeviceTest, FailsWhenFiniteValuesOverflow) {
  const std::string b = WriteRows("b.mtx", {{1e300}, {1}});
  EXPECT_THAT(Solve({WriteRows("a.mtx", {{1e-300, 0}, {0, 1e-300}}), b}),
              Fails(1, {"solution is not finite"}));
  EXPECT_THAT(
      Solve({WriteRows("a.mtx", {{1e-200, 1e200}, {1e200, 1}}), b, "--method", "lu-nopivot"}),
      Fails(1, {"column 2", "not finite", "--method lu"}));
  EXPECT_THAT(Solve({WriteRows("a.mtx", {{1, NAN}, {0, 1}}), b}), Fails(2, {"not finite"}));
  EXPECT_THAT(Files(), ElementsAre("a.mtx", "b.mtx"));
}

TEST_P(SolveOnDeviceTest, SolvesThoughTheNormOfBOverflows) {
  const std::string b = WriteRows("b.mtx", {{3e38}, {-3e38}});
  const std::string a = WriteRows("a.mtx", {{1, 0}, {0, 1}});
  ASSERT_THAT(Het({"solve", a, b, "--precision", "f32", "-o", Path("x.npy")}), Succeeds());
  EXPECT_THAT(ReadMatrix(Path("x.npy")).values, ElementsAre(3e38F, -3e38F));
}

HETD_RUN_ON_EVERY_BACKEND(SolveOnDeviceTest);

}  // namespace
}  // namespace hetd::test
