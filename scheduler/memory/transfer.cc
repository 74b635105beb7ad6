#include "scheduler/memory/transfer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/status_macros.h"
#include "scheduler/memory/residency.h"

namespace hetd::scheduler {

bool Transfer::Start(const Route& route) {
  Attachments& pages = buffer_.attachments();
  const bool has_host = from_ == nullptr || to_ == nullptr;
  const bool pins = has_host && pages.ShouldPin(route.device, buffer_.BytesOf(part_), bytes());
  std::shared_ptr<Event> event;

  // Pages are pinned with no queue held, while the piece before is on its way.
  const auto send = [&](const Rect& piece, bool is_last) -> absl::Status {
    std::unique_lock lock(route.shared.mutex, std::defer_lock);
    if (route.own == nullptr) lock.lock();
    if (route.own == nullptr && route.shared.queue == nullptr) {
      HETD_ASSIGN_OR_RETURN(route.shared.queue, route.device.CreateQueue());
    }
    Queue& queue = route.own != nullptr ? *route.own : *route.shared.queue;
    absl::Status status = Enqueue(route, queue, piece);
    if (status.ok() && is_last) {
      absl::StatusOr<std::shared_ptr<Event>> recorded = queue.Record();
      status = recorded.status();
      event = std::move(recorded).value_or(nullptr);
    }
    if (!status.ok()) queue.Finish().IgnoreError();  // What it has queued uses both ends.
    return status;
  };
  absl::Status status;
  for (Rect rest = part_; status.ok() && event == nullptr;) {
    Rect piece = FirstPiece(rest);
    if (pins) pages.Pin(route.device, buffer_.BytesOf(piece));
    if (rest == part_ && !(has_host && pages.HasPieces(route.device))) piece = part_;
    const bool ends_columns = piece.end_row() == part_.end_row();
    status = send(piece, ends_columns && piece.end_col() == part_.end_col());
    const int64_t row = ends_columns ? part_.row : piece.end_row();
    const int64_t col = ends_columns ? piece.end_col() : piece.col;
    rest = {row, col, part_.end_row() - row, part_.end_col() - col};
  }

  const std::lock_guard lock(mutex_);
  event_ = std::move(event);
  status_ = std::move(status);
  if (!status_.ok()) state_.store(State::kFailed);
  started_.notify_all();
  return pins;
}

// The whole columns that lie in one piece of the host's pages, or else that much of one column.
Rect Transfer::FirstPiece(const Rect& rest) const {
  constexpr int64_t kPiece = Attachments::kPieceBytes;
  const int64_t size = SizeOf(buffer_.type());
  const auto used = static_cast<int64_t>(reinterpret_cast<uintptr_t>(buffer_.At(rest)) % kPiece);
  const int64_t room = (kPiece - used - 1) / size + 1;  // In elements.
  if (rest.row != part_.row || rest.rows > room) {
    return {rest.row, rest.col, std::min(rest.rows, room), 1};
  }
  return {rest.row, rest.col, rest.rows,
          std::min(rest.cols, (room - rest.rows) / buffer_.stride() + 1)};
}

absl::Status Transfer::Enqueue(const Route& route, Queue& queue, const Rect& part) const {
  const int64_t size = SizeOf(buffer_.type());
  const Extent extent{part.rows * size, part.cols};
  const HostRegion host{buffer_.At(part), buffer_.stride() * size};
  const auto region = [&](const Replica* replica) {
    return DeviceRegion{replica->memory.get(), replica->OffsetOf(part) * size,
                        replica->rect.rows * size};
  };
  if (from_ == nullptr) return queue.Upload(host, region(to_), extent);
  if (to_ == nullptr) return queue.Download(region(from_), host, extent);
  if (route.peer == nullptr) return queue.Copy(region(from_), region(to_), extent);
  return queue.CopyFromPeer(*route.peer, region(from_), region(to_), extent);
}

absl::StatusOr<std::shared_ptr<Event>> Transfer::event() {
  std::unique_lock lock(mutex_);
  started_.wait(lock, [this] { return event_ != nullptr || has_ended(); });
  if (!status_.ok()) return status_;
  return event_;
}

absl::StatusOr<bool> Transfer::Poll() {
  std::unique_lock lock(mutex_);
  if (!status_.ok()) return status_;
  if (event_ == nullptr) return has_ended();
  std::shared_ptr<Event> event = event_;
  lock.unlock();
  const absl::StatusOr<bool> reached = std::exchange(event, nullptr)->Poll();
  if (!reached.value_or(true)) return false;
  HETD_RETURN_IF_ERROR(End(reached.status()));
  return true;
}

absl::Status Transfer::Wait() {
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<Event> under_way, event());
  if (under_way == nullptr) return absl::OkStatus();
  absl::Status status = std::exchange(under_way, nullptr)->Wait();
  return End(std::move(status));
}

// The first outcome stands.
absl::Status Transfer::End(absl::Status status) {
  const std::lock_guard lock(mutex_);
  if (has_ended()) return status_;
  event_ = nullptr;
  status_ = std::move(status);
  state_.store(status_.ok() ? State::kArrived : State::kFailed);
  return status_;
}

absl::Status WaitForAll(const Transfers& transfers) {
  absl::Status status;
  for (const auto& transfer : std::views::reverse(transfers)) status.Update(transfer->Wait());
  return status;
}

}  // namespace hetd::scheduler
