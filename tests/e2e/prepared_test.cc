// Handles on prepared objects, as a client sees them. The objects here are matrices and solvers.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "hetd/hetd.h"
#include "hetd/operations/sparse.h"
#include "tests/e2e/fixture.h"
#include "tests/support/eventually.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

class PreparedTest : public HetTest {
 protected:
  void OpenJob() { ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon().address()})); }
  void SetUp() override { OpenJob(); }

  template <typename T>
  Buffer Column(const std::vector<T>& values) {
    const Buffer& buffer = kept_.emplace_back(job_->CreateVector<T>(std::ssize(values)).value());
    std::ranges::copy(values, buffer.Overwrite<T>().value().data());
    return buffer;
  }
  Buffer Handle() const { return job_->CreateVector<int64_t>(1, {.scratch = true}).value(); }

  // [4 1; 1 3], unless the last entry is given another column.
  Task PackSmall(const Buffer& handle, int32_t last_column = 1) {
    return PackCsr(handle, Column<int32_t>({0, 2, 4}),
                   Column<int32_t>({0, 1, 0, last_column}).tile(),
                   Column<double>({4, 1, 1, 3}).tile(), 2);
  }

  // Padding makes its one row take 40 MB, which is 13 times what is sent.
  absl::StatusOr<SparseMatrix> CreateLarge() const {
    return SparseMatrix::Create(*job_, ElementType::kF64, 1, 2,
                                [](int64_t, auto& entries) { entries.assign(250'000, {0, 1}); });
  }

  absl::Status Do(const Task& task) const { return job_->Submit(task).Wait(); }

  static void ExpectValues(const Buffer& buffer, double first, double second) {
    ASSERT_OK_AND_ASSIGN(const auto view, buffer.Read<double>());
    EXPECT_NEAR(view(0), first, 1e-12);
    EXPECT_NEAR(view(1), second, 1e-12);
  }
  static auto Refused(const char* text) {
    return FailsWith(absl::StatusCode::kInvalidArgument, text);
  }

  std::optional<Job> job_;
  std::vector<Buffer> kept_;
};

TEST_F(PreparedTest, OneGraphCanPrepareAndUseAndAnObjectOutlivesWhatItWasMadeFrom) {
  std::optional<Buffer> a = Handle();
  const Buffer solver = Handle(), x = Column<double>({1, 2}), b = Column<double>({0, 0}),
               y = Column<double>({0, 0}), outcome = Column<double>({0, 0});
  Graph graph;
  graph.Add(PackSmall(*a));
  graph.Add(Spmv(*a, x, b));
  graph.Add(PrepareCg(*a, solver));
  const hetd::Run run = job_->Submit(graph);
  a.reset();
  kept_.clear();
  ASSERT_OK(Do(IterativeSolve(solver, b, y, outcome)));
  EXPECT_OK(run.Wait());
  ExpectValues(b, 6, 7);
  ExpectValues(y, 1, 2);
  ExpectValues(outcome, 2, 0);
}

TEST_F(PreparedTest, AFailedPreparationReachesItsDependantsUntilItIsMadeGood) {
  const Buffer a = Handle(), solver = Handle(), b = Column<double>({6, 7}),
               x = Column<double>({0, 0}), outcome = Column<double>({0, 0});
  job_->Submit(PackSmall(a, 2));
  job_->Submit(PrepareCg(a, solver));
  const absl::Status cause =
      absl::InvalidArgumentError("entry 3, in row 1: the column 2 is not from 0 to 1");
  EXPECT_EQ(Do(IterativeSolve(solver, b, x, outcome)), cause);
  EXPECT_EQ(x.Read<double>().status(), cause);

  ASSERT_OK(Do(PackSmall(a)));
  ASSERT_OK(Do(PrepareCg(a, solver)));
  ASSERT_OK(Do(Fill(x, 0.0)));
  ASSERT_OK(Do(IterativeSolve(solver, b, x, outcome)));
  ExpectValues(x, 1, 2);
}

TEST_F(PreparedTest, WhatIsNotTheRightHandleIsRefused) {
  const Buffer a = Handle(), x = Column<double>({1, 2}), y = Column<double>({0, 0});
  ASSERT_OK(Do(PackSmall(a)));
  EXPECT_THAT(Do(IterativeSolve(a, x, y, Column<double>({0, 0}))),
              Refused("is not an iterative solver"));
  EXPECT_THAT(Do(Spmv(Column<int64_t>({0}), x, y)), Refused("is not a handle"));
  EXPECT_THAT(Do(Spmv(a, Column<double>({1}), y)), Refused("x is 1 x 1, not 2 x 1"));
  EXPECT_THAT(Do(PackSmall(a)), Refused("has an object already"));
  const Buffer solver = Handle();
  ASSERT_OK(Do(PrepareCg(a, solver)));
  EXPECT_THAT(Do(IterativeSolve(solver, x, y, Column<double>({0, 0}), -2.0)),
              Refused("cannot be negative"));
  ExpectValues(y, 0, 0);  // None of those has run.

  // These show only when their turn comes.
  const Buffer empty = Handle(), late = Handle();
  EXPECT_THAT(Do(Spmv(empty, x, y)), Refused("nothing has prepared"));
  Graph graph;
  graph.Add(PrepareCg(a, late));
  graph.Add(Spmv(late, x, y));
  graph.Add(Spmv(a, x, Column<double>({0, 0})));
  EXPECT_THAT(job_->Submit(graph).Wait(), Refused("is not a sparse matrix"));
  EXPECT_THAT(y.Read<double>(), Refused("is not a sparse matrix"));
  ExpectValues(kept_.back(), 6, 7);
}

TEST_F(PreparedTest, ASolverIsAsGoodAsBeforeAfterAFailureAndACancellation) {
  ASSERT_OK_AND_ASSIGN(const auto a,
                       SparseMatrix::Create(*job_, CsrView<>{2, {0, 1, 2}, {0, 1}, {2, 4}}));
  ASSERT_OK_AND_ASSIGN(const auto solver, IterativeSolver::Create(*job_, a));
  const Buffer b = Column<double>({2, 8}), x = Column<double>({0, 0});
  EXPECT_THAT(solver.Solve(*job_, Column<double>({NAN, 1}), x), Refused("b holds NaN"));
  Graph body, endless;
  body.Add(Fill(x, 0.0));
  body.Add(solver.Request(b, x));
  endless.Repeat(body, uint64_t{1} << 60);
  const hetd::Run run = job_->Submit(endless);
  run.Cancel();
  EXPECT_TRUE(absl::IsCancelled(run.Wait()));

  job_->Submit(Fill(x, 0.0));
  ASSERT_OK(solver.Solve(*job_, b, x));
  ExpectValues(x, 1, 2);
}

TEST_F(PreparedTest, AfterACancellationAHandleHasItsObjectOrCanBePreparedAgain) {
  const Buffer a = Handle(), early = Handle(), late = Handle(), b = Column<double>({6, 7}),
               x = Column<double>({0, 0}), outcome = Column<double>({0, 0});
  Graph body, graph;
  body.Add(IterativeSolve(early, b, x, outcome));
  graph.Add(PackSmall(a));
  graph.Add(PrepareCg(a, early));
  graph.Repeat(body, uint64_t{1} << 60);
  graph.Add(PrepareCg(a, late));
  const hetd::Run run = job_->Submit(graph);
  ASSERT_TRUE(Eventually(
      [&] { return run.Progress().value().results.contains("solver.relative_residual"); }));
  run.Cancel();
  EXPECT_TRUE(absl::IsCancelled(run.Wait()));

  EXPECT_TRUE(absl::IsCancelled(Do(IterativeSolve(late, b, x, outcome))));
  ASSERT_OK(Do(PrepareCg(a, late)));
  for (const Buffer& solver : {early, late}) {
    ASSERT_OK(Do(Fill(x, 0.0)));
    ASSERT_OK(Do(IterativeSolve(solver, b, x, outcome)));
    ExpectValues(x, 1, 2);
  }
}

TEST_F(PreparedTest, AMatrixMayHaveNoEntries) {
  const auto nothing = [](int64_t, auto&) {};
  ASSERT_OK_AND_ASSIGN(const auto a, SparseMatrix::Create(*job_, ElementType::kF64, 2, 2, nothing));
  const Buffer y = Column<double>({1, 1});
  ASSERT_OK(Do(a.Multiply(Column<double>({1, 2}), y)));
  ExpectValues(y, 0, 0);
}

TEST_F(PreparedTest, ItsMemoryShowsAndGoesWithItsHandleAndCountsAgainstTheQuota) {
  StartDaemon({"--devices", "cpu", "--config",
               Write("hetd.toml", "[users.default]\njob_memory = '16MiB'")});
  OpenJob();
  // The daemon measures what lies outside buffers a few times a second.
  const auto memory = [&] {
    const auto job = GetStatus(job_->id(), {daemon().address()}).value().jobs.front();
    return job.memory_bytes - job.buffer_bytes;
  };
  std::vector<SparseMatrix> matrices = {CreateLarge().value(), CreateLarge().value()};
  const int64_t bytes = 2 * matrices.front().bytes();
  EXPECT_TRUE(Eventually([&] { return memory() > bytes; })) << memory();
  matrices.clear();
  EXPECT_TRUE(Eventually([&] { return memory() < bytes / 2; })) << memory();

  // Some memory outside buffers counts against no limit, so the first few fit.
  absl::Status refusal;
  while (refusal.ok() && matrices.size() < 5) {
    const absl::StatusOr<SparseMatrix> next = CreateLarge();
    refusal = next.status();
    if (next.ok()) matrices.push_back(*next);
  }
  EXPECT_THAT(refusal, FailsWith(absl::StatusCode::kResourceExhausted, "job_memory"));
  matrices.clear();
  ASSERT_TRUE(Eventually([&] { return memory() < bytes / 2; }));
  EXPECT_OK(CreateLarge());
}

}  // namespace
}  // namespace hetd::test
