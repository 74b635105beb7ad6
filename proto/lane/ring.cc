#include "proto/lane/ring.h"

#include <algorithm>
#include <cstring>

namespace hetd::lane {
namespace {

void CopyIn(std::string_view from, uint64_t position, Ring& ring) {
  if (from.empty()) return;
  const size_t at = position % Ring::kBytes;
  const size_t before_end = std::min<size_t>(from.size(), Ring::kBytes - at);
  std::memcpy(ring.bytes.data() + at, from.data(), before_end);
  if (before_end == from.size()) return;
  std::memcpy(ring.bytes.data(), from.data() + before_end, from.size() - before_end);
}

void CopyOut(const Ring& ring, uint64_t position, size_t size, void* to) {
  if (size == 0) return;
  const size_t at = position % Ring::kBytes;
  const size_t before_end = std::min<size_t>(size, Ring::kBytes - at);
  std::memcpy(to, ring.bytes.data() + at, before_end);
  if (before_end == size) return;
  std::memcpy(static_cast<char*>(to) + before_end, ring.bytes.data(), size - before_end);
}

}  // namespace

void RingWriter::Write(uint32_t kind, std::initializer_list<std::string_view> parts) {
  Ring::Header header{kind, 0};
  for (const std::string_view part : parts) {
    CopyIn(part, position_ + sizeof(header) + header.payload_bytes, ring_);
    header.payload_bytes += part.size();
  }
  CopyIn(BytesOf(header), position_, ring_);
  position_ += Ring::EntryBytes(header.payload_bytes);
  ring_.written.store(position_);
}

absl::StatusOr<RingReader::Entry> RingReader::Peek() {
  const uint64_t at = position();
  uint64_t written = written_.load(std::memory_order_relaxed);
  if (written == at) written_.store(written = ring_.written.load(), std::memory_order_relaxed);
  const uint64_t unread = written - at;
  Ring::Header header{};
  if (unread < sizeof(header) || unread > Ring::kBytes) {
    return absl::DataLossError("its writer's position is impossible");
  }
  CopyOut(ring_, at, sizeof(header), &header);
  // The compiler may not read the shared bytes again in place of the copy.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  peeked_bytes_ = Ring::EntryBytes(header.payload_bytes);
  if (header.payload_bytes > Ring::kMaxPayloadBytes || peeked_bytes_ > unread) {
    return absl::DataLossError("an entry is longer than what was written");
  }
  if (copy_.size() < header.payload_bytes) copy_.resize(header.payload_bytes);
  CopyOut(ring_, at + sizeof(header), header.payload_bytes, copy_.data());
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return Entry{header.kind, {copy_.data(), header.payload_bytes}};
}

}  // namespace hetd::lane
