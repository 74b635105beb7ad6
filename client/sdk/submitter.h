// Sends a job's runs. A graph that it has sent before is kept by the executor, and from then on
// only named. The numbers that a lone loop or task is given do not make it another graph.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/sdk/graph_encoder.h"
#include "client/sdk/graph_key.h"
#include "client/sdk/transport.h"
#include "hetd/run.h"
#include "proto/wire.h"

namespace hetd::internal {

class Connection;

// Thread-safe. A refusal is the reply's answer.
class Submitter {
 public:
  explicit Submitter(Connection& connection) : connection_(connection) {}

  std::shared_ptr<Reply> Submit(const GraphEncoder& graph, const RunOptions& options);
  std::shared_ptr<Reply> Submit(const Loop& loop, const RunOptions& options);
  std::shared_ptr<Reply> Submit(const Task& task, const RunOptions& options);

 private:
  struct Entry {
    std::shared_ptr<KeptGraph> graph;
    std::shared_ptr<Reply> keeping;  // That of the Submit which asked for it, until that is known.
  };
  // Sends the graph in full, to be kept under that number unless it is 0.
  using Whole = absl::FunctionRef<std::shared_ptr<Reply>(uint64_t keep_as)>;

  template <typename Step>
  std::shared_ptr<Reply> SubmitStep(const Step& step, const RunOptions& options);
  std::shared_ptr<Reply> SendKeyed(Whole send_whole);
  std::shared_ptr<Reply> SendWhole(const GraphEncoder& graph, const RunOptions& options,
                                   uint64_t keep_as);

  Connection& connection_;
  // Held until a request has its place in the order, so that its graph is not replaced before that.
  std::mutex mutex_;
  GraphKey key_;
  absl::flat_hash_map<std::string, Entry> kept_;
  std::array<std::string, wire::kKeptGraphs> keys_;  // By the executor's slots.
  uint64_t last_id_ = 0;
  std::array<size_t, 4 * wire::kKeptGraphs> sent_once_{};  // Hashes of keys.
};

}  // namespace hetd::internal
