// How a job's requests reach its executor, and their answers come back.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "hetd/v1/hetd.pb.h"
#include "proto/lane/lane.h"

namespace hetd::internal {

// A graph that the executor has kept, as far as a transport needs to know it.
struct KeptGraph {
  uint64_t id;
  // The lane's: what its brief reports leave out, and the advice of the latest.
  std::shared_ptr<const v1::Response> pattern;
  bool wants_core = false;
};

// Where a request's answer will be put. If it is dropped, so is the answer.
struct Reply {
  // The end of a run that has succeeded, in place of a response.
  struct Brief {
    v1::Response Expand() const;

    std::shared_ptr<const v1::Response> pattern;
    lane::BriefReport report;
  };

  bool is_answered() const { return answer || brief; }

  uint64_t sequence = 0;
  // One of the two is set once, by the transport. Read them only after Await has returned true.
  std::optional<absl::StatusOr<v1::Response>> answer;
  std::optional<Brief> brief;  // Only for Repeat.

  // The lane's, on how to wait for it.
  bool is_urgent = false;  // It is no run, and should not wait behind one.
  bool had_lookout = false;
  double announced_at = 0;  // If it had to wake somebody.
  bool wants_core = false;
};

// Thread-safe. A local one has no thread of its own: whoever waits does the reading, for all who
// wait, which saves a wake-up on every request.
class Transport {
 public:
  virtual ~Transport() = default;

  // Numbers the request, and returns when it is on its way. A graph first waits for earlier runs,
  // if those are very many or very large.
  virtual std::shared_ptr<Reply> Send(v1::Request request) = 0;
  // Send, for a v1::Repeat.
  virtual std::shared_ptr<Reply> Repeat(const std::shared_ptr<KeptGraph>& graph,
                                        absl::Span<const lane::Number> values);

  // Whether the reply has its answer by the deadline. An operation's refusal, the job's end and the
  // loss of the daemon all come as the answer's status.
  virtual bool Await(Reply& reply, absl::Time deadline) = 0;

  // Fails what is waiting, and all later requests, with `cause`.
  virtual void Close(const absl::Status& cause) = 0;
};

v1::Request RepeatRequest(const KeptGraph& graph, absl::Span<const lane::Number> values);
v1::Scalar ToWire(const lane::Number& number);

}  // namespace hetd::internal
