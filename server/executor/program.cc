#include "server/executor/program.h"

#include <algorithm>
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

absl::StatusOr<std::shared_ptr<Program>> Program::Accept(std::shared_ptr<const v1::Body> graph,
                                                         Scope scope, const ViewTable& views,
                                                         int64_t room_for_steps) {
  std::shared_ptr<Program> program(new Program(std::move(graph), std::move(scope), room_for_steps));
  HETD_ASSIGN_OR_RETURN(program->whole_, program->Check(*program->graph_, views));
  program->Conclude();
  return program;
}

void Program::Conclude() {
  scope_.table = nullptr;  // Every buffer has been met.
  if (steps_ > room_for_steps_ || scope_.has_empty_handle) decoded_.clear();
  for (const auto& [name, parameter] : scope_.parameters) {
    parameters_.push_back(parameter);
    // Packed steps are read with the values that they were accepted with.
    if (decoded_.empty()) parameters_.back().need = Parameter::Need::kThisValue;
  }
  auto uses = std::make_shared<std::vector<Use>>();
  uses->reserve(scope_.buffers.size());
  for (const auto& [id, client] : scope_.buffers) {
    const auto use = footprint().uses().find(client.buffer.get());
    if (use == footprint().uses().end()) continue;
    uses->push_back({client.settlement, client.buffer, !use->second.written.empty()});
  }
  uses_ = std::move(uses);
  FindSoleCall();
}

// An algorithm does not count, since its expansion may have effects of its own.
void Program::FindSoleCall() {
  if (decoded_.size() != 1 || steps_ < 1 || steps_ > 2) return;
  const std::vector<Step>& steps = decoded_.begin()->second;
  const Step& first = steps.front();
  const scheduler::Call& call = first.call;
  if (call.kernel == nullptr || (first.tag != StepTag::kLoop && call.kernel->expand != nullptr))
    return;
  if (steps.size() == 1) {
    sole_call_ = {&first, first.result, first.result ? call.operands.back().tile : Tile()};
    return;
  }
  const Step& last = steps.back();
  if (first.result != nullptr || last.tag != StepTag::kResult) return;
  const auto is_of_result = [&](const scheduler::Operand& operand) {
    return operand.tile.buffer == last.call.tile(0).buffer;
  };
  if (std::ranges::any_of(call.operands, is_of_result))
    sole_call_ = {&first, last.result, last.call.tile(0)};
}

bool Program::StillHolds(Values values, const ViewTable& views) const {
  const auto allows = [&](const Parameter& parameter) {
    return parameter.Allows(values[parameter.place]);
  };
  return !scope_.has_empty_handle && std::ranges::all_of(parameters_, allows) &&
         views.Spares(footprint());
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
      if (steps_ <= room_for_steps_) decoded_[&batch].push_back(step.Copy());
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

TaskStream Program::Stream(Values values, std::shared_ptr<Results> results) {
  auto run = std::make_unique<Emission>(
      Emission{{values.begin(), values.end()}, std::move(results), 0, shared_from_this()});
  Emission* const shared = run.get();
  return Emit(graph_.get(), shared, std::move(run));
}

TaskStream Program::Emit(const v1::Body* body, Emission* run,
                         [[maybe_unused]] std::unique_ptr<Emission> owned) {
  absl::flat_hash_map<uint64_t, std::shared_ptr<scheduler::Milestone>> milestones;
  Step step;
  uint64_t number = 0;
  for (const v1::TaskBatch& batch : body->batches()) {
    for (const uint64_t listed : batch.awaited()) {
      if (!milestones.contains(listed))
        milestones[listed] = std::make_shared<scheduler::Milestone>();
    }
    const auto decoded = decoded_.find(&batch);
    const std::vector<Step>* const kept = decoded != decoded_.end() ? &decoded->second : nullptr;
    StepReader reader(batch, scope_);
    for (size_t i = 0; kept != nullptr ? i < kept->size() : !reader.AtEnd(); ++i, ++number) {
      if (kept != nullptr) {
        step = (*kept)[i].Copy();
        step.SetVariables(run->values, step.call);
      } else {
        reader.Read(step).IgnoreError();  // It has passed once.
      }
      scheduler::Order& order = step.call.order;
      for (const uint64_t earlier : step.after) order.after.push_back(milestones.at(earlier));
      if (const auto own = milestones.find(number); own != milestones.end()) {
        order.reaches.push_back(own->second);
      }

      if (step.tag == StepTag::kRepeat) {
        scheduler::Order of_loop = std::move(order);
        co_yield Group(Loop(std::exchange(step, Step()), run), std::move(of_loop));
      } else if (step.result == nullptr) {
        co_yield std::move(step.call);
      } else {
        scheduler::Call report = ReportResult(step, *run);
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

scheduler::Call Program::ReportResult(const Step& step, Emission& run) {
  return Report(step.call.operands.back().tile,
                [results = run.results, name = *step.result, turn = ++run.results_emitted](
                    scheduler::Scalar value) { results->Set(name, turn, value); });
}

TaskStream Program::Loop(Step step, Emission* run) {
  const Summary& body = loop_bodies_.at(step.body);
  absl::StatusOr<double> value;
  for (uint64_t pass = 0; pass < step.times && !body.is_empty; ++pass) {
    co_yield Group(Emit(step.body, run, nullptr));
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
      run->results->Set("loop.unmet_after", ++run->results_emitted,
                        scheduler::Scalar::Integer(static_cast<int64_t>(step.times)));
    }
  }
}

}  // namespace hetd::executor
