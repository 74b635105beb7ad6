// What the store charges for files that are announced and never sent.
#include "server/store/store.h"

#include <memory>
#include <string>

#include "base/digest.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::store {
namespace {

using test::FailsWith;

class StoreTest : public testing::Test {
 protected:
  static constexpr int64_t kDisk = 1 << 20;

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

  const test::TemporaryDirectory folder_;
  const std::unique_ptr<Store> store_ =
      Store::Open(folder_ / "store", [](uid_t) { return Allowance{kDisk, 10, 60}; }).value();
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

}  // namespace
}  // namespace hetd::store
