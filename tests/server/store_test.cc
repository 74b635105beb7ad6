// What the store charges for files that are announced and never sent, and which jobs it finds.
#include "server/store/store.h"

#include <sys/resource.h>

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/digest.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/daemon/stored/stored_outputs.h"
#include "server/limits/shortage.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::store {
namespace {

using test::FailsWith;
using testing::ElementsAre;
using testing::IsEmpty;

class StoreTest : public testing::Test {
 protected:
  static constexpr int64_t kDisk = 1 << 20;

  void SetUp() override { Reopen(); }

  void Reopen() {
    store_ = nullptr;
    const auto allowance = [this](uid_t) { return Allowance{kDisk, 1000, retention_seconds_}; };
    store_ = Store::Open(folder_ / "store", {allowance}).value();
  }

  void CatchUp() {
    while (store_->CatchUp()) {
    }
  }

  size_t Count(const std::string& state) {
    return store_->List({.states = {state}}).value().size();
  }

  // Returns the first of 301 jobs: 150 wait for that, and the others each for the one before.
  std::string AddFanAndChain() {
    std::string first = Add(), last;
    for (int i = 0; i < 300; ++i) last = Add(After({i < 150 ? first : last}));
    return first;
  }

  absl::Status Announce(int files, uint64_t bytes_each) {
    v1::Submission submission;
    submission.add_arguments("solve");
    for (int i = 0; i < files; ++i) {
      v1::StoredFile& input = *submission.add_inputs();
      input.set_name(std::to_string(i));
      input.mutable_file()->set_digest(Digest(input.name()));
      input.mutable_file()->set_bytes(bytes_each);
    }
    return store_->Submit(1, submission).status();
  }

  static v1::Submission After(const std::vector<std::string>& earlier) {
    v1::Submission submission;
    submission.add_arguments("solve");
    submission.mutable_after()->Add(earlier.begin(), earlier.end());
    return submission;
  }

  std::string Add(const v1::Submission& submission = After({})) {
    return store_->Submit(1, submission).value().job().id();
  }

  std::vector<std::string> Ready(const std::set<std::string>& but = {}) {
    const std::vector<Record> records = store_->Ready(1, 10, but).value();
    std::vector<std::string> ids;
    ids.reserve(records.size());
    for (const Record& record : records) ids.push_back(record.job().id());
    return ids;
  }

  absl::Status Finish(const std::string& id) {
    v1::StoredJob ended;
    ended.set_id(id);
    ended.set_state("done");
    return store_->End(1, ended);
  }

