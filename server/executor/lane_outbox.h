// The executor's answers to the requests of its lane.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "hetd/v1/hetd.pb.h"
#include "proto/lane/lane.h"
#include "server/link/pages.h"

namespace hetd::executor {

// Thread-safe, and it never waits for the client: answers that the ring has no room for are held.
//
// Some answers go through the daemon, and leave only a note of that in the ring: those that are
// large, those that tell the daemon how the job is going, and those that must follow its output.
class LaneOutbox {
 public:
  struct Daemon {
    std::function<void(v1::Response)> relay;
    std::function<void(const absl::Status&)> give_up;
  };

  // Both pages must outlive it.
  LaneOutbox(lane::Page& page, const link::LeasePage& lease, Daemon daemon)
      : page_(page), lease_(lease), daemon_(std::move(daemon)), writer_(page.answers) {}

  // Returns whether it went into the ring as it is. `kind` is kResponse or kPattern.
  bool Post(v1::Response response, lane::AnswerKind kind = lane::kResponse);
  // False if the answer has to be a whole response this time.
  bool Post(const lane::BriefReport& report);
  void PostRoom();

  // Of every answer that the daemon sees, by either way.
  void NoteRelayed(const v1::Response& response);
  // From now on the job's own code may print.
  void WatchOutput() { may_print_ = true; }

  // Whether held answers would fit the ring by now, and moving them there.
  bool CanFlush() const;
  void Flush();

  // For a worker on the client's CPU. Returns whether the client was waiting to be woken from
  // there.
  bool TakeOverWaking();
  void RingClient();

 private:
  struct Held {
    lane::AnswerKind kind;
    std::string payload;
  };

  bool MustRelay(bool is_end_of_run);
  bool HasPrinted();
  bool TryWrite(lane::AnswerKind kind, std::string_view payload);
  void Write(lane::AnswerKind kind, std::string_view payload);
  void WakeClient(bool is_end_of_run);

  lane::Page& page_;
  const link::LeasePage& lease_;
  const Daemon daemon_;
  std::atomic<bool> may_print_ = false;
  std::atomic<bool> has_failed_last_ = false;  // As far as the daemon knows.
  std::atomic<bool> is_waking_due_ = false;
  // While answers are held: the ring's `released` at which it will be empty. Otherwise 0.
  std::atomic<uint64_t> resumes_at_ = 0;

  std::mutex mutex_;
  lane::RingWriter writer_;
  std::deque<Held> held_;
  std::string scratch_;
  uint32_t output_reads_seen_ = 0;
};

}  // namespace hetd::executor
