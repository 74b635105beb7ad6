#include "hetd/run.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/run_state.h"
#include "proto/wire.h"

namespace hetd {

RunReport internal::FromWire(const v1::RunReport& run) {
  RunReport report{.tasks = static_cast<int64_t>(run.tasks()),
                   .tasks_skipped = static_cast<int64_t>(run.tasks_skipped()),
                   .bytes_copied = static_cast<int64_t>(run.bytes_copied()),
                   .flops_done = run.flops_done(),
                   .flops_expected = run.flops_expected(),
                   .dot = run.dot(),
                   .seconds = run.seconds(),
                   .explanation = {run.explanation().begin(), run.explanation().end()},
                   .warnings = {run.warnings().begin(), run.warnings().end()}};
  for (const v1::DeviceUse& use : run.use()) {
    report.use[use.device()] = {use.busy_seconds(), use.transfer_seconds()};
  }
  for (const v1::Count& entry : run.tasks_by_device()) {
    report.tasks_by_device[entry.name()] = static_cast<int64_t>(entry.count());
  }
  for (const v1::Count& entry : run.tasks_by_kernel()) {
    report.tasks_by_kernel[entry.name()] = static_cast<int64_t>(entry.count());
  }
  for (const v1::NamedScalar& result : run.results()) {
    if (result.value().has_integer()) {
      report.integer_results[result.name()] = result.value().integer();
    } else {
      report.results[result.name()] = result.value().real();
    }
  }
  if (const v1::Failure& failure = run.failure(); !failure.kernel().empty()) {
    report.cause = {static_cast<int64_t>(failure.task()), failure.kernel(), failure.device()};
  }
  return report;
}

Run::Run(std::shared_ptr<internal::RunState> state) : state_(std::move(state)) {}

absl::Status Run::Wait(absl::Duration timeout) const {
  return WaitUntil(timeout == absl::InfiniteDuration() ? absl::InfiniteFuture()
                                                       : absl::Now() + timeout);
}

absl::Status Run::WaitUntil(absl::Time deadline) const {
  const internal::Reply* const end = state_->connection->AwaitReply(*state_->reply, deadline);
  if (end == nullptr) return absl::DeadlineExceededError("the run has not ended yet");
  state_->end.store(end, std::memory_order_release);
  if (end->brief) return absl::OkStatus();
  HETD_RETURN_IF_ERROR(end->answer->status());
  return wire::ToStatus((*end->answer)->run().failure().error());
}

bool Run::done() const {
  WaitUntil(absl::InfinitePast()).IgnoreError();
  return state_->end.load() != nullptr;
}

void Run::Cancel() const {
  v1::Request request;
  request.mutable_cancel()->set_run(state_->reply->sequence);
  state_->connection->Send(std::move(request));
}

absl::StatusOr<RunReport> Run::Progress() const {
  v1::Request request;
  request.mutable_wait()->set_run(state_->reply->sequence);
  request.mutable_wait()->set_poll(true);
  const auto polled = state_->connection->Call(std::move(request));
  if (polled.ok()) return internal::FromWire(polled->run());
  // The executor forgets a run once it has sent the report, which has therefore arrived.
  if (!done()) return polled.status();
  if (const auto& answer = state_->end.load()->answer) HETD_RETURN_IF_ERROR(answer->status());
  return report();
}

RunReport Run::report() const {
  const internal::Reply* const end = state_->end.load();
  if (end == nullptr) return {};
  if (end->brief) return internal::FromWire(end->brief->Expand().run());
  return end->answer->ok() ? internal::FromWire((*end->answer)->run()) : RunReport();
}

std::optional<Scalar> Run::result(std::string_view name) const {
  const internal::Reply* const end = state_->end.load();
  if (end == nullptr || (!end->brief && !end->answer->ok())) return std::nullopt;
  const v1::Response& response = end->brief ? *end->brief->pattern : **end->answer;
  for (const v1::NamedScalar& result : response.run().results()) {
    if (result.name() != name) continue;
    const v1::Scalar value =
        end->brief ? internal::ToWire(end->brief->report.result) : result.value();
    return value.has_integer() ? Scalar(value.integer()) : Scalar(value.real());
  }
  return std::nullopt;
}

}  // namespace hetd
