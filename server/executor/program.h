// A client's graph, once it has been accepted. It is read whole for that, and then again a window
// at a time as it runs. In between it stays packed, at a few dozen bytes a task. A graph that is
// repeated keeps its steps as they were first read instead, and can run any number of times.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/v1/graph.pb.h"
#include "scheduler/graph/footprint.h"
#include "scheduler/operation/task_stream.h"
#include "server/executor/results.h"
#include "server/executor/step_reader.h"
#include "server/executor/view_table.h"

namespace hetd::executor {

// The values of a graph's parameters, in the order of its Submit.
using Values = absl::Span<const scheduler::Scalar>;

class Program : public std::enable_shared_from_this<Program> {
 public:
  // A client's buffer that a run names. It does not keep the buffer alive.
  struct Use {
    std::shared_ptr<Settlement> settlement;
    std::weak_ptr<scheduler::Buffer> buffer;
    bool writes;
  };

  // A graph that is one call, and that may return one element of what the call names.
  struct SoleCall {
    const Step* step;
    const std::string* result = nullptr;
    scheduler::Tile result_tile;
  };

  // An error names the step and the cause. `scope.table` and `views` are used only during the call.
  // It keeps its steps decoded if they are at most `room_for_steps`.
  static absl::StatusOr<std::shared_ptr<Program>> Accept(std::shared_ptr<const v1::Body> graph,
                                                         Scope scope, const ViewTable& views,
                                                         int64_t room_for_steps = 0);

  // Whether it would be accepted now just as it was, but with these values.
  bool StillHolds(Values values, const ViewTable& views) const;

  // One run's calls. The streams of a program must be resumed by one thread at a time.
  scheduler::TaskStream Stream(Values values, std::shared_ptr<Results> results);

  const scheduler::Footprint& footprint() const { return whole_.footprint; }
  const std::shared_ptr<const std::vector<Use>>& uses() const { return uses_; }
  const absl::flat_hash_map<uint64_t, ClientBuffer>& buffers() const { return scope_.buffers; }
  double flops() const { return whole_.flops; }  // If every loop runs to its limit.
  // As sent: an algorithm is one, and a loop's body counts once.
  int64_t steps() const { return steps_; }
  int64_t decoded_steps() const { return decoded_.empty() ? 0 : steps_; }
  const std::optional<SoleCall>& sole_call() const { return sole_call_; }

 private:
  struct Summary {
    scheduler::Footprint footprint;
    double flops = 0;
    bool is_empty = true;  // It would emit no call.
  };

  // What one run's streams share.
  struct Emission {
    absl::InlinedVector<scheduler::Scalar, 4> values;
    std::shared_ptr<Results> results;
    uint64_t results_emitted = 0;
    std::shared_ptr<Program> program;
  };

  Program(std::shared_ptr<const v1::Body> graph, Scope scope, int64_t room_for_steps)
      : graph_(std::move(graph)), scope_(std::move(scope)), room_for_steps_(room_for_steps) {}

  absl::StatusOr<Summary> Check(const v1::Body& body, const ViewTable& views);
  absl::Status CheckStep(const Step& step, const ViewTable& views, Summary& summary);
  void Conclude();
  void FindSoleCall();

  // The outermost stream owns the emission.
  scheduler::TaskStream Emit(const v1::Body* body, Emission* run, std::unique_ptr<Emission> owned);
  scheduler::TaskStream Loop(Step step, Emission* run);
  static scheduler::Call ReportResult(const Step& step, Emission& run);

  const std::shared_ptr<const v1::Body> graph_;
  Scope scope_;
  const int64_t room_for_steps_;
  Summary whole_;
  absl::flat_hash_map<const v1::Body*, Summary> loop_bodies_;
  absl::flat_hash_map<const v1::TaskBatch*, std::vector<Step>> decoded_;  // All, or none.
  absl::InlinedVector<Parameter, 4> parameters_;                          // Those that it reads.
  std::shared_ptr<const std::vector<Use>> uses_;
  std::optional<SoleCall> sole_call_;
  int64_t steps_ = 0;
};

}  // namespace hetd::executor
