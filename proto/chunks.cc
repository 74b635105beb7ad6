#include "proto/chunks.h"

#include <xxhash.h>
// Where the library is built with it, this puts AVX2 or AVX-512 in place of SSE2.
#if __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace hetd::wire {
namespace {

std::string ChecksumOf(absl::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return {std::begin(canonical.digest), std::end(canonical.digest)};
}

}  // namespace

Chunks::Chunks(std::byte* first, const v1::BufferSpec& spec, const v1::Tile& tile)
    : element_bytes_(kElementBytes[spec.type()]) {
  const uint64_t size = element_bytes_;
  const bool by_rows = spec.row_major();
  pitch_ = size * spec.stride();
  data_ = first + (by_rows ? tile.row() * pitch_ + tile.col() * size
                           : tile.col() * pitch_ + tile.row() * size);
  bytes_ = size * tile.rows() * tile.cols();
  line_bytes_ = size * (by_rows ? tile.cols() : tile.rows());
  if (line_bytes_ == pitch_) line_bytes_ = bytes_;
}

uint64_t Chunks::SizeOf(uint64_t index) const { return std::min(kBytes, bytes_ - index * kBytes); }

template <typename Visit>
void Chunks::ForEachRun(uint64_t index, const Visit& visit) const {
  uint64_t line = index * kBytes / line_bytes_, skipped = index * kBytes % line_bytes_;
  for (uint64_t done = 0, size = SizeOf(index); done < size; ++line, skipped = 0) {
    const uint64_t run = std::min(line_bytes_ - skipped, size - done);
    visit(data_ + line * pitch_ + skipped, done, run);
    done += run;
  }
}

absl::string_view Chunks::Gather(uint64_t index) {
  if (line_bytes_ == bytes_)
    return {reinterpret_cast<const char*>(data_) + index * kBytes, SizeOf(index)};
  gathered_.resize(SizeOf(index));
  ForEachRun(index, [&](const std::byte* place, uint64_t offset, uint64_t bytes) {
    std::memcpy(&gathered_[offset], place, bytes);
  });
  return gathered_;
}

absl::string_view Chunks::FirstElement(uint64_t index) const {
  const uint64_t line = index * kBytes / line_bytes_, skipped = index * kBytes % line_bytes_;
  return {reinterpret_cast<const char*>(data_) + line * pitch_ + skipped, element_bytes_};
}

std::string Chunks::Checksum(uint64_t index) { return ChecksumOf(Gather(index)); }

std::string Chunks::ChecksumIfAlike(uint64_t index, absl::string_view first_elements) {
  const auto theirs = absl::ClippedSubstr(first_elements, index * element_bytes_, element_bytes_);
  return absl::StartsWith(FirstElement(index), theirs) ? Checksum(index)
                                                       : std::string(kChecksumBytes, '\0');
}

bool Chunks::ReadIfChanged(uint64_t index, const v1::Checksums& held, v1::Chunk& chunk) {
  const absl::string_view bytes = Gather(index);
  chunk.set_checksum(ChecksumOf(bytes));
  if (absl::ClippedSubstr(held.each(), index * kChecksumBytes, kChecksumBytes) == chunk.checksum())
    return false;
  chunk.set_index(index);
  chunk.mutable_data()->assign(bytes.data(), bytes.size());
  return true;
}

absl::Status Chunks::Write(const v1::Chunk& chunk) {
  if (chunk.index() >= count() || chunk.data().size() != SizeOf(chunk.index())) {
    return absl::InvalidArgumentError(absl::StrCat("a view of ", bytes_, " bytes has no chunk ",
                                                   chunk.index(), " of ", chunk.data().size()));
  }
  if (ChecksumOf(chunk.data()) != chunk.checksum()) {
    return absl::DataLossError(
        absl::StrCat("chunk ", chunk.index(), " does not match its checksum"));
  }
  ForEachRun(chunk.index(), [&](std::byte* place, uint64_t offset, uint64_t bytes) {
    std::memcpy(place, &chunk.data()[offset], bytes);
  });
  return absl::OkStatus();
}

}  // namespace hetd::wire
