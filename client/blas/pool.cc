#include "client/blas/pool.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "base/padding.h"
#include "base/status_macros.h"
#include "client/sdk/buffer_state.h"

namespace hetd::blas {
namespace {

using internal::BufferState;

constexpr int64_t kSmallEdge = 128;

bool Suits(const Buffer& buffer, const Extent& extent) {
  const int64_t most =
      std::max(2 * extent.rows, kSmallEdge) * std::max(2 * extent.cols, kSmallEdge);
  return buffer.type() == extent.type && buffer.rows() >= extent.rows &&
         buffer.cols() >= extent.cols && buffer.rows() * buffer.cols() <= most;
}

int64_t BytesOf(const BufferSpec& spec) {
  return spec.options.stride * spec.cols * SizeOf(spec.type);
}

}  // namespace

// The library may still map the segment, which would keep its pages.
void Pool::Free(Slot& slot) {
  if (!slot.buffer) return;
  const BufferState& state = BufferState::Of(*slot.buffer);
  if (const auto segment = state.OpenSegment(); segment.ok()) {
    const int64_t end_gap = (state.spec.options.stride - state.spec.rows) * SizeOf(state.spec.type);
    fallocate(segment->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(state.placement.offset()), BytesOf(state.spec) - end_gap);
  }
  slot = {};
}

void Pool::Trim() {
  for (Slot& slot : slots_) {
    if (slot.call != call_) Free(slot);
  }
}

absl::StatusOr<Pool::Loan> Pool::Lend(const Extent& extent) {
  auto* slot = std::ranges::find_if(slots_, [&](const Slot& one) {
    return one.buffer && one.call != call_ && Suits(*one.buffer, extent);
  });
  Descriptor segment;
  if (slot == slots_.end()) {
    const int64_t rows = std::max(extent.rows, kSmallEdge);
    const BufferSpec spec{extent.type,
                          rows,
                          rows == kSmallEdge ? std::max(extent.cols, kSmallEdge) : extent.cols,
                          {.stride = PaddedStride(rows, SizeOf(extent.type))}};
    // What is idle may take a few times as much memory as what is wanted, and no more.
    constexpr int64_t kAlwaysKept = 64 << 20;
    int64_t allowed = std::max(3 * BytesOf(spec), kAlwaysKept);
    for (Slot& idle : slots_) {
      if (!idle.buffer || idle.call >= call_ - 1) continue;
      allowed -= BytesOf(idle.buffer->spec());
      if (allowed < 0) Free(idle);
    }
    slot = std::ranges::min_element(slots_, {}, &Slot::call);
    Free(*slot);
    absl::StatusOr<Buffer> made = job_.CreateBuffer(spec);
    if (absl::IsResourceExhausted(made.status())) {
      Trim();
      made = job_.CreateBuffer(spec);
    }
    HETD_RETURN_IF_ERROR(made.status());
    const BufferState& state = BufferState::Of(*made);
    HETD_ASSIGN_OR_RETURN(segment, state.OpenSegment());
    slot->buffer = *std::move(made);
  }
  slot->call = call_;
  const Buffer& buffer = *slot->buffer;
  const v1::Placement& placement = BufferState::Of(buffer).placement;
  const Place place{static_cast<int>(slot - slots_.begin()),
                    static_cast<int64_t>(placement.segment_bytes()),
                    static_cast<int64_t>(placement.offset()), buffer.spec().options.stride};
  return Loan{buffer, buffer.tile().Block(0, 0, extent.rows, extent.cols), place,
              std::move(segment)};
}

}  // namespace hetd::blas
