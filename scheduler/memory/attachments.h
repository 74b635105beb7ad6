// A buffer's host pages, as the devices that have pinned them know them. For copies they are pinned
// piece by piece, so that a copy of one piece runs while the next is being pinned, and pages that
// no device needs stay as they are.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/device/device.h"

namespace hetd::scheduler {

// Thread-safe. The pages and the devices must outlive it.
class Attachments {
 public:
  using Range = absl::Span<const std::byte>;

  // Below this much traffic, pinning costs more than it saves.
  static constexpr int64_t kMinTraffic = 1 << 20;
  // Pieces end at multiples of this address. A driver's copy may not run from one into the next,
  // so a piece takes a link about a millisecond, which makes the cuts cheap.
  static constexpr int64_t kPieceBytes = 32 << 20;

  Attachments(std::byte* data, int64_t bytes, bool is_read_only)
      : data_(data), bytes_(bytes), is_read_only_(is_read_only) {}

  // All of the pages, for kernels that work in place, or null if the device cannot attach them. It
  // is asked once, which can take seconds, and only other callers for the same device wait for it.
  Memory* To(Device& device);

  // Whether a copy on the device has to keep within pieces.
  bool HasPieces(const Device& device);
  // Counts a copy of `bytes` that lie within `range`, and says whether Pin should go before it.
  bool ShouldPin(const Device& device, Range range, int64_t bytes);
  // Pins the pieces that `range` touches. The device is asked once for each, and for no more
  // after a refusal: copies from unpinned pages still work.
  void Pin(Device& device, Range range);
  // The part of the range, from 0 to 1, that a first copy would have to pin.
  double UnpinnedShare(Range range);

  // While nobody else uses it.
  void DetachAll() { entries_.clear(); }

 private:
  struct Piece {
    std::atomic<int64_t> traffic = 0;
    std::once_flag once;
    std::atomic<bool> is_settled = false;
    std::unique_ptr<Memory> memory;
  };
  struct Entry {
    Entry(const Device& of, size_t count) : device(&of), pieces(count) {}

    const Device* device;
    std::atomic<int64_t> traffic = 0;
    std::atomic<bool> has_pins = false;
    std::atomic<bool> has_refused = false;
    Piece whole;
    std::vector<Piece> pieces;
  };

  Entry& EntryFor(const Device& device);
  size_t IndexOf(const std::byte* address) const;
  absl::Span<Piece> PiecesOf(Entry& entry, Range range) const;

  std::byte* data_;
  int64_t bytes_;
  bool is_read_only_;
  std::mutex mutex_;  // For the list, and not its entries.
  std::forward_list<Entry> entries_;
};

}  // namespace hetd::scheduler
