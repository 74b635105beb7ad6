#include "client/sdk/submitter.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "client/sdk/connection.h"

namespace hetd::internal {
namespace {

absl::Status Describe(const RunOptions& options, v1::Submit& submit) {
  submit.set_wait(true);
  submit.set_record_dot(options.record_dot);
  submit.set_explain(options.explain);
  submit.set_policy(wire::AsUtf8(options.policy));
  if (options.timeout != absl::InfiniteDuration()) {
    // On the wire, 0 is no timeout.
    submit.set_timeout_seconds(
        absl::ToDoubleSeconds(std::max(options.timeout, absl::Nanoseconds(1))));
  }
  for (const std::string& name : options.on) {
    HETD_RETURN_IF_ERROR(wire::CheckName(name));
    submit.add_on(name);
  }
  for (const auto& [name, scalar] : options.parameters) {
    HETD_RETURN_IF_ERROR(wire::CheckName(name));
    v1::NamedScalar& parameter = *submit.add_parameters();
    parameter.set_name(name);
    if (const auto* real = std::get_if<double>(&scalar.value())) {
      parameter.mutable_value()->set_real(*real);
    } else if (const auto* integer = std::get_if<int64_t>(&scalar.value())) {
      parameter.mutable_value()->set_integer(*integer);
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat("parameter ", wire::Quoted(name), " must be a real number or an integer"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSize(const v1::Body& graph) {
  size_t total = 0;
  for (const v1::TaskBatch& batch : graph.batches()) {
    const size_t bytes = batch.ByteSizeLong();
    total += bytes;
    if (bytes > wire::kMaxPayloadBytes) {
      return absl::OutOfRangeError(absl::StrCat("a loop's body packs to ", ByteCount(bytes),
                                                ", and the most is ",
                                                ByteCount(wire::kMaxPayloadBytes)));
    }
  }
  if (total <= wire::kMaxGraphBytes) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat("the graph packs to ", ByteCount(total),
                                            ", and the most is ", ByteCount(wire::kMaxGraphBytes)));
}

absl::StatusOr<std::shared_ptr<Reply>> SendGraph(Connection& connection,
                                                 const GraphEncoder& encoder,
                                                 const RunOptions& options, uint64_t keep_as) {
  const v1::Body& graph = encoder.body();
  v1::Request last;
  v1::Submit& submit = *last.mutable_submit();
  HETD_RETURN_IF_ERROR(Describe(options, submit));
  submit.set_keep_as(keep_as);
  HETD_RETURN_IF_ERROR(CheckSize(graph));
  for (const auto& [id, module] : encoder.modules()) {
    HETD_RETURN_IF_ERROR(connection.Load(*module).status());
  }
  for (int i = 0; i + 1 < graph.batches_size(); ++i) {
    v1::Request stage;
    stage.mutable_stage()->set_batch(graph.batches(i).SerializeAsString());
    submit.add_staged(connection.Send(std::move(stage))->sequence);
  }
  if (!graph.batches().empty()) submit.set_batch(graph.batches().rbegin()->SerializeAsString());
  return connection.Send(std::move(last));
}

GraphEncoder GraphOf(const Loop& loop) {
  GraphEncoder graph;
  graph.AddLoop(loop, {});
  return graph;
}

GraphEncoder GraphOf(const Task& task) {
  GraphEncoder graph;
  graph.AddCall(task, {});
  return graph;
}

}  // namespace

std::shared_ptr<Reply> Submitter::SendWhole(const GraphEncoder& graph, const RunOptions& options,
                                            uint64_t keep_as) {
  const auto sent = SendGraph(connection_, graph, options, keep_as);
  return sent.ok() ? *sent : std::make_shared<Reply>(Reply{.answer = sent.status()});
}

std::shared_ptr<Reply> Submitter::Submit(const GraphEncoder& graph, const RunOptions& options) {
  const auto send_whole = [&](uint64_t keep_as) { return SendWhole(graph, options, keep_as); };
  const std::lock_guard lock(mutex_);
  return key_.Set(graph, options) ? SendKeyed(send_whole) : send_whole(0);
}

template <typename Step>
std::shared_ptr<Reply> Submitter::SubmitStep(const Step& step, const RunOptions& options) {
  std::unique_lock lock(mutex_);
  if (!key_.Set(step, options)) {
    lock.unlock();
    return Submit(GraphOf(step), options);
  }
  return SendKeyed([&](uint64_t keep_as) {
    if (keep_as == 0) return SendWhole(GraphOf(step), options, keep_as);
    RunOptions with_values = options;
    return SendWhole(GraphOf(GraphKey::WithParameters(step, with_values)), with_values, keep_as);
  });
}

std::shared_ptr<Reply> Submitter::Submit(const Loop& loop, const RunOptions& options) {
  return SubmitStep(loop, options);
}

std::shared_ptr<Reply> Submitter::Submit(const Task& task, const RunOptions& options) {
  return SubmitStep(task, options);
}

// A graph is kept at its second sight, so that those which never come again replace none that do.
// It is repeated only once the executor has said that it has kept it.
std::shared_ptr<Reply> Submitter::SendKeyed(Whole send_whole) {
  const absl::string_view key = key_.bytes();
  if (const auto found = kept_.find(key); found != kept_.end()) {
    Entry& entry = found->second;
    if (entry.keeping != nullptr) {
      const auto* const answer = connection_.Await(*entry.keeping, absl::InfinitePast());
      if (answer == nullptr) return send_whole(0);
      if (!answer->ok() || !(*answer)->is_kept()) {
        keys_[entry.graph->id % keys_.size()].clear();
        kept_.erase(found);
        return send_whole(0);
      }
      entry.keeping = nullptr;
    }
    return connection_.Repeat(entry.graph, key_.values());
  }

  const size_t hash = absl::Hash<absl::string_view>()(key);
  if (std::exchange(sent_once_[hash % sent_once_.size()], hash) != hash) return send_whole(0);
  const uint64_t id = ++last_id_;
  std::string& in_slot = keys_[id % keys_.size()];
  kept_.erase(in_slot);
  in_slot = std::string(key);
  std::shared_ptr<Reply> reply = send_whole(id);
  kept_[in_slot] = {std::make_shared<KeptGraph>(id), reply};
  return reply;
}

}  // namespace hetd::internal
