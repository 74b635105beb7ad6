// A queue of entries in shared memory, from one writer to one reader in another process. Neither
// trusts what it finds there: each keeps its own position, and the reader copies an entry out
// before it looks at it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"

namespace hetd::lane {

// Two of x86's lines, which are fetched in pairs.
inline constexpr size_t kCacheLine = 128;

// Positions count bytes from the job's start. Zeros are an empty ring.
struct Ring {
  static constexpr uint64_t kBytes = 64 << 10;

  // An entry is this and then its payload, padded to a multiple of this one's size.
  struct Header {
    uint32_t kind;
    uint32_t payload_bytes;
  };
  // Any entry fits a ring that is half empty.
  static constexpr size_t kMaxPayloadBytes = kBytes / 2 - sizeof(Header);

  static constexpr uint64_t EntryBytes(size_t payload_bytes) {
    return (payload_bytes + 2 * sizeof(Header) - 1) / sizeof(Header) * sizeof(Header);
  }

  alignas(kCacheLine) std::atomic<uint64_t> written;
  alignas(kCacheLine) std::atomic<uint64_t> released;
  alignas(kCacheLine) std::array<char, kBytes> bytes;
};

template <typename T>
  requires std::is_trivially_copyable_v<T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

// One thread at a time uses it.
class RingWriter {
 public:
  explicit RingWriter(Ring& ring) : ring_(ring) {}

  // Whether entries of so many bytes in all would fit now.
  bool HasRoom(uint64_t bytes) {
    if (!Fits(bytes)) released_ = ring_.released.load();
    return Fits(bytes);
  }

  // Requires room. The payload is the parts in turn. It is published by a sequentially consistent
  // store.
  void Write(uint32_t kind, std::initializer_list<std::string_view> parts = {});

  uint64_t position() const { return position_; }

 private:
  // A position that no sound reader would give leaves no room.
  bool Fits(uint64_t bytes) const {
    const uint64_t used = position_ - released_;
    return used <= Ring::kBytes && bytes <= Ring::kBytes - used;
  }

  Ring& ring_;
  uint64_t position_ = 0;
  uint64_t released_ = 0;  // As last seen.
};

// One thread at a time uses it, but any may call HasEntry.
class RingReader {
 public:
  struct Entry {
    uint32_t kind;
    std::string_view payload;  // A copy, which lasts until the next Peek.
  };

  explicit RingReader(Ring& ring) : ring_(ring) {}

  bool HasEntry() const { return IsWrittenBeyond(position()); }
  // Whether another follows the one that Peek has given.
  bool HasSecond() const { return IsWrittenBeyond(position() + peeked_bytes_); }

  // The next entry, which stays in the ring. DataLoss if there is none, or the ring is damaged.
  absl::StatusOr<Entry> Peek();
  // Goes past the entry that Peek has given. The writer learns of that at the next Release.
  void Advance() { position_.store(position() + peeked_bytes_, std::memory_order_relaxed); }
  void Release() { ring_.released.store(position()); }

  uint64_t position() const { return position_.load(std::memory_order_relaxed); }
  // What the writer says that it has written beyond the position.
  uint64_t unread_bytes() const { return ring_.written.load() - position(); }

 private:
  // The writer's line is read as seldom as can be, since that costs the writer a miss too.
  bool IsWrittenBeyond(uint64_t at) const {
    return written_.load(std::memory_order_relaxed) != at || ring_.written.load() != at;
  }

  Ring& ring_;
  std::atomic<uint64_t> position_ = 0;
  std::atomic<uint64_t> written_ = 0;  // As last seen.
  uint64_t peeked_bytes_ = 0;
  std::vector<char> copy_;
};

}  // namespace hetd::lane
