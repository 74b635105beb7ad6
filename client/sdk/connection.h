// What a Job and its buffers and runs share: the way to the executor, and the mapped segments.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/descriptor.h"
#include "base/mapping.h"
#include "client/sdk/buffer_pool.h"
#include "client/sdk/channel.h"
#include "client/sdk/module.h"
#include "client/sdk/open_views.h"
#include "client/sdk/submitter.h"
#include "client/sdk/transport.h"
#include "hetd/node.h"
#include "hetd/run.h"
#include "hetd/v1/hetd.pb.h"
#include "proto/chunks.h"

namespace hetd::internal {

Inventory FromWire(const v1::Inventory& inventory);
RunReport FromWire(const v1::RunReport& run);

// Thread-safe. In a forked child it sends nothing and takes no lock: every request fails, and the
// parent's job is left alone.
class Connection {
 public:
  static absl::StatusOr<std::shared_ptr<Connection>> Open(const ConnectOptions& options);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  const std::string& id() const { return job_.job(); }
  const Inventory& inventory() const { return inventory_; }
  int executor_pid() const { return job_.executor_pid(); }
  bool is_remote() const { return channel_.is_remote; }
  const std::optional<Journal>& journal() const { return journal_; }

  // Both are null if the job has no lane, and in a forked child.
  OpenViews* views() { return views_ && !IsForked() ? &*views_ : nullptr; }
  BufferPool* pool() { return pool_ && !IsForked() ? &*pool_ : nullptr; }

  // Adds to a run or a view what the job's options say of all of them.
  std::shared_ptr<Reply> Send(v1::Request request);
  // Of a GraphEncoder, a Loop or a Task.
  std::shared_ptr<Reply> Submit(const auto& work, const RunOptions& options) {
    return IsForked() ? Refusal() : submitter_.Submit(work, options);
  }
  // For the submitter.
  std::shared_ptr<Reply> Repeat(const std::shared_ptr<KeptGraph>& graph,
                                absl::Span<const lane::Number> values);

  // The reply itself once it has an answer, or one with a refusal in a forked child. Null if the
  // deadline passes first.
  const Reply* AwaitReply(Reply& reply, absl::Time deadline);
  // The same for a reply that is not a Repeat's. The answer lasts as long as the reply.
  const absl::StatusOr<v1::Response>* Await(Reply& reply, absl::Time deadline);
  absl::StatusOr<v1::Response> Call(v1::Request request);

  // Sends the module unless it has been sent. Later requests of any thread come after it.
  absl::StatusOr<std::shared_ptr<Reply>> Load(const Module& module);

  // The placement's segment, mapped once however many buffers lie in it.
  absl::StatusOr<std::shared_ptr<Mapping>> Map(const v1::Placement& placement,
                                               Mapping::Protection protection);

  // The same, to be mapped again. For the last few that it has given, that takes no request.
  absl::StatusOr<Descriptor> OpenSegment(const v1::Placement& placement);

  // For a remote job: see Mirror. An upload has nobody to tell of its failure, so that ends the
  // job, which must not compute on what the node has instead.
  absl::Status Download(uint64_t view, wire::Chunks& copy, bool is_blank) const;
  void Upload(uint64_t view, wire::Chunks& copy);

  // Ends the job, and waits briefly for its resources to be free again.
  void Close(const std::optional<absl::Status>& outcome = std::nullopt);

 private:
  struct Segment {
    Mapping mapping;
    Descriptor memory;  // Only while it is among `reopened_`.
  };

  Connection();

  bool IsForked() const;
  static std::shared_ptr<Reply> Refusal();
  absl::Status Greet(Route& route, const ConnectOptions& options);
  absl::StatusOr<Descriptor> FetchDescriptor(uint64_t segment, bool lane = false);

  const uint64_t forks_;  // Those that had led to this process when it was made.
  Channel channel_{};
  std::unique_ptr<Transport> transport_;
  v1::OpenJobResponse job_;
  Inventory inventory_;
  std::string policy_;
  std::optional<Journal> journal_;
  Journal::Options recording_;
  std::optional<OpenViews> views_;
  std::optional<BufferPool> pool_;
  Submitter submitter_{*this};

  std::mutex mutex_;
  Descriptor descriptor_socket_;
  absl::flat_hash_map<uint64_t, std::weak_ptr<Segment>> segments_;
  std::deque<std::weak_ptr<Segment>> reopened_;  // The oldest first.

  std::mutex loading_;
  absl::flat_hash_map<std::string, std::shared_ptr<Reply>> loaded_;
};

}  // namespace hetd::internal
