// `het run`: the documented graphs, each part of the format, and its refusals.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/e2e/fixture.h"

namespace hetd::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

std::string Example(const std::string& name) {
  return SourceDirectory() / "client/examples/graphs" / name;
}

class RunTest : public HetTest {
 protected:
  Outcome RunText(const std::string& text, Arguments more = {}) {
    more.insert(more.begin(), {"run", Write("g.json", text)});
    return Het(more);
  }

  // On a 3 x 4 matrix m that holds 10 i + j in blocks of 2 x 3, and an element s.
  Outcome RunSteps(const std::string& steps, const Arguments& more = {}) {
    return RunText(absl::StrCat(R"({"parameters": {"p": 2}, "buffers": {"s": {"shape": [1]},
        "m": {"values": [[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]], "tile": [2, 3]}},
        "steps": [)",
                                steps, "]}"),
                   more);
  }

  Outcome RunBuffers(const std::string& buffers, const Arguments& more = {}) {
    return RunText(
        absl::StrCat(R"({"buffers": {)", buffers, R"(}, "steps": [{"kernel": "noop"}]})"), more);
  }

  std::string To(const std::string& buffer) const { return buffer + "=" + Path(buffer + ".npy"); }
  Matrix Saved(const std::string& buffer) const { return ReadMatrix(Path(buffer + ".npy")); }
};

TEST_F(RunTest, TheProductExampleRunsOnItsOwnValuesOrOnFiles) {
  const Outcome plain =
      Het({"run", Example("product.json"), "--out", To("c"), "--dot", Path("g.dot")});
  ASSERT_THAT(plain, Succeeds());
  EXPECT_THAT(Saved("c").values, ElementsAre(19, 43, 22, 50));
  EXPECT_EQ(plain.Number("/results/squares"), 5194);
  EXPECT_GT(plain.Number("/seconds"), 0);
  EXPECT_EQ(plain.TasksOn("cpu0"), plain.Number("/tasks"));
  EXPECT_EQ(plain.Number("/bytes_copied"), 0);
  EXPECT_THAT(ReadFile(Path("g.dot")), AllOf(HasSubstr("digraph"), HasSubstr("gemm")));
  EXPECT_THAT(HetForAPerson({"run", Example("product.json")}).out, HasSubstr("squares = 5194\n"));

  ASSERT_THAT(Het({"run", "--in", "a=" + WriteRows("a.mtx", {{1, 0}, {0, 1}, {1, 1}}), "--set",
                   "alpha=0.5", "--out", To("c"), Example("product.json")}),
              Succeeds());
  EXPECT_EQ(Saved("c").rows, 3);
  EXPECT_THAT(Saved("c").values, ElementsAre(2.5, 3.5, 6, 3, 4, 7));
}

TEST_F(RunTest, TheLoopExampleStopsAtItsConditionOrItsLimit) {
  StartDaemonWithOpenCl();
  for (const std::string device : {"cpu0", "opencl0"}) {
    const Outcome ran = Het({"run", Example("richardson.json"), "--out", To("x"), "--on", device});
    ASSERT_THAT(ran, Succeeds());
    EXPECT_EQ(Saved("x").rank, 1);
    EXPECT_THAT(Saved("x").values, Pointwise(DoubleNear(1e-10), {1, 2, 3}));
    EXPECT_LT(ran.Number("/results/residual"), 1e-10);
    EXPECT_EQ(ran.Number("/results/passes"), 27);
    EXPECT_EQ(ran.TasksOn(device), ran.Number("/tasks"));
    EXPECT_EQ(ran.Number("/bytes_copied") > 0, device == "opencl0");
  }
  EXPECT_EQ(Het({"run", Example("richardson.json"), "--set", "limit=5"}).Number("/results/passes"),
            5);
}

TEST_F(RunTest, TheManualShowsTheExampleAsItIs) {
  const std::string manual = ReadFile(SourceDirectory() / "docs/graph-files.md");
  EXPECT_THAT(manual, HasSubstr(ReadFile(Example("product.json"))));
}