  const test::TemporaryDirectory folder_;
  int64_t retention_seconds_ = 600;
  std::unique_ptr<Store> store_;
};

TEST_F(StoreTest, SizesThatOverflowTogetherDoNotLiftTheQuota) {
  EXPECT_THAT(Announce(200, (uint64_t{1} << 56) - 1),
              FailsWith(absl::StatusCode::kOutOfRange, "inputs"));
  EXPECT_THAT(Announce(1, kDisk + 1),
              FailsWith(absl::StatusCode::kResourceExhausted, "limit disk"));
  EXPECT_OK(Announce(1, kDisk));
}

TEST_F(StoreTest, EmptyFilesTakeRoomToo) {
  EXPECT_OK(Announce(256, 0));
  EXPECT_THAT(Announce(257, 0), FailsWith(absl::StatusCode::kResourceExhausted, "limit disk"));
}

TEST_F(StoreTest, ASearchThatFoundNothingHidesNoJobLater) {
  const std::string first = Add(), second = Add(After({first}));
  EXPECT_THAT(Ready({first}), IsEmpty());
  EXPECT_THAT(Ready(), ElementsAre(first));

  EXPECT_THAT(Ready({first}), IsEmpty());
  const std::string third = Add();
  EXPECT_THAT(Ready({first}), ElementsAre(third));

  EXPECT_THAT(Ready({first, third}), IsEmpty());
  EXPECT_OK(Finish(first));
  EXPECT_THAT(Ready({first, third}), ElementsAre(second));
}

TEST_F(StoreTest, ARunThatHasEndedOrIsStoppingTakesNothingFromTheQueue) {
  const std::string done = Add(), cancelled = Add(), delayed = Add();
  Add();
  store_->Claim(done, /*is_running=*/true);
  store_->Claim(cancelled, /*is_running=*/true);
  store_->Claim(delayed, /*is_running=*/false);
  EXPECT_EQ(store_->CountQueued().value()[1], 2);

  EXPECT_OK(Finish(done));
  EXPECT_OK(store_->Cancel(1, cancelled, absl::CancelledError("by its owner")));
  EXPECT_EQ(store_->CountQueued().value()[1], 2);
  EXPECT_FALSE(store_->IsClaimed(done));
  EXPECT_TRUE(store_->IsClaimed(cancelled));
}

TEST_F(StoreTest, AJobThatGetsTheNumberOfARemovedOneIsFound) {
  const std::string first = Add(), second = Add();
  EXPECT_THAT(Ready({first, second}), IsEmpty());
  EXPECT_OK(Finish(second));
  EXPECT_OK(store_->Remove(1, second));
  const std::string third = Add();
  EXPECT_THAT(Ready({first, second}), ElementsAre(third));
}

TEST_F(StoreTest, AFailureReachesALongQueueInPiecesAndThroughACrash) {
  ASSERT_OK(store_->Cancel(1, AddFanAndChain(), absl::CancelledError("by its owner")));
  EXPECT_GT(Count("queued"), 200);
  EXPECT_TRUE(store_->CatchUp());
  EXPECT_GT(Count("queued"), 150);
  EXPECT_THAT(Ready(), IsEmpty());
  Reopen();
  CatchUp();
  EXPECT_EQ(Count("failed"), 300);
}

TEST_F(StoreTest, AJobIsRemovedOnlyWhenThoseThatWaitForItHaveBeenTold) {
  const std::string first = AddFanAndChain();
  ASSERT_OK(Finish(first));
  ASSERT_OK(store_->Remove(1, first));
  Reopen();
  EXPECT_EQ(store_->Ready(1, 1000, {}).value().size(), 150);
}

TEST_F(StoreTest, JobsExpireInPiecesAndNotBeforeThoseThatWaitForThemHaveBeenTold) {
  ASSERT_OK(store_->Cancel(1, AddFanAndChain(), absl::CancelledError("by its owner")));
  retention_seconds_ = -1;
  store_->Sweep();
  EXPECT_EQ(Count("cancelled"), 1);
  EXPECT_GT(Count("queued"), 200);
  retention_seconds_ = 600;
  CatchUp();
  retention_seconds_ = -1;
  store_->Sweep();
  EXPECT_GT(Count("failed"), 200);
  CatchUp();
  EXPECT_EQ(store_->List({}).value().size(), 0);
}

TEST_F(StoreTest, ATornCopyOfARecordIsWrittenAgain) {
  const std::string id = Add();
  test::WriteFile(folder_ / ("store/records/" + id + ".queued"), "");
  Reopen();
  CatchUp();
  EXPECT_OK(RecordCopies({folder_ / "store"}).Read(id));
}

TEST_F(StoreTest, OutputsThatCannotBeListedForWantOfDescriptorsAreWaitedFor) {
  Add();
  const Record record = store_->Ready(1, 1, {}).value().at(0);
  ASSERT_OK(store_->Stage(1, record.job()));
  test::WriteFile(store_->WorkFolderOf(record.job().id()) / "x.npy", "a result");
  const daemon::StoredOutputs outputs(*store_, record);
  v1::StoredJob outcome;
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const absl::Status refusal = outputs.AddTo(outcome);
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_TRUE(limits::IsShortage(refusal)) << refusal;
  ASSERT_OK(outputs.AddTo(outcome));
  EXPECT_EQ(outcome.outputs_size(), 1);
}

TEST_F(StoreTest, ASweepFindsADatabaseThatHasBeenPutBack) {
  const std::string id = Add();
  store_ = nullptr;
  std::filesystem::rename(folder_ / "store/jobs.db", folder_ / "elsewhere");
  Reopen();
  store_->Sweep();
  EXPECT_THAT(store_->health(), FailsWith(absl::StatusCode::kUnavailable, "is missing"));
  std::filesystem::rename(folder_ / "elsewhere", folder_ / "store/jobs.db");
  store_->Sweep();
  EXPECT_THAT(Ready(), ElementsAre(id));
}

TEST_F(StoreTest, TheStartOfAnIdNamesNoEarlierJobAndHarmsNothing) {
  const std::string first = Add();
  EXPECT_THAT(store_->Submit(1, After({first.substr(0, 8)})),
              FailsWith(absl::StatusCode::kInvalidArgument, "whole ids"));
  EXPECT_OK(store_->health());
  EXPECT_THAT(Ready(), ElementsAre(first));
}

TEST_F(StoreTest, TheLastJobsAreCountedAmongThoseThatMatch) {
  std::vector<std::string> ids;
  ids.reserve(4);
  for (const char* name : {"a1", "a2", "a3", "b1"}) {
    v1::Submission submission = After({});
    submission.set_name(name);
    ids.push_back(Add(submission));
  }
  const auto is = [&](int number) { return testing::Field(&Store::Summary::id, ids[number]); };
  EXPECT_THAT(store_->List({.last = 2}).value(), ElementsAre(is(2), is(3)));
  EXPECT_THAT(store_->List({.name = "a*", .last = 2}).value(), ElementsAre(is(1), is(2)));
}

}  // namespace
}  // namespace hetd::store
