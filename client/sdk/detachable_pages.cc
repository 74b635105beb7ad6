#include "client/sdk/detachable_pages.h"

#include <sys/mman.h>

#include <cstring>

#include "base/status_macros.h"
#include "client/sdk/buffer_state.h"

namespace hetd::internal {

absl::StatusOr<DetachablePages> DetachablePages::Map(const Buffer& buffer, const Tile& tile,
                                                     Access access, std::byte* open) {
  const BufferState& state = BufferState::Of(buffer);
  const bool by_rows = buffer.spec().options.layout == Layout::kRowMajor;
  const int64_t size = SizeOf(buffer.type()), stride = buffer.spec().options.stride * size;
  const Tile::Region& at = tile.region();
  DetachablePages pages;
  if (!state.connection->is_remote()) {
    using enum Mapping::Protection;
    HETD_ASSIGN_OR_RETURN(pages.memory_, state.connection->OpenSegment(state.placement));
    HETD_ASSIGN_OR_RETURN(pages.mapping_,
                          Mapping::Shared(pages.memory_.get(), state.placement.segment_bytes(),
                                          access == Access::kRead ? kReadOnly : kReadWrite));
    pages.data_ = pages.mapping_.data() + state.placement.offset() +
                  (by_rows ? at.row * stride + at.col * size : at.col * stride + at.row * size);
    if (access == Access::kRead) pages.Detach();
  } else if (access == Access::kRead) {
    pages.data_ = open;
  } else {
    const Lines lines = {by_rows ? at.rows : at.cols, (by_rows ? at.cols : at.rows) * size, stride};
    HETD_ASSIGN_OR_RETURN(pages.mapping_,
                          Mapping::Private((lines.count - 1) * stride + lines.length));
    pages.lines_ = lines;
    pages.shared_copy_ = open;
    pages.data_ = pages.mapping_.data();
    if (access != Access::kWrite) lines.Copy(open, pages.data_);
  }
  return pages;
}

void DetachablePages::Lines::Copy(const std::byte* from, std::byte* to) const {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * stride, from + i * stride, length);
}

void DetachablePages::Detach() {
  if (shared_copy_ != nullptr) lines_.Copy(data_, std::exchange(shared_copy_, nullptr));
  const Descriptor memory = std::move(memory_);
  if (!memory.valid()) return;
  // Under strict overcommit there may be no room to promise for copies. Then a write faults.
  for (const int protection : {PROT_READ | PROT_WRITE, PROT_READ}) {
    if (mmap(mapping_.data(), mapping_.size(), protection, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
             memory.get(), 0) != MAP_FAILED) {
      return;
    }
  }
}

}  // namespace hetd::internal
