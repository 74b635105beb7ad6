// A view's bytes as hetd.v1.Transfer cuts and checks them, for both of its ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "hetd/v1/hetd.pb.h"
#include "hetd/v1/transfer.pb.h"

namespace hetd::wire {

inline constexpr uint64_t kElementBytes[v1::ElementType_ARRAYSIZE] = {0, 4, 8, 4, 8, 8, 16};

// It owns nothing. One thread at a time may use it.
class Chunks {
 public:
  static constexpr uint64_t kBytes = 256 << 10;
  static constexpr size_t kChecksumBytes = 16;

  // The tile must lie within the buffer that starts at `first`, and whose stride is set.
  Chunks(std::byte* first, const v1::BufferSpec& spec, const v1::Tile& tile);

  uint64_t count() const { return (bytes_ + kBytes - 1) / kBytes; }

  absl::string_view FirstElement(uint64_t index) const;
  std::string Checksum(uint64_t index);
  // As v1::CompareRequest describes it.
  std::string ChecksumIfAlike(uint64_t index, absl::string_view first_elements);
  // Fills `chunk`, unless its checksum is already the one in `held`.
  bool ReadIfChanged(uint64_t index, const v1::Checksums& held, v1::Chunk& chunk);
  // Refuses one that is out of place or damaged.
  absl::Status Write(const v1::Chunk& chunk);

 private:
  uint64_t SizeOf(uint64_t index) const;
  // Calls visit(place, offset in the chunk, bytes) for each of the chunk's parts of lines.
  template <typename Visit>
  void ForEachRun(uint64_t index, const Visit& visit) const;
  // Valid until the next call.
  absl::string_view Gather(uint64_t index);

  std::byte* data_;
  uint64_t element_bytes_, bytes_, line_bytes_, pitch_;
  std::string gathered_;
};

}  // namespace hetd::wire
