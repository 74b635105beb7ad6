#include "server/daemon/jobs/remote_views.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::daemon {
namespace {

// Further views work as ever for a local client.
constexpr size_t kMaxWindows = 1 << 16;

absl::Status NotOpen(uint64_t view) {
  return absl::FailedPreconditionError(absl::StrCat(
      "view ", view, " is not open, or is beyond the ", kMaxWindows, " that can move bytes"));
}

bool Fits(uint64_t first, uint64_t count, uint64_t size) {
  return count > 0 && count <= size && first <= size - count;
}

}  // namespace

void RemoteViews::NoteRequest(const v1::Request& request) {
  if (request.has_close_view()) Close(request.close_view().view());
  if (!request.has_open_view()) return;
  const auto window = std::make_shared<Window>();
  window->request = request.open_view();
  window->request.DiscardUnknownFields();
  const std::lock_guard lock(mutex_);
  if (open_.size() < kMaxWindows) open_[request.sequence()] = window;
}

void RemoteViews::NoteAnswer(const v1::Response& response) {
  if (response.has_error()) Close(response.sequence());
  if (!response.has_view()) return;
  const std::lock_guard lock(mutex_);
  if (const auto entry = open_.find(response.sequence()); entry != open_.end())
    entry->second->is_granted = true;
}

void RemoteViews::Shut(Window& window) {
  const std::lock_guard lock(window.mutex);
  window.is_closed = true;
  window.segment = {};  // A mapping would keep the buffer from being sealed.
}

void RemoteViews::Close(uint64_t view) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = open_.extract(view)) Shut(*entry.mapped());
}

void RemoteViews::CloseAll() {
  const std::lock_guard lock(mutex_);
  for (const auto& [view, window] : open_) Shut(*window);
  open_ = {};
}

absl::Status RemoteViews::Map(Window& window) {
  const v1::Tile& tile = window.request.tile();
  HETD_ASSIGN_OR_RETURN(const JobMemory::Pages pages, memory_.PagesOf(tile.buffer()));
  // The executor has granted the view, but its word counts for nothing.
  if (!Fits(tile.row(), tile.rows(), pages.spec.rows()) ||
      !Fits(tile.col(), tile.cols(), pages.spec.cols())) {
    return absl::OutOfRangeError("the view's tile is not within its buffer");
  }
  const bool only_reads = window.request.access() == v1::ACCESS_READ;
  HETD_ASSIGN_OR_RETURN(window.segment,
                        Mapping::Shared(pages.segment.get(), pages.end,
                                        only_reads ? Mapping::Protection::kReadOnly
                                                   : Mapping::Protection::kReadWrite));
  window.chunks.emplace(window.segment.data() + pages.offset, pages.spec, tile);
  return absl::OkStatus();
}

absl::Status RemoteViews::With(uint64_t view, bool writes,
                               absl::FunctionRef<absl::Status(wire::Chunks&)> use) {
  std::shared_ptr<Window> window;
  {
    const std::lock_guard lock(mutex_);
    const auto entry = open_.find(view);
    if (entry == open_.end() || !entry->second->is_granted) return NotOpen(view);
    window = entry->second;
  }
  if (writes && window->request.access() == v1::ACCESS_READ)
    return absl::InvalidArgumentError(absl::StrCat("view ", view, " is for reading"));
  const std::lock_guard lock(window->mutex);
  if (window->is_closed) return NotOpen(view);
  if (!window->chunks) HETD_RETURN_IF_ERROR(Map(*window));
  return use(*window->chunks);
}

}  // namespace hetd::daemon
