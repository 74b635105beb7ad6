#include "client/sdk/detachable_pages.h"

#include <sys/mman.h>

#include "base/status_macros.h"
#include "client/sdk/buffer_state.h"

namespace hetd::internal {

absl::StatusOr<DetachablePages> DetachablePages::Map(const Buffer& buffer, const Tile& tile,
                                                     bool writes) {
  const BufferState& state = BufferState::Of(buffer);
  DetachablePages pages;
  if (state.connection->is_remote()) return pages;
  using enum Mapping::Protection;
  HETD_ASSIGN_OR_RETURN(pages.memory_, state.connection->OpenSegment(state.placement));
  HETD_ASSIGN_OR_RETURN(pages.mapping_,
                        Mapping::Shared(pages.memory_.get(), state.placement.segment_bytes(),
                                        writes ? kReadWrite : kReadOnly));
  const BufferOptions& layout = buffer.spec().options;
  const Tile::Region& at = tile.region();
  const int64_t first = layout.layout == Layout::kRowMajor ? at.row * layout.stride + at.col
                                                           : at.col * layout.stride + at.row;
  pages.data_ = pages.mapping_.data() + state.placement.offset() + first * SizeOf(buffer.type());
  if (!writes) pages.Detach();
  return pages;
}

void DetachablePages::Detach() {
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
