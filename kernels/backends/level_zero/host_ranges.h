// Host memory that has been made known to a driver, which takes each byte only once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"
#include "scheduler/device.h"

namespace hetd::level_zero {

// Thread-safe. It must outlive what Attach returns.
class HostRanges {
 public:
  // `add` is given ranges that are aligned to `granule` and never overlap; `remove` their starts.
  HostRanges(int64_t granule, std::function<absl::Status(std::byte*, size_t)> add,
             std::function<void(std::byte*)> remove)
      : granule_(granule), add_(std::move(add)), remove_(std::move(remove)) {}

  // Shares the pieces that other attachments have added, and adds the gaps between them.
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Attach(std::byte* data, int64_t bytes);

  bool InOnePiece(const std::byte* data, int64_t bytes) const;

 private:
  class Attachment;
  struct Piece {
    std::byte* end;
    int users = 0;
  };
  using Pieces = std::map<std::byte*, Piece, std::less<>>;

  // Lets go of each piece that overlaps the range. Requires mutex_.
  void Release(const std::byte* begin, const std::byte* end);

  const int64_t granule_;
  const std::function<absl::Status(std::byte*, size_t)> add_;
  const std::function<void(std::byte*)> remove_;
  mutable std::mutex mutex_;
  Pieces pieces_;
};

}  // namespace hetd::level_zero
