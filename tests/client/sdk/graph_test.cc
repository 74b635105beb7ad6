#include <thread>

#include "tests/client/sdk/fixture.h"
#include "tests/support/eventually.h"

namespace hetd::test {
namespace {

using absl::StatusCode;

class GraphTest : public SdkTest {};

TEST_F(GraphTest, AGraphIsAValueThatCanBeSubmittedAgainWithNewScalars) {
  const Buffer x = Number(1), y = Number(0);
  Graph graph;
  graph.Add(Axpy(Parameter{"alpha"}, x, y));
  graph.AddResult("y", y);
  const Graph copy = graph;
  graph.Add(Fill(y, -1));

  const hetd::Run first = job_->Submit(copy, {.parameters = {{"alpha", 2.5}}});
  const hetd::Run second = job_->Submit(graph, {.parameters = {{"alpha", 4}}});
  ASSERT_OK(second.Wait());
  ASSERT_OK(first.Wait());
  EXPECT_EQ(first.report().results["y"], 2.5);
  EXPECT_EQ(second.report().results["y"], 6.5);
  EXPECT_EQ(ValueOf(y), -1);
  EXPECT_THAT(job_->Submit(copy).Wait(), IsInvalid("step 0 (axpy): parameter 'alpha'"));
}

TEST_F(GraphTest, AnIntegerResultIsExact) {
  ASSERT_OK_AND_ASSIGN(const Buffer n, job_->CreateVector<int64_t>(1));
  n.Write<int64_t>().value()(0) = (int64_t{1} << 60) + 1;
  Graph graph;
  graph.AddResult("n", n);
  EXPECT_EQ(Complete(graph).integer_results["n"], (int64_t{1} << 60) + 1);
}

TEST_F(GraphTest, LoopsNestAndStopOnTheirCondition) {
  const Buffer one = Number(1), count = Number(0);
  Graph inner, middle, outer;
  inner.Add(Axpy(1, one, count));
  inner.AddResult("count", count);
  middle.Repeat(inner, 7);
  middle.Repeat(Graph(), kForever);
  outer.Repeat(middle, kForever, Until::Above(count, Parameter{"limit"}));
  outer.Repeat(inner, 0);
  outer.Repeat(inner, 3, Until::Below(count, 0));
  const RunReport report = Complete(outer, {.parameters = {{"limit", 100}}});
  EXPECT_EQ(report.results.at("count"), 15 * 7 + 3);
  EXPECT_EQ(report.tasks, 108);
}

TEST_F(GraphTest, ALoopWhoseConditionFailsFailsAllThatItWrites) {
  const Buffer singular = Number(0), one = Number(1), count = Number(0);
  Graph body, loop;
  body.Add(Getrf(singular));
  body.Add(Axpy(1, one, count));
  loop.Repeat(body, kForever, Until::Above(singular, 1));
  const auto zero_pivot = FailsWith(StatusCode::kFailedPrecondition, "zero pivot");
  EXPECT_THAT(job_->Submit(loop).Wait(), zero_pivot);
  EXPECT_THAT(count.Read<double>(), zero_pivot);
}

TEST_F(GraphTest, FailureReachesDependantsWithItsCause) {
  const Buffer singular = Number(0), dependant = Number(1), by_edge = Number(1), free = Number(1);
  Graph graph;
  graph.Add(Fill(free, 2));
  const StepId broken = graph.Add(TiledLuNoPivot(singular));
  graph.Add(Axpy(1, singular, dependant));
  graph.Add(TiledAxpy(1, free, by_edge), {.after = {broken}});
  const hetd::Run run = job_->Submit(graph);
  const auto cause = FailsWith(StatusCode::kFailedPrecondition, "column 1 (task 1, getrf on cpu0)");
  EXPECT_THAT(run.Wait(), cause);
  EXPECT_EQ(run.report().cause.value().kernel, "getrf");
  EXPECT_EQ(run.report().tasks_skipped, 2);
  EXPECT_EQ(ValueOf(free), 2);
  EXPECT_THAT(by_edge.Read<double>(), cause);
  EXPECT_THAT(job_->Submit(Copy(dependant, free)).Wait(), cause);
  job_->Submit(Gemm(3, Number(1), Number(2), 0, dependant));
  EXPECT_EQ(ValueOf(dependant), 6);
  EXPECT_EQ(by_edge.Write<double>().value()(0), 1);
}

TEST_F(GraphTest, AGraphOfManyMegabytesStreamsWithEdgesAcrossItsBatches) {
  const Buffer one = Number(1), count = Number(0), other = Number(0);
  const Buffer singular = Number(0);
  Graph graph;
  const StepId first = graph.Add(Getrf(singular));
  for (int i = 0; i < 400'000; ++i) graph.Add(Axpy(1.0, one, count));
  graph.Add(Fill(other, 1), {.after = {first}});
  const hetd::Run run = job_->Submit(graph);
  EXPECT_THAT(run.Wait(), FailsWith(StatusCode::kFailedPrecondition, "zero pivot"));
  EXPECT_EQ(run.report().tasks_skipped, 1);
  EXPECT_EQ(ValueOf(count), 400'000);

  graph.Add(Task{"gemn"});
  EXPECT_THAT(job_->Submit(graph).Wait(),
              IsInvalid("step 400002 (task): there is no kernel 'gemn'"));
  EXPECT_EQ(ValueOf(count), 400'000);
}

TEST_F(GraphTest, WaitHasADeadlineAndCancelEndsTheRun) {
  const Buffer one = Number(1), count = Number(0);
  const Graph endless = Endless(one, count);
  const hetd::Run run = job_->Submit(endless);
  EXPECT_THAT(run.Wait(absl::Milliseconds(10)),
              FailsWith(StatusCode::kDeadlineExceeded, "not ended"));
  EXPECT_FALSE(run.done());
  EXPECT_TRUE(Eventually([&] { return run.Progress().value().tasks > 10'000; }));
  run.Cancel();
  EXPECT_THAT(run.Wait(), FailsWith(StatusCode::kCancelled, "cancelled"));
  EXPECT_EQ(run.Progress().value().tasks, run.report().tasks);
  EXPECT_EQ(count.Write<double>().value()(0), run.report().tasks);

  const hetd::Run again = job_->Submit(endless);
  EXPECT_TRUE(Eventually([&] { return again.Progress().value().tasks > 0; }));
}

TEST_F(GraphTest, PollingAloneSeesARunEnd) {
  const hetd::Run run = job_->Submit(Fill(Number(0), 1));
  EXPECT_TRUE(Eventually([&] { return run.done(); }));
  EXPECT_EQ(run.report().tasks, 1);
}

TEST_F(GraphTest, RunsThatNobodyWaitsForAllHappenInOrder) {
  const Buffer one = Number(1), count = Number(0);
  for (int i = 0; i < 20'000; ++i) job_->Submit(Axpy(1, one, count));
  EXPECT_EQ(ValueOf(count), 20'000);
}

TEST_F(GraphTest, ThreadsShareAJob) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      const Buffer one = Number(1), count = Number(0);
      for (int i = 1; i <= 300; ++i) {
        ASSERT_OK(job_->Submit(Axpy(1, one, count)).Wait());
        ASSERT_EQ(ValueOf(count), i);
      }
    });
  }
}

TEST_F(GraphTest, DotShowsInferredAndExplicitEdges) {
  ASSERT_OK_AND_ASSIGN(const Buffer x, job_->CreateVector<double>(4, {.name = "x"}));
  const TileGrid tile = x.Tiles(1);
  Graph graph;
  const StepId first = graph.Add(Fill(tile(0), 1));
  graph.Add(Copy(tile(0), tile(1)));
  graph.Add(Fill(tile(3), 1), {.after = {first}});
  EXPECT_EQ(Complete(graph, {.record_dot = true}).dot, R"(digraph hetd {
  node [shape=box];
  t0 [label="fill\nx[0:1, 0:1]"];
  t1 [label="copy\nx[1:2, 0:1]"];
  t0 -> t1;
  t2 [label="fill\nx[3:4, 0:1]"];
  t0 -> t2;
}
)");
}

TEST_F(GraphTest, CallsThatWaitPassOnTheirPolicy) {
  const RunOptions options = {.policy = "lottery"};
  const auto identity = [](int64_t row, auto& entries) { entries.push_back({row, 1}); };
  ASSERT_OK_AND_ASSIGN(const auto a,
                       SparseMatrix::Create(*job_, ElementType::kF64, 1, 1, identity));
  ASSERT_OK_AND_ASSIGN(const auto solver, IterativeSolver::Create(*job_, a));
  EXPECT_THAT(solver.Solve(*job_, Number(1), Number(0), options), IsInvalid("lottery"));

  const double points[] = {0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1}, coefficients[kCoefficients] = {};
  const int32_t nodes[] = {0, 1, 2, 3};
  const Mesh mesh{points, {{CellType::kTetrahedron, nodes}}};
  EXPECT_THAT(PreparedMesh::Create(*job_, mesh, options), IsInvalid("lottery"));
  EXPECT_THAT(Integrate(*job_, mesh, coefficients, ElementType::kF64, options),
              IsInvalid("lottery"));
}

TEST_F(GraphTest, MistakesAreRefusedByName) {
  const Buffer x = Number(1), y = Number(2);
  EXPECT_THAT(job_->Submit(Task{"axpy", {In(x), In(y)}, {1}}).Wait(),
              IsInvalid("y is given as read-only"));
  EXPECT_THAT(job_->Submit(Task{"noop", {{x}}}).Wait(), IsInvalid("needs an access"));
  EXPECT_THAT(job_->Submit(Fill(x, 1), {.on = {"opencl"}}).Wait(),
              IsInvalid("--devices leaves it out"));
  EXPECT_THAT(job_->Submit(Fill(x, 1), {.on = {"\xff"}}).Wait(), IsInvalid("not UTF-8"));
  Graph forward;
  forward.Add(Fill(x, 5), {.after = {StepId{0}}});
  EXPECT_THAT(job_->Submit(forward).Wait(), IsInvalid("waits for step 0"));
  Graph deep;
  for (int depth = 0; depth < 200; ++depth) deep.Repeat(std::exchange(deep, Graph()), 1);
  EXPECT_THAT(job_->Submit(deep).Wait(), IsInvalid("too deeply"));
  EXPECT_OK(job_->Submit(Graph()).Wait());
  EXPECT_EQ(ValueOf(x), 1);
}

}  // namespace
}  // namespace hetd::test
