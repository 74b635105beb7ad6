#include "server/executor/program.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "scheduler/graph/task.h"
#include "scheduler/operation/kernel.h"

namespace hetd::executor {
namespace {

using scheduler::Group;
using scheduler::TaskStream;
using scheduler::Tile;
using wire::StepTag;
using wire::UntilTag;

absl::Status InStep(uint64_t number, const Step& step, const absl::Status& cause) {
  const char* what = step.call.kernel != nullptr    ? step.call.kernel->name.c_str()
                     : step.tag == StepTag::kRepeat ? "loop"
                     : step.tag == StepTag::kResult ? "result"
                                                    : "task";
  return {cause.code(), absl::StrCat("step ", number, " (", what, "): ", cause.message())};
}

absl::Status CheckEdges(const Step& step, uint64_t number,
                        const absl::flat_hash_set<uint64_t>& awaited) {
  for (const uint64_t earlier : step.after) {
    if (earlier < number && awaited.contains(earlier)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "it waits for step ", earlier, ", which is not an earlier, awaited step of its graph"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Program::Accepted> Program::Accept(v1::Body graph, Scope scope,
                                                  const ViewTable& views) {
  std::unique_ptr<Program> owned(new Program(std::move(graph), std::move(scope)));
  Program& program = *owned;
  HETD_ASSIGN_OR_RETURN(Summary summary, program.Check(program.graph_, views));
  program.scope_.table = nullptr;  // Every buffer has been met.
  return Accepted{program.Emit(&program.graph_, std::move(owned)), std::move(summary.footprint),
                  summary.flops, program.results_, program.steps_};
}

absl::StatusOr<Program::Summary> Program::Check(const v1::Body& body, const ViewTable& views) {
  Summary summary;
  absl::flat_hash_set<uint64_t> awaited;
  Step step;
  uint64_t number = 0;
  for (const v1::TaskBatch& batch : body.batches()) {
    // Edges may point only at steps that their own batch lists.
    for (const uint64_t listed : batch.awaited()) {
      if (listed >= number) awaited.insert(listed);
    }
    for (StepReader reader(batch, scope_); !reader.AtEnd(); ++number) {
      ++steps_;
      absl::Status status = reader.Read(step);
      if (status.ok()) status = CheckEdges(step, number, awaited);
      if (status.ok()) status = CheckStep(step, views, summary);
      if (!status.ok()) return InStep(number, step, status);
    }
  }
  return summary;
}

absl::Status Program::CheckStep(const Step& step, const ViewTable& views, Summary& summary) {
  for (const scheduler::Operand& operand : step.call.operands) {
    if (operand.tile.buffer == nullptr) continue;  // It is optional, and left out.
    HETD_RETURN_IF_ERROR(views.CheckFree(operand));
    summary.footprint.Add(operand);
  }
  if (step.tag != StepTag::kRepeat) {
    const scheduler::Kernel* kernel = step.call.kernel;
    if (kernel != nullptr && kernel->flops != nullptr) summary.flops += kernel->flops(step.call);
    summary.is_empty = false;
    return absl::OkStatus();
  }
  if (!loop_bodies_.contains(step.body)) {
    HETD_ASSIGN_OR_RETURN(Summary checked, Check(*step.body, views));
    loop_bodies_.emplace(step.body, std::move(checked));
  }
  const Summary& body = loop_bodies_.at(step.body);
  if (step.times == 0) return absl::OkStatus();
  summary.footprint.Add(body.footprint);
  summary.flops += static_cast<double>(step.times) * body.flops;
  summary.is_empty &= body.is_empty;
  return absl::OkStatus();
}

TaskStream Program::Emit(const v1::Body* body, [[maybe_unused]] std::unique_ptr<Program> owned) {
  absl::flat_hash_map<uint64_t, std::shared_ptr<scheduler::Milestone>> milestones;
  Step step;
  uint64_t number = 0;
  for (const v1::TaskBatch& batch : body->batches()) {
    for (const uint64_t listed : batch.awaited()) {
      if (!milestones.contains(listed))
        milestones[listed] = std::make_shared<scheduler::Milestone>();
    }
    for (StepReader reader(batch, scope_); !reader.AtEnd(); ++number) {
      reader.Read(step).IgnoreError();  // It has passed once.
      scheduler::Order& order = step.call.order;
      for (const uint64_t earlier : step.after) order.after.push_back(milestones.at(earlier));
      if (const auto own = milestones.find(number); own != milestones.end()) {
        order.reaches.push_back(own->second);
      }

      if (step.tag == StepTag::kRepeat) {
        scheduler::Order of_loop = std::move(order);
        co_yield Group(Loop(std::exchange(step, Step())), std::move(of_loop));
      } else if (step.result == nullptr) {
        co_yield std::move(step.call);
      } else {
        scheduler::Call report = ReportResult(step);
        if (step.tag == StepTag::kLoop) {
          co_yield std::move(step.call);
        } else {
          report.order = std::move(order);
        }
        co_yield std::move(report);
      }
    }
  }
}

scheduler::Call Program::ReportResult(const Step& step) {
  return Report(step.call.operands.back().tile,
                [results = results_, name = *step.result, turn = ++results_emitted_](
                    scheduler::Scalar value) { results->Set(name, turn, value); });
}

TaskStream Program::Loop(Step step) {
  const Summary& body = loop_bodies_.at(step.body);
  absl::StatusOr<double> value;
  for (uint64_t pass = 0; pass < step.times && !body.is_empty; ++pass) {
    co_yield Group(Emit(step.body, nullptr));
    if (step.until == UntilTag::kNever) continue;

    co_yield Fetch(step.call.tile(0), &value);
    if (!value.ok()) {
      // Nobody knows how many passes were due, so nothing that the body writes can be trusted.
      for (const auto& entry : body.footprint.uses()) {
        const Tile written{entry.second.buffer.get(), entry.second.written};
        if (!written.rect.empty()) co_yield PassFailure(step.call.tile(0), written);
      }
      break;
    }
    if (step.until == UntilTag::kBelow ? *value < step.threshold : *value > step.threshold) break;
    if (pass + 1 == step.times) {
      results_->Set("loop.unmet_after", ++results_emitted_,
                    scheduler::Scalar::Integer(static_cast<int64_t>(step.times)));
    }
  }
}

}  // namespace hetd::executor
