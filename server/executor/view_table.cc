#include "server/executor/view_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::executor {

absl::Status ViewTable::Open(uint64_t sequence, const v1::OpenView& request) {
  if (request.access() == v1::ACCESS_UNSPECIFIED || !v1::Access_IsValid(request.access())) {
    return absl::InvalidArgumentError("a view needs an access: read, write or both");
  }
  const v1::Tile& wanted = request.tile();
  HETD_ASSIGN_OR_RETURN(const ClientBuffer* buffer, buffers_.Find(wanted.buffer()));
  if (buffer->buffer->kind() == scheduler::Buffer::Kind::kScratch) {
    return absl::InvalidArgumentError(
        absl::StrCat(buffer->buffer->name(), " is scratch, which only tasks can use"));
  }
  HETD_ASSIGN_OR_RETURN(const scheduler::Tile tile,
                        buffer->Cut(wanted.row(), wanted.col(), wanted.rows(), wanted.cols()));
  const scheduler::Operand operand{tile, static_cast<scheduler::Access>(request.access())};
  HETD_RETURN_IF_ERROR(CheckFree(operand));

  const auto view = std::make_shared<View>(operand, buffer->buffer);
  views_[sequence] = view;
  by_buffer_[tile.buffer].push_back(view.get());

  scheduler::Call call;
  call.operands.push_back(operand);
  call.action = std::make_unique<scheduler::HostAction>();
  call.action->clears_failure = Writes(operand.access);
  call.action->withdrawn = [view] { return view->closed.load(); };
  scheduler::RunSpec run{.stream = StreamOf(std::move(call))};
  run.footprint.Add(operand);
  run.record_trace = request.record_trace();
  const auto settlement = tile.rect == tile.buffer->bounds() ? buffer->settlement : nullptr;
  run.on_done = [this, view, sequence, settlement](const scheduler::RunReport& report) {
    if (view->answered.exchange(true)) return;
    if (settlement != nullptr && !report.failure) {
      settlement->NoteViewOfAll(Writes(view->operand.access),
                                scheduler::Coherence::IsReplicated(view->operand));
    }
    v1::Response response =
        wire::Answer(sequence, report.failure ? report.failure->status : absl::OkStatus());
    if (!report.failure) response.mutable_view()->set_bytes_copied(report.bytes_copied);
    if (!report.trace.transfers.empty()) {
      *response.mutable_trace() = messages::ToWire(report.trace, frame_);
    }
    outbox_.Respond(std::move(response));
  };
  runtime_.Submit(sequence, std::move(run));
  return absl::OkStatus();
}

void ViewTable::Close(uint64_t view) {
  const auto entry = views_.extract(view);
  if (entry.empty()) return;
  View& closed = *entry.mapped();
  if (!closed.answered.exchange(true)) {
    outbox_.Respond(wire::Answer(view, absl::CancelledError("the view was withdrawn")));
  }
  closed.closed.store(true);
  const auto of_buffer = by_buffer_.find(closed.buffer.get());
  std::erase(of_buffer->second, &closed);
  if (of_buffer->second.empty()) by_buffer_.erase(of_buffer);
}

bool ViewTable::Spares(const scheduler::Footprint& footprint) const {
  if (views_.empty()) return true;
  for (const auto& [buffer, use] : footprint.uses()) {
    const auto of_buffer = by_buffer_.find(buffer);
    if (of_buffer == by_buffer_.end()) continue;
    const auto writes = [](const View* view) { return Writes(view->operand.access); };
    if (!use.written.empty() || std::ranges::any_of(of_buffer->second, writes)) return false;
  }
  return true;
}

absl::Status ViewTable::CheckFree(const scheduler::Operand& operand) const {
  const scheduler::Buffer& buffer = *operand.tile.buffer;
  if (Writes(operand.access) && buffer.kind() == scheduler::Buffer::Kind::kReadOnly) {
    return absl::InvalidArgumentError(
        absl::StrCat(buffer.name(), " was opened by name, and is read-only"));
  }
  if (views_.empty()) return absl::OkStatus();
  const auto of_buffer = by_buffer_.find(operand.tile.buffer);
  if (of_buffer == by_buffer_.end()) return absl::OkStatus();
  for (const View* view : of_buffer->second) {
    if (!Conflict(view->operand, operand)) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(operand.tile.ToString(), " conflicts with an open ",
                     Writes(view->operand.access) ? "write" : "read", " view of ",
                     view->operand.tile.ToString(), "; close the view first"));
  }
  return absl::OkStatus();
}

}  // namespace hetd::executor
