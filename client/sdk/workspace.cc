#include "client/sdk/workspace.h"

#include <sys/mman.h>

#include <algorithm>
#include <functional>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/padding.h"
#include "base/status_macros.h"
#include "client/sdk/buffer_state.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

// Long enough for a program to do something else between two calls.
constexpr std::chrono::seconds kIdleTime(5);
constexpr size_t kMaxIdleBuffers = 16;
// A new buffer leaves this much idle beside it, or as much as a call with matrices of its size has.
constexpr int64_t kIdleBytesBesideAny = 64 << 20;
constexpr int64_t kMatricesInCall = 4;

// Short columns stay compact, since padding would add too much to them.
int64_t StagingStride(ElementType type, int64_t rows, int64_t cols) {
  constexpr int64_t kShortBytes = 512;
  return cols == 1 || rows * SizeOf(type) < kShortBytes ? rows : PaddedStride(rows, SizeOf(type));
}

// An eighth of the memory that the job may have. Only a job with a lane is told how much that is.
int64_t MaxIdleBytes(const Buffer& any) {
  const BufferPool* const pool = BufferState::Of(any).connection->pool();
  return pool != nullptr ? 2 * pool->max_bytes() : int64_t{wire::kLargestSlot};
}

// A fault on reading maps many shared pages, for writing too, where one on writing maps just one.
absl::Status MapAllPages(const Buffer& buffer) {
  const int64_t bytes = BytesOf(buffer.spec());
  BufferState& state = BufferState::Of(buffer);
  if (std::cmp_less_equal(bytes, wire::kLargestSlot) || state.connection->is_remote())
    return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> first, state.Map());
  madvise(first.get(), bytes, MADV_POPULATE_READ);
  return absl::OkStatus();
}

}  // namespace

Workspace::~Workspace() {
  if (IsForked()) std::ignore = shelf_.release();
}

absl::StatusOr<Buffer> Workspace::Borrow(const Job& job, ElementType type, int64_t rows,
                                         int64_t cols) {
  const BufferSpec spec{type, rows, cols, {.stride = StagingStride(type, rows, cols)}};
  if (!IsForked()) {
    const std::lock_guard lock(shelf_->mutex);
    std::vector<Idle>& idle = shelf_->idle;
    // The latest, so that a repeated call has the same buffers, and spare ones expire.
    const auto found = std::find_if(idle.rbegin(), idle.rend(), [&](const Idle& one) {
      return one.buffer.type() == type && one.buffer.rows() == rows && one.buffer.cols() == cols;
    });
    if (found != idle.rend()) {
      Buffer buffer = std::move(found->buffer);
      idle.erase(std::next(found).base());
      return buffer;
    }
    if (BytesOf(spec) > kIdleBytesBesideAny / kMatricesInCall)
      shelf_->Shrink(kMatricesInCall * BytesOf(spec), kMaxIdleBuffers);
  }
  HETD_ASSIGN_OR_RETURN(Buffer buffer, CreateBuffer(job, spec));
  HETD_RETURN_IF_ERROR(MapAllPages(buffer));
  return buffer;
}

void Workspace::GiveBack(Buffer buffer) {
  const int64_t max_bytes = MaxIdleBytes(buffer);
  if (IsForked() || BytesOf(buffer.spec()) > max_bytes) return;
  const std::lock_guard lock(shelf_->mutex);
  if (shelf_->is_closed) return;
  if (!shelf_->is_timed) {
    try {
      shelf_->timer = std::jthread(std::bind_front(&Shelf::FreeWhenDue, shelf_.get()));
    } catch (const std::system_error&) {
      return;  // Nothing would free it.
    }
    shelf_->is_timed = true;
  }
  shelf_->idle.push_back({std::move(buffer), Clock::now() + kIdleTime});
  shelf_->Shrink(max_bytes, kMaxIdleBuffers);
}

absl::StatusOr<Buffer> Workspace::CreateBuffer(const Job& job, const BufferSpec& spec) {
  absl::StatusOr<Buffer> buffer = job.CreateBuffer(spec);
  if (!absl::IsResourceExhausted(buffer.status())) return buffer;
  if (const std::lock_guard lock(shelf_->mutex); !shelf_->Shrink(0, 0)) return buffer;
  return job.CreateBuffer(spec);
}

void Workspace::Close() {
  if (IsForked()) return;
  std::jthread timer;  // Joined once the lock is free.
  const std::lock_guard lock(shelf_->mutex);
  shelf_->is_closed = true;
  shelf_->idle.clear();
  timer = std::move(shelf_->timer);
}

bool Workspace::Shelf::Shrink(int64_t max_bytes, size_t max_count) {
  int64_t bytes = 0;
  for (const Idle& one : idle) bytes += BytesOf(one.buffer.spec());
  const size_t before = idle.size();
  while (bytes > max_bytes || idle.size() > max_count) {
    bytes -= BytesOf(idle.front().buffer.spec());
    idle.erase(idle.begin());
  }
  return idle.size() < before;
}

void Workspace::Shelf::FreeWhenDue(const std::stop_token& stop) {
  std::unique_lock lock(mutex);
  while (!idle.empty() && !stop.stop_requested()) {
    const Clock::time_point due = idle.front().due;
    sleep.wait_until(lock, stop, due, [] { return false; });
    std::erase_if(idle, [now = Clock::now()](const Idle& one) { return one.due <= now; });
  }
  is_timed = false;
}

}  // namespace hetd::internal
