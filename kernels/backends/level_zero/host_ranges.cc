#include "kernels/backends/level_zero/host_ranges.h"

#include <algorithm>
#include <array>
#include <iterator>

namespace hetd::level_zero {
namespace {

// The piece that holds `address`, or else the next one.
auto From(auto& pieces, const std::byte* address) {
  const auto next = pieces.upper_bound(address);
  return next != pieces.begin() && std::prev(next)->second.end > address ? std::prev(next) : next;
}

}  // namespace

class HostRanges::Attachment final : public scheduler::Memory {
 public:
  Attachment(HostRanges& ranges, std::byte* data, int64_t bytes)
      : ranges_(ranges), data_(data), bytes_(bytes) {}
  ~Attachment() override {
    const std::lock_guard lock(ranges_.mutex_);
    ranges_.Release(data_, data_ + bytes_);
  }

  void* native() const override { return data_; }

 private:
  HostRanges& ranges_;
  std::byte* data_;
  int64_t bytes_;
};

absl::StatusOr<std::unique_ptr<scheduler::Memory>> HostRanges::Attach(std::byte* data,
                                                                      int64_t bytes) {
  if (bytes <= 0) return absl::InvalidArgumentError("there is nothing to attach");
  const auto round_down = [&](std::byte* at) {
    return at - reinterpret_cast<uintptr_t>(at) % granule_;
  };
  std::byte* const begin = round_down(data);
  std::byte* const end = round_down(data + bytes + granule_ - 1);
  // A granule that a neighbour may share is a piece by itself. Otherwise the neighbour would keep
  // all of this range known to the driver after it has been unmapped.
  const std::array cuts = {round_down(data + granule_ - 1), round_down(data + bytes), end};

  const std::lock_guard lock(mutex_);
  for (std::byte* at = begin; at < end;) {
    auto piece = From(pieces_, at);
    if (piece == pieces_.end() || piece->first > at) {
      std::byte* gap_end = *std::ranges::find_if(cuts, [&](std::byte* cut) { return cut > at; });
      if (piece != pieces_.end()) gap_end = std::min(gap_end, piece->first);
      if (const absl::Status added = add_(at, gap_end - at); !added.ok()) {
        if (at > begin) Release(begin, at);
        return added;
      }
      piece = pieces_.emplace(at, Piece{gap_end}).first;
    }
    ++piece->second.users;
    at = piece->second.end;
  }
  return std::make_unique<Attachment>(*this, data, bytes);
}

bool HostRanges::InOnePiece(const std::byte* data, int64_t bytes) const {
  const std::lock_guard lock(mutex_);
  const auto piece = From(pieces_, data);
  return piece != pieces_.end() && piece->first <= data && data + bytes <= piece->second.end;
}

void HostRanges::Release(const std::byte* begin, const std::byte* end) {
  for (auto piece = From(pieces_, begin); piece != pieces_.end() && piece->first < end;) {
    if (--piece->second.users > 0) {
      ++piece;
    } else {
      remove_(piece->first);
      piece = pieces_.erase(piece);
    }
  }
}

}  // namespace hetd::level_zero