TEST_F(RunTest, TilesSelectWhatTheirNotationSays) {
  for (const auto& [tile, sum] : {std::pair{"m", 138},
                                  {"m[1, 2]", 12},
                                  {"m[1]", 46},
                                  {"m[1:, :2]", 62},
                                  {"m[:, 3:4]", 39},
                                  {"m(0, 0)", 36},
                                  {"m(1)", 63},
                                  {"m(1, 1)", 23},
                                  {"m.T[3, 0:2]", 16},
                                  {"m.T(1, 0)", 16},
                                  {" in m(0,1).T [0,1] ", 13}}) {
    const Outcome ran = RunSteps(absl::StrCat(R"({"kernel": "sum", "tiles": [")", tile,
                                              R"(", "s"]}, {"result": "r", "tiles": ["s"]})"));
    EXPECT_EQ(ran.Number("/results/r"), sum) << tile << ": " << ran.err;
  }
}

TEST_F(RunTest, TypesAndLayoutsChangeNoMeaning) {
  const Outcome ran = RunText(
      "\xEF\xBB\xBF"
      R"({
      "buffers": {"a": {"type": "f32", "row_major": true, "values": [[1, 2], [4, 6]]},
                  "pivots": {"type": "I32", "shape": ["a.rows"]},
                  "big": {"type": "i64", "values": [9007199254740991]}},
      "steps": [{"kernel": "tiled_lu", "tiles": ["a", "pivots"]},
                {"result": "first", "tiles": ["pivots[0]"]},
                {"result": "big", "tiles": ["big"]}]})",
      {"--out", To("a"), "--out", To("pivots")});
  ASSERT_THAT(ran, Succeeds());
  EXPECT_THAT(ran.out, HasSubstr(R"("results":{"big":9007199254740991,"first":2})"));
  EXPECT_EQ(Saved("a").element_bytes, 4);
  EXPECT_THAT(Saved("a").values, ElementsAre(4, 0.25, 6, 0.5));
  EXPECT_THAT(Saved("pivots").values, ElementsAre(2, 2));
}

TEST_F(RunTest, LoopsNestAndStopAboveAThreshold) {
  const Outcome ran = RunSteps(R"(
      {"repeat": {"times": 100, "until": {"tile": "s", "above": 20}, "steps": [
        {"repeat": {"times": 3, "steps": [
          {"kernel": "axpy", "tiles": ["m[0, 1]", "s"], "scalars": ["p"]}]}},
        {"result": "r", "tiles": ["s"]}]}})");
  EXPECT_EQ(ran.Number("/results/r"), 24) << ran.err;
}

TEST_F(RunTest, AfterAddsAnEdgeThatTilesDoNot) {
  const auto dot = [&](const std::string& after) {
    EXPECT_THAT(RunSteps(absl::StrCat(R"({"id": "first", "kernel": "noop", "tiles": ["inout m"]},
        {"kernel": "noop", "tiles": ["out s"], "priority": 5, "after": [)",
                                      after, "]}"),
                         {"--dot", Path("g.dot")}),
                Succeeds());
    return ReadFile(Path("g.dot"));
  };
  EXPECT_THAT(dot(""), Not(HasSubstr("->")));
  EXPECT_THAT(dot(R"("first")"), HasSubstr("->"));
}

TEST_F(RunTest, AFailedTaskWritesNoOutputAtAll) {
  EXPECT_THAT(RunSteps(R"({"kernel": "getrf", "tiles": ["m[:2, :2]"]})",
                       {"--out", To("s"), "--out", To("m")}),
              Fails(1, {"g.json", "getrf", "cpu0", "zero pivot in column 1"}));
  EXPECT_THAT(Files(), ElementsAre("g.json"));
}

TEST_F(RunTest, RefusesWhatIsNotAGraphFile) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "line 1"},
           {"{\n\"steps\": [\n{},,\n]}", "line 3"},
           {"{\"comment\": \"caf\xe9\"}", "UTF-8"},
           {"{}", "no steps"},
           {R"({"parameters": {"p": "1"}})",
            R"(parameters.p: write the number "1" without quotes)"},
           {R"({"step": []})", "step"},
           {R"({"steps": [{}, {"kernal": "fill"}]})", "kernal"},
           {R"({"steps": [{}, {"id": "a", "id": "b"}]})", R"(steps[1]: "id" is given twice)"},
           {R"({"buffers": {"a": {}, "a": {}}})", R"(buffers: "a" is given twice)"},
           {std::string(100'000, '['), "nest"},
           {std::string((16 << 20) + 1, ' '), "at most 16 MiB"}}) {
    EXPECT_THAT(RunText(text), Fails(2, {"g.json", cause}));
  }
  EXPECT_THAT(Het({"run", Path("absent.json")}), Fails(2, {"absent.json"}));
}

