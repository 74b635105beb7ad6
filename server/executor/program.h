// A client's graph. It is read twice: whole, to accept or refuse it, and then a window at a time as
// it runs. In between it stays packed, at a few dozen bytes a task.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "hetd/v1/graph.pb.h"
#include "scheduler/graph/footprint.h"
#include "scheduler/operation/task_stream.h"
#include "server/executor/results.h"
#include "server/executor/step_reader.h"
#include "server/executor/view_table.h"

namespace hetd::executor {

class Program {
 public:
  struct Accepted {
    scheduler::TaskStream stream;
    scheduler::Footprint footprint;
    double flops;  // If every loop runs to its limit.
    std::shared_ptr<Results> results;
    int64_t steps;  // As sent: an algorithm is one, and a loop's body counts once.
  };

  // An error names the step and the cause. `scope.table` and `views` are used only during the call.
  static absl::StatusOr<Accepted> Accept(v1::Body graph, Scope scope, const ViewTable& views);

 private:
  struct Summary {
    scheduler::Footprint footprint;
    double flops = 0;
    bool is_empty = true;  // It would emit no call.
  };

  Program(v1::Body graph, Scope scope) : graph_(std::move(graph)), scope_(std::move(scope)) {}

  absl::StatusOr<Summary> Check(const v1::Body& body, const ViewTable& views);
  absl::Status CheckStep(const Step& step, const ViewTable& views, Summary& summary);

  // The outermost stream owns the program.
  scheduler::TaskStream Emit(const v1::Body* body, std::unique_ptr<Program> owned);
  scheduler::TaskStream Loop(Step step);
  scheduler::Call ReportResult(const Step& step);

  v1::Body graph_;
  Scope scope_;
  absl::flat_hash_map<const v1::Body*, Summary> loop_bodies_;
  std::shared_ptr<Results> results_ = std::make_shared<Results>();
  int64_t steps_ = 0;
  uint64_t results_emitted_ = 0;
};

}  // namespace hetd::executor
