// Which chunks of a view travel, with no gRPC between the two ends.
#include "proto/chunks.h"

#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hetd::wire {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The view is the rows [3, 1003) of the matrix, so its four chunks start within columns.
class ChunksTest : public testing::Test {
 protected:
  static constexpr uint64_t kStride = 1010, kFirstRow = 3, kRows = 1000, kCols = 100;
  static constexpr uint64_t kEach = Chunks::kBytes / sizeof(double);

  ChunksTest() {
    std::iota(ours_.begin(), ours_.end(), 1);
    theirs_ = ours_;
  }

  static Chunks ChunksOf(std::vector<double>& values) {
    v1::BufferSpec spec;
    spec.set_type(v1::ELEMENT_TYPE_F64);
    spec.set_stride(kStride);
    v1::Tile tile;
    tile.set_row(kFirstRow);
    tile.set_rows(kRows);
    tile.set_cols(kCols);
    return {reinterpret_cast<std::byte*>(values.data()), spec, tile};
  }

  void Change(uint64_t element) {
    ours_[element / kRows * kStride + kFirstRow + element % kRows] = 0;
  }

  // Returns the chunks that were sent.
  std::vector<uint64_t> Upload() {
    Chunks from = ChunksOf(ours_), to = ChunksOf(theirs_);
    std::string firsts;
    v1::Checksums held;
    for (uint64_t i = 0; i < from.count(); ++i) absl::StrAppend(&firsts, from.FirstElement(i));
    for (uint64_t i = 0; i < to.count(); ++i) *held.mutable_each() += to.ChecksumIfAlike(i, firsts);
    std::vector<uint64_t> sent;
    v1::Chunk chunk;
    for (uint64_t i = 0; i < from.count(); ++i) {
      if (from.ReadIfChanged(i, held, chunk) && to.Write(chunk).ok()) sent.push_back(i);
    }
    return sent;
  }

  std::vector<double> ours_ = std::vector<double>(kStride * kCols), theirs_;
};

TEST_F(ChunksTest, OnlyThoseThatDifferTravel) {
  Change(kEach);
  Change(3 * kEach - 1);
  EXPECT_THAT(Upload(), ElementsAre(1, 2));
  EXPECT_EQ(ours_, theirs_);
  EXPECT_THAT(Upload(), IsEmpty());
}

TEST_F(ChunksTest, OneThatStartsOtherwiseIsNotHashed) {
  Change(kEach);
  Chunks theirs = ChunksOf(theirs_);
  const Chunks ours = ChunksOf(ours_);
  const std::string firsts = absl::StrCat(ours.FirstElement(0), ours.FirstElement(1));
  EXPECT_EQ(theirs.ChecksumIfAlike(0, firsts), theirs.Checksum(0));
  EXPECT_EQ(theirs.ChecksumIfAlike(1, firsts), std::string(Chunks::kChecksumBytes, '\0'));
  EXPECT_EQ(theirs.ChecksumIfAlike(3, firsts), theirs.Checksum(3));
}

TEST_F(ChunksTest, ADamagedOneChangesNothing) {
  const std::vector<double> before = theirs_;
  Change(0);
  v1::Chunk chunk;
  ASSERT_TRUE(ChunksOf(ours_).ReadIfChanged(0, {}, chunk));
  chunk.mutable_data()->back() ^= 1;
  EXPECT_EQ(ChunksOf(theirs_).Write(chunk).code(), absl::StatusCode::kDataLoss);
  EXPECT_EQ(theirs_, before);
}

}  // namespace
}  // namespace hetd::wire