TEST_F(RunTest, RefusesBuffersByName) {
  for (const auto& [buffer, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{}", "--in a=FILE"},
           {R"({"shape": [0]})", "from 1 up"},
           {R"({"shape": [1, 2, 3]})", "[rows, columns]"},
           {R"({"shape": ["b.rows"]})", R"(unknown buffer "b")"},
           {R"({"shape": ["a.rows"]})", "its own shape"},
           {R"({"shape": ["a.size"]})", "a.rows or a.cols"},
           {R"({"shape": [3], "values": [1, 2]})", "3 x 1, but values holds 2 x 1"},
           {R"({"shape": [3000000, 3000000]})", "72000000000000 bytes"},
           {R"({"shape": [1], "tile": [0]})", "tile"},
           {R"({"shape": [1], "type": 9})", "type"},
           {R"({"values": []})", "empty"},
           {R"({"values": [[1, 2], [3]]})", "values[1]"},
           {R"({"values": [1, "2"]})", "values[1]: expected a number"},
           {R"({"values": [[1, 1.5]], "type": "i32"})", "values[0][1]: the value 1.5"},
           {R"({"values": [1e39], "type": "f32"})", "overflows f32"},
           {R"({"values": [1], "scratch": true})", "scratch"}}) {
    EXPECT_THAT(RunBuffers(R"("a": )" + buffer), Fails(2, {"g.json: buffers.a", cause}));
  }
  EXPECT_THAT(RunBuffers(R"("a b": {"shape": [1]})"), Fails(2, {R"("a b" is not a name)"}));
  EXPECT_THAT(RunBuffers(R"("a": {"shape": [1], "scratch": true})", {"--out", To("a")}),
              Fails(2, {"scratch"}));
}

