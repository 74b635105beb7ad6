#include "kernels/backends/host_ranges.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <mutex>
#include <utility>

namespace hetd::backends {

HostRanges::Attachment::~Attachment() {
  const std::lock_guard lock(ranges_.changing_);
  ranges_.Release(data_, data_ + bytes_);
}

absl::StatusOr<std::unique_ptr<HostRanges::Attachment>> HostRanges::Attach(std::byte* data,
                                                                           int64_t bytes,
                                                                           int64_t granule,
                                                                           Register add) {
  if (bytes <= 0) return absl::InvalidArgumentError("there is nothing to attach");
  const auto round_down = [&](std::byte* at) {
    return at - reinterpret_cast<uintptr_t>(at) % granule;
  };
  std::byte* const begin = round_down(data);
  std::byte* const end = round_down(data + bytes + granule - 1);
  // A granule that a neighbour may share is a piece by itself. Otherwise the neighbour would keep
  // all of this range registered after it is unmapped, and the addresses may be used again.
  const std::array cuts = {round_down(data + granule - 1), round_down(data + bytes), end};

  const std::lock_guard lock(changing_);
  for (std::byte* at = begin; at < end;) {
    Stretch next = At(at);
    if (next.piece == nullptr) {
      const std::byte* cut = *std::ranges::find_if(cuts, [&](std::byte* c) { return c > at; });
      next = {at, std::min<int64_t>(next.bytes, cut - at)};
      if (absl::Status status = Add(at, next.bytes, add); !status.ok()) {
        Release(begin, at);
        return status;
      }
    }
    ++pieces_.at(next.piece).users;
    at += next.bytes;
  }
  return std::make_unique<Attachment>(*this, data, bytes);
}

// The piece is listed first, so that from then on no copy crosses its ends.
absl::Status HostRanges::Add(std::byte* piece, int64_t bytes, Register add) {
  std::unique_lock lock(mutex_);
  const auto entry = pieces_.emplace(piece, Piece{piece + bytes}).first;
  lock.unlock();
  absl::StatusOr<Undo> undo = add(piece, bytes);
  lock.lock();
  if (!undo.ok()) {
    pieces_.erase(entry);
    return undo.status();
  }
  entry->second.undo = *std::move(undo);
  entry->second.is_registered = true;
  return absl::OkStatus();
}

HostRanges::Stretch HostRanges::At(const std::byte* address) const {
  const auto next = pieces_.upper_bound(address);
  if (next != pieces_.begin()) {
    const auto& [start, piece] = *std::prev(next);
    if (piece.end > address) return {piece.is_registered ? start : nullptr, piece.end - address};
  }
  return {nullptr,
          next != pieces_.end() ? next->first - address : std::numeric_limits<int64_t>::max()};
}

void HostRanges::Release(const std::byte* begin, const std::byte* end) {
  while (begin < end) {
    const auto entry = std::prev(pieces_.upper_bound(begin));
    Piece& piece = entry->second;
    begin = piece.end;
    if (--piece.users > 0) continue;
    std::unique_lock lock(mutex_);
    piece.is_registered = false;
    lock.unlock();
    piece.undo();
    lock.lock();
    pieces_.erase(entry);
  }
}

}  // namespace hetd::backends
