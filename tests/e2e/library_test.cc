// A user's shared library as tasks.

#include <numeric>
#include <optional>
#include <string>

#include "hetd/hetd.h"
#include "tests/e2e/targets.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using absl::StatusCode;

Library UserLibrary() {
  return Library::Read(BuildDirectory() / "tests/bin/libhetd_user_library.so").value();
}

class LibraryTest : public HetTest {
 protected:
  void SetUp() override {
    const auto keep = [this](std::string_view text, bool is_error) {
      (is_error ? errors_ : output_) += text;
    };
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon().address(), keep}));
  }

  absl::Status Call(const Task& task) const { return job_->Submit(task).Wait(); }

  const Library library_ = UserLibrary();
  std::string output_;
  std::string errors_;
  std::optional<Job> job_;
};

TEST_F(LibraryTest, AFunctionGetsEachTilesPointerStridesAndOrigin) {
  for (const Layout layout : {Layout::kColumnMajor, Layout::kRowMajor}) {
    const Buffer a = job_->CreateMatrix<int64_t>(10, 7, {.layout = layout, .stride = 13}).value();
    const TileGrid tiles = a.Tiles(4, 3);
    Graph graph;
    for (int64_t i = 0; i < tiles.rows(); ++i) {
      for (int64_t j = 0; j < tiles.cols(); ++j) {
        graph.Add(library_.Call("number", {Out(tiles(i, j))}, {100}));
      }
    }
    ASSERT_OK(job_->Submit(graph).Wait());
    const auto view = a.Read<int64_t>().value();
    for (int64_t at = 0; at < 70; ++at) ASSERT_EQ(view(at / 7, at % 7), 100 * (at / 7) + at % 7);
  }
}

TEST_F(LibraryTest, WhatItPrintsHasArrivedWhenTheRunEnds) {
  ASSERT_OK(Call(library_.Call("talk", {}, {2.5})));
  EXPECT_EQ(output_, "0 tiles and 2.5 on cpu0\n");
  EXPECT_EQ(errors_, "a warning\n");
  for (int call = 0; call < 200; ++call) {
    output_.clear();
    ASSERT_OK(Call(Noop({})));
    ASSERT_OK(Call(library_.Call("talk", {}, {2.5})));
    ASSERT_EQ(output_, "0 tiles and 2.5 on cpu0\n");
  }
}

TEST_F(LibraryTest, AFailureReachesItsDependantsAndACrashEndsTheJob) {
  const Buffer x = job_->CreateVector<float>(1).value();
  EXPECT_THAT(Call(library_.Call("decline", {Out(x)})),
              FailsWith(StatusCode::kFailedPrecondition, "inverted (task 0, decline on cpu0)"));
  EXPECT_THAT(x.Read<float>(), FailsWith(StatusCode::kFailedPrecondition, "inverted"));
  EXPECT_THAT(Call(library_.Call("raise_error", {})),
              FailsWith(StatusCode::kFailedPrecondition, "threw: cpu0"));
  EXPECT_THAT(Call(library_.Call("crash", {})),
              FailsWith(StatusCode::kAborted, "while running 'crash'"));
  EXPECT_THAT(Het({"solve", "random:10"}), Succeeds());
}

TEST_F(LibraryTest, RefusesWhatCannotBeCalled) {
  const Buffer x = job_->CreateVector<float>(1).value();
  const std::pair<Task, const char*> cases[] = {
      {library_.Call("absent", {}), "has no function 'absent'"},
      {library_.Call("abort", {}), "has no function 'abort'"},
      {library_.Call("copy", {In(x), Out(x)}), "overlap"},
      {Library("notes.txt", "not a library").Call("f", {}), "notes.txt does not load"},
  };
  for (const auto& [task, cause] : cases) {
    EXPECT_THAT(Call(task), FailsWith(StatusCode::kInvalidArgument, cause));
  }
  EXPECT_THAT(Library::Read(Path("absent.so")), FailsWith(StatusCode::kNotFound, "absent.so"));
  EXPECT_THAT(Library::Read("/dev/zero"), FailsWith(StatusCode::kOutOfRange, "at most"));
}

using NativeStreamTest = TargetTest;

TEST_P(NativeStreamTest, WorkOnItIsOrderedWithTheGraph) {
  constexpr int64_t kSize = 100'003;
  ASSERT_OK_AND_ASSIGN(const Job job, Job::Open({daemon().address()}));
  const Buffer x = job.CreateVector<float>(kSize).value();
  const Buffer y = job.CreateVector<float>(kSize).value();
  {
    const auto values = x.Overwrite<float>().value();
    std::iota(values.flat().begin(), values.flat().end(), 0);
  }
  Graph graph;
  graph.Add(Fill(y, 1.0));
  graph.Add(Axpy(1.0, y, x));
  graph.Add(UserLibrary().Call(
      "copy", {In(x.tile().Rows(2, kSize - 2)), Out(y.tile().Rows(1, kSize - 2))}));
  graph.Add(Axpy(1.0, y, x));
  ASSERT_OK(job.Submit(graph).Wait());
  const auto sums = x.Read<float>().value();
  for (int64_t i = 0; i < kSize; ++i) {
    ASSERT_EQ(sums(i), i + 1 + (i == 0 || i == kSize - 1 ? 1 : i + 2)) << i;
  }
}

HETD_RUN_ON_EVERY_BACKEND(NativeStreamTest);

}  // namespace
}  // namespace hetd::test
