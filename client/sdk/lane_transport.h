// A local job's requests, by way of its lane. Those that need the daemon still go by the stream,
// and leave a fence in the lane that keeps their place in the order.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/mapping.h"
#include "client/sdk/stream_transport.h"
#include "client/sdk/transport.h"
#include "proto/lane/lane.h"

namespace hetd::internal {

class LaneTransport final : public Transport {
 public:
  // `on_response`, which may be null, sees the responses that `stream` does not.
  LaneTransport(Mapping page, std::unique_ptr<StreamTransport> stream,
                StreamTransport::OnResponse on_response);

  std::shared_ptr<Reply> Send(v1::Request request) override;
  std::shared_ptr<Reply> Repeat(const std::shared_ptr<KeptGraph>& graph,
                                absl::Span<const lane::Number> values) override;
  bool Await(Reply& reply, absl::Time deadline) override;
  void Close(const absl::Status& cause) override;

  // Whether the buffer's pages can be read, or written too, with no word to the executor. It does
  // not know of open views, nor of a request that another thread is sending.
  bool IsSettled(uint64_t buffer, bool writes) const;

  // The ring is full and has stopped moving, as it does behind a compilation. Requests then go by
  // the stream, which has far more room.
  bool IsStuck() const { return page_.requests.released.load() == stuck_at_.load(); }

  lane::Page& page() const { return page_; }
  // For kPool and kReuse. Unless it is urgent, the executor is not woken for it.
  void Tell(lane::RequestKind kind, const lane::PoolEntry& entry, bool is_urgent);

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Pending {
    std::shared_ptr<Reply> reply;
    std::shared_ptr<KeptGraph> graph;  // Of a Repeat.
    size_t run_bytes = 0;              // 0 unless it is a run.
  };

  // Sending: lane_transport.cc.
  std::shared_ptr<Reply> SendByStream(v1::Request request);
  void AwaitFewerRuns(Lock& lock);
  // False if the ring is stuck, or the job has ended. Otherwise the next write fits.
  bool AwaitRoom(Lock& lock, size_t payload_bytes);
  void WriteFenceIfOwed();
  void Expect(Pending pending);
  void Announce(Lock& lock, Reply* awaitable);
  uint32_t NoteCpu() const;
  bool HasLookoutAwayFrom(uint32_t cpu) const;

  // Waiting and reading: lane_answers.cc.
  bool Drive(Lock& lock, absl::Time deadline, const Reply* awaited, absl::FunctionRef<bool()> done);
  bool SpinForAnswer() const;
  struct Manner {
    bool spins;
    bool insists;  // On being served now.
    bool naps;     // So that many answers come in one wake-up.
  };
  bool SleepOnLane(absl::Time deadline, Manner manner) const;
  void LendCore() const;
  void TakeAnswers();
  absl::Status TakeAnswer(const lane::RingReader::Entry& entry);
  void Deliver(v1::Response response, bool is_pattern);
  absl::Status Deliver(const lane::BriefReport& report);
  Pending TakePending(uint64_t sequence);

  const Mapping mapping_;
  lane::Page& page_;
  const std::unique_ptr<StreamTransport> stream_;
  const StreamTransport::OnResponse on_response_;

  // The last request that found no lookout was waited for straight away.
  std::atomic<bool> waits_at_once_ = false;

  std::mutex fencing_;  // Held from counting a fence until its request has been sent.

  std::mutex mutex_;
  lane::RingWriter requests_;
  uint64_t last_sequence_ = lane::kFirstSequence;
  std::atomic<uint64_t> work_written_ = 0;  // The position after the last run or fence.
  uint64_t fences_ = 0;
  // The latest is not in the ring yet, and must go before anything else. It stands for all before.
  std::atomic<bool> owes_fence_ = false;
  std::atomic<uint64_t> stuck_at_ = ~uint64_t{0};
  absl::flat_hash_map<uint64_t, Pending> pending_;
  int64_t unfinished_runs_ = 0;
  size_t unfinished_bytes_ = 0;
  std::string scratch_;

  // One thread at a time waits for answers, and the others on that thread.
  bool is_driven_ = false;
  int followers_ = 0;
  std::condition_variable progress_;
  lane::RingReader answers_;
  std::deque<v1::Response> relayed_;  // They have come by the stream, and wait for their turn.
  bool awaits_relay_ = false;
  absl::Status end_;
};

}  // namespace hetd::internal
