#include "scheduler/memory/attachments.h"

#include <algorithm>

namespace hetd::scheduler {
namespace {

// A look at one row of a huge buffer touches every piece, and should not pin them.
constexpr int64_t kMaxPinnedPerByteMoved = 64;

}  // namespace

Memory* Attachments::To(Device& device) {
  Piece& whole = EntryFor(device).whole;
  std::call_once(whole.once,
                 [&] { whole.memory = device.Attach(data_, bytes_).value_or(nullptr); });
  return whole.memory.get();
}

bool Attachments::HasPieces(const Device& device) {
  // A device that works in place has been asked for the whole.
  const bool is_whole = device.info().memory_mode == MemoryMode::kInPlace && !is_read_only_;
  if (bytes_ < kMinTraffic || is_whole) return false;
  if (!EntryFor(device).has_refused.load()) return true;
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.has_pins.load(); });
}

bool Attachments::ShouldPin(const Device& device, Range range, int64_t bytes) {
  if (!HasPieces(device)) return false;
  Entry& entry = EntryFor(device);
  if (entry.has_refused.load()) return false;
  const absl::Span<Piece> pieces = PiecesOf(entry, range);
  const int64_t each = (bytes - 1) / std::ssize(pieces) + 1;
  int64_t unpinned = 0, traffic = 0;
  for (Piece& piece : pieces) {
    if (piece.is_settled.load()) continue;
    unpinned += std::min(kPieceBytes, bytes_);
    traffic += piece.traffic += each;
  }
  return (entry.traffic += bytes) >= kMinTraffic && unpinned > 0 &&
         traffic >= unpinned / kMaxPinnedPerByteMoved;
}

void Attachments::Pin(Device& device, Range range) {
  Entry& entry = EntryFor(device);
  const auto lead = static_cast<int64_t>(reinterpret_cast<uintptr_t>(data_) % kPieceBytes);
  for (Piece& piece : PiecesOf(entry, range)) {
    if (entry.has_refused.load()) break;
    std::call_once(piece.once, [&] {
      const int64_t start = (&piece - entry.pieces.data()) * kPieceBytes - lead;
      const int64_t first = std::max<int64_t>(start, 0);
      const int64_t bytes = std::min(start + kPieceBytes, bytes_) - first;
      piece.memory = (is_read_only_ ? device.AttachReadOnly(data_ + first, bytes)
                                    : device.Attach(data_ + first, bytes))
                         .value_or(nullptr);
      (piece.memory != nullptr ? entry.has_pins : entry.has_refused).store(true);
      piece.is_settled.store(true);
    });
  }
}

// A driver pins a page once for all its devices.
double Attachments::UnpinnedShare(Range range) {
  if (bytes_ < kMinTraffic) return 0;
  const size_t first = IndexOf(&range.front()), end = IndexOf(&range.back()) + 1;
  const std::lock_guard lock(mutex_);
  double unpinned = 0;
  for (size_t i = first; i < end; ++i) {
    const bool is_settled = std::ranges::any_of(entries_, [i](const Entry& entry) {
      return entry.has_refused.load() || entry.pieces[i].is_settled.load();
    });
    unpinned += is_settled ? 0 : 1;
  }
  return unpinned / static_cast<double>(end - first);
}

Attachments::Entry& Attachments::EntryFor(const Device& device) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, &device, &Entry::device);
  return found != entries_.end() ? *found
                                 : entries_.emplace_front(device, IndexOf(data_ + bytes_ - 1) + 1);
}

size_t Attachments::IndexOf(const std::byte* address) const {
  return reinterpret_cast<uintptr_t>(address) / kPieceBytes -
         reinterpret_cast<uintptr_t>(data_) / kPieceBytes;
}

absl::Span<Attachments::Piece> Attachments::PiecesOf(Entry& entry, Range range) const {
  const size_t first = IndexOf(&range.front());
  return absl::MakeSpan(entry.pieces).subspan(first, IndexOf(&range.back()) + 1 - first);
}

}  // namespace hetd::scheduler
