// Takes a client's requests out of its lane, checks them, and has them carried out in order.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/v1/hetd.pb.h"
#include "proto/lane/lane.h"
#include "scheduler/operation/call.h"

namespace hetd::executor {

// A lane that is damaged is read no further. All but HasRequest and position are for the thread
// whose turn it is to handle requests.
class LaneReader {
 public:
  // What a reader does with each kind of request. An error is a breach of the protocol.
  class Handler {
   public:
    virtual void Handle(v1::Request& request) = 0;
    // It calls `take` before the run begins, or else leaves the request in the lane for later.
    virtual void Repeat(const lane::RepeatHeader& header,
                        absl::Span<const scheduler::Scalar> values,
                        absl::FunctionRef<void()> take) = 0;
    virtual absl::Status Pool(const lane::PoolEntry& entry) = 0;
    virtual absl::Status Reuse(const lane::PoolEntry& entry) = 0;

   protected:
    ~Handler() = default;
  };

  // The page must outlive it.
  explicit LaneReader(lane::Page& page) : ring_(page.requests) {}

  // Whether Step has anything to do.
  bool HasRequest() const { return !is_held_.load() && ring_.HasEntry(); }
  bool is_held() const { return is_held_.load(std::memory_order_relaxed); }
  uint64_t position() const { return ring_.position(); }
  uint64_t unread_bytes() const { return ring_.unread_bytes(); }
  // For a handler: whether another request is waiting behind this one.
  bool IsFollowed() const { return ring_.HasSecond(); }

  // Requires HasRequest. Returns whether the request was taken. It uses nothing of this object
  // after the handler has called `take`, so the handler may give up the turn.
  absl::StatusOr<bool> Step(Handler& handler);

  // The request of that fence has taken effect.
  void NotePassed(uint64_t fence);
  // Tells the client that all that was taken has had its effect.
  void Release() { ring_.Release(); }

 private:
  absl::StatusOr<bool> Dispatch(Handler& handler);
  absl::Status TakeRequest(std::string_view payload, Handler& handler);
  absl::StatusOr<bool> TakeRepeat(std::string_view payload, Handler& handler);
  absl::Status CheckSequence(uint64_t sequence) const;

  lane::RingReader ring_;
  std::atomic<bool> is_held_ = false;  // At a fence, or for good.
  bool is_damaged_ = false;
  uint64_t passed_ = 0;
  uint64_t last_sequence_ = lane::kFirstSequence;
};

}  // namespace hetd::executor
