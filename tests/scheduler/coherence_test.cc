#include "gtest/gtest.h"
#include "tests/scheduler/rig.h"
#include "tests/scheduler/scripted_kernel.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using scheduler::Access;
using scheduler::Only;
using scheduler::Tile;

constexpr scheduler::DeviceSet kHost = Only(0), kFirst = Only(1), kSecond = Only(2);
constexpr int64_t kColumn = 16 * 8;  // Bytes.

class CoherenceTest : public testing::Test {
 protected:
  Rig MakeRig() {
    auto first = FakeDevice::Accelerator(0);
    first_ = first.get();
    // The second has room for four columns.
    return Rig(ListOf<std::unique_ptr<scheduler::Device>>(FakeDevice::Host(2), std::move(first),
                                                          FakeDevice::Accelerator(1, 4 * kColumn)));
  }

  int64_t Copied(const scheduler::Operand& operand, scheduler::DeviceSet on) {
    const scheduler::RunReport report = rig_.Run(Program(kernel_.Touch({operand})), on);
    EXPECT_OK(OutcomeOf(report));
    return report.bytes_copied;
  }

  ScriptedKernel kernel_;
  FakeDevice* first_ = nullptr;
  Rig rig_ = MakeRig();
  std::shared_ptr<scheduler::Buffer> buffer_ = Integers(16, 16);
  const Tile a_ = Tile::Of(*buffer_);
};

TEST_F(CoherenceTest, TheHostCopiesNothing) { EXPECT_EQ(Copied(InOut(a_), kHost), 0); }

TEST_F(CoherenceTest, ReplicasStayAcrossRunsAndReadViews) {
  EXPECT_EQ(Copied(In(a_), kFirst), 16 * kColumn);
  EXPECT_EQ(rig_.View(a_).bytes_copied, 0);
  EXPECT_EQ(Copied(InOut(a_.Block(3, 4, 5, 6)), kFirst), 0);
  EXPECT_EQ(rig_.View(a_).bytes_copied, 5 * 6 * 8);
  EXPECT_EQ(Copied(In(a_), kFirst), 0);
}

TEST_F(CoherenceTest, AWriteViewInvalidatesJustItsTile) {
  Copied(In(a_), kFirst);
  rig_.View(a_.Cols(2, 1), Access::kReadWrite);
  EXPECT_EQ(Copied(In(a_), kFirst), kColumn);
}

TEST_F(CoherenceTest, WhatIsOnlyWrittenIsNotFetched) {
  EXPECT_EQ(rig_.Run(Program(kernel_.Set(a_, 7)), kFirst).bytes_copied, 0);
  EXPECT_EQ(rig_.View(a_.Cols(0, 8), Access::kWrite).bytes_copied, 0);
  EXPECT_EQ(rig_.View(a_).bytes_copied, 8 * kColumn);
  EXPECT_EQ(HostElement(*buffer_, 15, 15), 7);
}

TEST_F(CoherenceTest, ALargerTileIsPutTogetherOnTheDevice) {
  Copied(InOut(a_.Cols(0, 8)), kFirst);
  Copied(InOut(a_.Cols(8, 7)), kFirst);
  EXPECT_EQ(Copied(In(a_), kFirst), kColumn);
}

TEST_F(CoherenceTest, DevicesExchangeByWayOfTheHost) {
  rig_.Run(Program(kernel_.Set(a_.Cols(0, 1), 7)), kFirst);
  EXPECT_EQ(Copied(In(a_.Cols(0, 1)), kSecond), 2 * kColumn);
  EXPECT_EQ(rig_.View(a_).bytes_copied, 0);
}

TEST_F(CoherenceTest, EvictionWritesBackOnlyWhatChanged) {
  for (int64_t j = 0; j < 8; ++j) EXPECT_EQ(Copied(In(a_.Cols(j, 1)), kSecond), kColumn);
  int64_t written_back = 0;
  for (int64_t j = 8; j < 16; ++j) {
    written_back += rig_.Run(Program(kernel_.Set(a_.Cols(j, 1), j)), kSecond).bytes_copied;
  }
  EXPECT_EQ(written_back, 4 * kColumn);
  rig_.View(a_);
  for (int64_t j = 8; j < 16; ++j) EXPECT_EQ(HostElement(*buffer_, 5, j), j);
}

TEST_F(CoherenceTest, ATaskThatCannotFitSaysWhatItNeeds) {
  EXPECT_THAT(OutcomeOf(rig_.Run(Program(kernel_.Touch({In(a_.Cols(0, 5))})), kSecond)),
              FailsWith(absl::StatusCode::kResourceExhausted, "need 640 bytes on fake1"));
}

TEST_F(CoherenceTest, ALargeReplicaMakesWayForATaskThatFits) {
  Copied(InOut(a_.Cols(0, 4)), kSecond);
  EXPECT_OK(
      OutcomeOf(rig_.Run(Program(kernel_.Touch({In(a_.Cols(0, 1)), In(a_.Cols(9, 1))})), kSecond)));
}

TEST_F(CoherenceTest, AFailedCopyIsNeverTakenForData) {
  rig_.Run(Program(kernel_.Set(a_, 7)), kFirst);
  first_->fail_downloads = true;
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(OutcomeOf(rig_.View(a_)), FailsWith(absl::StatusCode::kDataLoss, "link is down"));
  }
  first_->fail_downloads = false;
  EXPECT_OK(OutcomeOf(rig_.View(a_)));
  EXPECT_EQ(HostElement(*buffer_, 3, 3), 7);
}

TEST_F(CoherenceTest, ReplicasGoWithTheirBuffer) {
  Copied(In(a_), kFirst);
  EXPECT_EQ(first_->allocated_bytes, 16 * kColumn);
  buffer_ = nullptr;
  EXPECT_EQ(first_->allocated_bytes, 0);
}

}  // namespace
}  // namespace hetd::test