TEST_F(RunTest, RefusesStepsByPlace) {
  for (const auto& [step, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{}", "exactly one of"},
           {R"({"kernel": "noop", "result": "q"})", "exactly one of"},
           {R"({"kernel": "noop", "id": "one"})", R"("one" is given twice)"},
           {R"({"kernel": "noop", "id": "two", "after": ["two"]})", "no earlier step"},
           {R"({"kernel": "fill", "tiles": ["z"]})", R"(unknown buffer "z")"},
           {R"({"kernel": "fill", "tiles": ["m[3]"]})", R"(from 0 to 2, not "3")"},
           {R"({"kernel": "fill", "tiles": ["m[-1]"]})", R"(from 0 to 2, not "-1")"},
           {R"({"kernel": "fill", "tiles": ["m[0, 2:2]"]})", R"(from 3 to 4, not "2")"},
           {R"({"kernel": "fill", "tiles": ["m[0"]})", "']' is missing"},
           {R"({"kernel": "fill", "tiles": ["m[0,0,0]"]})", "only rows and columns"},
           {R"j({"kernel": "fill", "tiles": ["m(0, 2)"]})j", R"(from 0 to 1, not "2")"},
           {R"j({"kernel": "fill", "tiles": ["s(0)"]})j", "no tile size"},
           {R"({"kernel": "fill", "tiles": ["m.t"]})", ".T or .H"},
           {R"({"kernel": "fill", "tiles": ["m"], "scalars": ["q"]})", R"(unknown parameter "q")"},
           {R"({"kernel": "fill", "tiles": ["m"], "scalars": ["1.5"]})", "without quotes"},
           {R"({"kernel": "fill", "tiles": ["m"], "scalars": [null]})", "expected a number"},
           {R"({"result": "r", "tiles": ["s"]})", R"("r" is given twice)"},
           {R"({"result": "q", "tiles": ["m"]})", "3 x 4, and must be 1 x 1"},
           {R"({"result": "q"})", "one tile"},
           {R"({"repeat": {"steps": [{"kernel": "noop"}]}})", "repeat: times"},
           {R"({"repeat": {"times": 2}})", "no steps"},
           {R"({"repeat": {"times": 2, "until": {"tile": "s"}}})", "below or above"},
           {R"({"repeat": {"times": 2, "steps": [{"kernel": "noop", "after": ["one"]}]}})",
            "steps[1].repeat.steps[0]: after"}}) {
    EXPECT_THAT(RunSteps(R"({"id": "one", "result": "r", "tiles": ["s"]}, )" + step),
                Fails(2, {"g.json: steps[1]", cause}));
  }
}

TEST_F(RunTest, PassesOnTheExecutorsRefusals) {
  for (const auto& [step, cause] :
       {std::pair{R"({"kernel": "gemmm", "tiles": ["m"]})", "gemmm"},
        {R"({"kernel": "copy", "tiles": ["m", "s"]})", "copy"},
        {R"({"kernel": "fill", "tiles": ["m"]})", "fill"},
        {R"({"kernel": "fill", "tiles": ["in m"], "scalars": [1]})", "fill"}}) {
    EXPECT_THAT(RunSteps(absl::StrCat(R"({"kernel": "noop"}, )", step)),
                Fails(2, {"g.json", "step 1", cause}));
  }
}

TEST_F(RunTest, RefusesArgumentsThatDoNotFitTheFile) {
  const std::string noop = R"({"kernel": "noop"})";
  const std::string wide = WriteRows("wide.mtx", {{1, 2}});
  EXPECT_THAT(RunSteps(noop, {"--in", "z=" + wide}), Fails(2, {"--in", R"(unknown buffer "z")"}));
  EXPECT_THAT(RunSteps(noop, {"--out", To("z")}), Fails(2, {"--out", R"(unknown buffer "z")"}));
  EXPECT_THAT(RunSteps(noop, {"--in", "s=" + wide}), Fails(2, {"wide.mtx holds 1 x 2"}));
  EXPECT_THAT(RunSteps(noop, {"--in", wide}), Fails(2, {"--in", "'='"}));
  EXPECT_THAT(RunSteps(noop, {"--set", "z=1"}), Fails(2, {R"(unknown parameter "z")"}));
  EXPECT_THAT(RunSteps(noop, {"--set", "p=two"}), Fails(2, {"--set p", R"("two")"}));
  EXPECT_THAT(RunSteps(noop, {"--set", "p=1", "--set", "p=2"}),
              Fails(2, {R"("p" is given twice)"}));

  const std::string sized = R"({"parameters": {"n": null}, "buffers": {"x": {"shape": ["n"]}},
      "steps": [{"kernel": "fill", "tiles": ["x"], "scalars": ["n"]}]})";
  EXPECT_THAT(RunText(sized), Fails(2, {"give --set n=VALUE"}));
  ASSERT_THAT(RunText(sized, {"--set", "n=3", "--out", To("x")}), Succeeds());
  EXPECT_THAT(Saved("x").values, ElementsAre(3, 3, 3));
}

}  // namespace
}  // namespace hetd::test
