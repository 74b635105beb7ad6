// The daemon's parts, with no executor and no gRPC.
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "base/mapping.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/wire.h"
#include "server/daemon/jobs/job_memory.h"
#include "server/daemon/jobs/request_sequencer.h"
#include "server/daemon/system/shared_memory.h"
#include "server/limits/shortage.h"
#include "tests/support/status_matchers.h"

namespace hetd::daemon {
namespace {

using absl::StatusCode;
using test::FailsWith;
using testing::ElementsAre;

class JobMemoryTest : public testing::Test {
 protected:
  absl::StatusOr<v1::Buffers> Create(uint64_t bytes, uint32_t count) {
    v1::CreateBuffers request;
    request.mutable_spec()->set_type(v1::ELEMENT_TYPE_F32);
    request.mutable_spec()->set_rows(bytes / 4);
    request.mutable_spec()->set_cols(1);
    request.set_count(count);
    HETD_ASSIGN_OR_RETURN(const JobMemory::Created created, memory_.Create(request));
    return created.buffers.buffers();
  }

  Accounts accounts_{{}, {.memory_bytes = 8 << 20}};
  JobAccount account_{accounts_.Of(1)};
  std::atomic<uint64_t> last_id_ = 0;
  JobMemory memory_{account_, last_id_};
};

TEST_F(JobMemoryTest, SmallBuffersShareSealedSegmentsWithoutOverlap) {
  ASSERT_OK_AND_ASSIGN(const v1::Buffers buffers, Create(100, 20'000));
  std::set<std::pair<uint64_t, uint64_t>> slots;
  for (const v1::Placement& placement : buffers.placements()) {
    ASSERT_LE(placement.offset() + 100, placement.segment_bytes());
    ASSERT_TRUE(slots.emplace(placement.segment(), placement.offset() / 128).second);
  }
  EXPECT_EQ(slots.rbegin()->first, 3);
  ASSERT_OK_AND_ASSIGN(const Descriptor segment, memory_.Duplicate(1));
  EXPECT_EQ(fcntl(segment.get(), F_GET_SEALS), F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
  EXPECT_EQ(ftruncate(segment.get(), 0), -1);

  int dropped = 0;
  for (const v1::Placement& placement : buffers.placements()) {
    dropped += memory_.Release(placement.buffer()) ? 1 : 0;
    EXPECT_FALSE(memory_.Release(placement.buffer()));
  }
  EXPECT_EQ(dropped, 2);
  EXPECT_OK(Create(7 << 20, 1));
}

TEST(JobAccountTest, ThreadsThatItsUsersOtherJobsHoldAreAShortage) {
  Accounts accounts({}, {.memory_bytes = 1});
  accounts.resources().threads.set_limit(100);
  JobAccount holder(accounts.Of(1)), job(accounts.Of(1));
  ASSERT_OK_AND_ASSIGN(const Budget::Charge held, holder.threads().Take(90));
  EXPECT_TRUE(limits::IsShortage(job.threads().Take(100).status()));
  EXPECT_FALSE(limits::IsShortage(job.threads().Take(101).status()));
}

TEST_F(JobMemoryTest, ARequestIsMetWholeOrNotAtAll) {
  ASSERT_OK(Create(3 << 20, 1));
  EXPECT_THAT(Create(2 << 20, 3), FailsWith(StatusCode::kResourceExhausted, "are needed"));
  EXPECT_OK(Create(5 << 20, 1));
  memory_.Close();
  EXPECT_OK(account_.TakeMemory(8 << 20));
}

struct Inbox final : Recipient {
  void Deliver(const v1::Response& response) override { answers.push_back(response.sequence()); }
  void JobEnded(const absl::Status& cause) override { end = cause; }
  std::vector<uint64_t> answers;
  absl::Status end;
};

class RequestSequencerTest : public testing::Test {
 protected:
  absl::Status Enter(RequestSequencer& sequencer, uint64_t sequence) {
    return sequencer.Enter(sequence, inbox_, [&] { executed_.push_back(sequence); });
  }
  static void Answer(RequestSequencer& sequencer, uint64_t sequence) {
    sequencer.Answer(wire::Answer(sequence, absl::OkStatus()));
  }

  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::vector<uint64_t> executed_;
};

TEST_F(RequestSequencerTest, RequestsTakeEffectInSequenceHoweverTheyCome) {
  RequestSequencer sequencer({.wait_for_turn = std::chrono::minutes(5)});
  {
    std::vector<std::jthread> callers;
    for (const uint64_t sequence : {4, 2, 3, 2, 1}) {
      callers.emplace_back([&, sequence] { EXPECT_OK(Enter(sequencer, sequence)); });
    }
  }
  EXPECT_THAT(executed_, ElementsAre(1, 2, 3, 4));
}

TEST_F(RequestSequencerTest, ARepeatGetsTheAnswerAndNotTheEffect) {
  RequestSequencer sequencer({.wait_for_turn = std::chrono::milliseconds(1), .answers_kept = 1});
  EXPECT_THAT(Enter(sequencer, 2), FailsWith(StatusCode::kFailedPrecondition, "request 1 has not"));
  ASSERT_OK(Enter(sequencer, 1));
  Answer(sequencer, 1);
  Answer(sequencer, 99);
  ASSERT_OK(Enter(sequencer, 1));
  ASSERT_OK(Enter(sequencer, 2));
  Answer(sequencer, 2);
  EXPECT_THAT(Enter(sequencer, 1), FailsWith(StatusCode::kFailedPrecondition, "no longer kept"));
  EXPECT_THAT(executed_, ElementsAre(1, 2));
  EXPECT_THAT(inbox_->answers, ElementsAre(1, 1, 2));

  ASSERT_OK(Enter(sequencer, 3));
  sequencer.Close(absl::AbortedError("gone"));
  EXPECT_EQ(inbox_->end, absl::AbortedError("gone"));
  EXPECT_EQ(Enter(sequencer, 4), absl::AbortedError("gone"));
}

v1::Inventory WithCoresOn(const std::vector<int>& nodes) {
  v1::Inventory inventory;
  v1::Device& host = *inventory.add_devices();
  host.set_is_host(true);
  host.set_workers(nodes.size());
  host.mutable_worker_nodes()->Assign(nodes.begin(), nodes.end());
  return inventory;
}

TEST(SharedMemoryTest, LargeBuffersAreInterleavedOverTheNumaNodes) {
  constexpr uint64_t kBytes = 2 * Mapping::kHugePage + 4096;
  PageSupplier supplier(WithCoresOn({0}), /*max_cores=*/1);
  ASSERT_OK_AND_ASSIGN(const Descriptor memory, CreateSharedMemory("test", kBytes, &supplier));
  EXPECT_EQ(lseek(memory.get(), 0, SEEK_END), kBytes);
  ASSERT_OK_AND_ASSIGN(const Mapping mapping,
                       Mapping::Shared(memory.get(), kBytes, Mapping::Protection::kReadOnly));
  int policy = MPOL_DEFAULT;
  if (syscall(SYS_get_mempolicy, &policy, nullptr, 0, mapping.data(), MPOL_F_ADDR) != 0) {
    GTEST_SKIP() << "this kernel or container has no memory policies";
  }
  EXPECT_EQ(policy, MPOL_INTERLEAVE);
}

// Of a made-up processor, whose second node no machine has.
class StripesTest : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(UsableCores, StripesTest, testing::Values(4, 2));

TEST_P(StripesTest, AMatrixIsReservedAndZeroedOnTheNodesOfTheUsableCores) {
  PageSupplier supplier(WithCoresOn({0, 0, 1000, 1000}), /*max_cores=*/GetParam());
  constexpr int64_t kRows = 4096, kCols = 2049, kColumnBytes = 8 * kRows;
  constexpr int64_t kBytes = kCols * kColumnBytes;
  ASSERT_OK_AND_ASSIGN(const Descriptor memory,
                       CreateSharedMemory("test", kBytes, &supplier,
                                          scheduler::Buffer::Shape{scheduler::ElementType::kF64,
                                                                   kRows, kCols, kRows}));
  struct stat file = {};
  ASSERT_EQ(fstat(memory.get(), &file), 0);
  EXPECT_EQ(file.st_size, kBytes);
  EXPECT_GE(file.st_blocks * 512, kBytes);
  ASSERT_OK_AND_ASSIGN(const Mapping mapping,
                       Mapping::Shared(memory.get(), kBytes, Mapping::Protection::kReadOnly));
  for (int64_t col = 0; col < kCols; ++col) {
    ASSERT_EQ(mapping.data()[col * kColumnBytes], std::byte{0});
  }
  for (const int64_t col : {0, 511, 512, 1023, 1024, 1536, 2048}) {
    int policy = MPOL_DEFAULT;
    if (syscall(SYS_get_mempolicy, &policy, nullptr, 0, mapping.data() + col * kColumnBytes,
                MPOL_F_ADDR) != 0) {
      GTEST_SKIP() << "this kernel or container has no memory policies";
    }
    const bool is_on_first = GetParam() == 2 || col / 512 % 2 == 0;
    EXPECT_EQ(policy, is_on_first ? MPOL_PREFERRED : MPOL_INTERLEAVE) << "column " << col;
  }
}

}  // namespace
}  // namespace hetd::daemon
