#include "hetd/buffer.h"

#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/buffer_state.h"

namespace hetd {
namespace {

using internal::BufferState;

// Closes a view that has been asked for, whether or not it was granted.
struct ViewCloser {
  ViewCloser(std::shared_ptr<BufferState> of, const Tile& tile, Access access)
      : buffer(std::move(of)), view{buffer->views, tile, access} {}
  ViewCloser(const ViewCloser&) = delete;
  ViewCloser& operator=(const ViewCloser&) = delete;
  ~ViewCloser() {
    internal::Connection& connection = *buffer->connection;
    if (changes) connection.Upload(view.sequence, *changes);
    if (internal::OpenViews* const views = connection.views()) {
      views->Close(view);
    } else {
      connection.Send(internal::CloseViewRequest(view.sequence));
    }
  }

  std::shared_ptr<BufferState> buffer;
  internal::OpenViews::View view;
  std::shared_ptr<std::byte> pages;
  std::optional<wire::Chunks> changes;  // Of a remote view for writing.
};

// Brings a remote job's copy of the tile up to date, and has what is written there sent back.
absl::Status MirrorView(const v1::OpenView& request, ViewCloser& view) {
  BufferState& buffer = *view.buffer;
  v1::BufferSpec layout;
  layout.set_type(static_cast<v1::ElementType>(buffer.spec.type));
  layout.set_row_major(buffer.spec.options.layout == Layout::kRowMajor);
  layout.set_stride(buffer.spec.options.stride);
  wire::Chunks copy(view.pages.get(), layout, request.tile());
  const bool is_blank = buffer.is_blank.exchange(false);
  if (request.access() != v1::ACCESS_WRITE)
    HETD_RETURN_IF_ERROR(buffer.connection->Download(view.view.sequence, copy, is_blank));
  if (request.access() != v1::ACCESS_READ) view.changes = std::move(copy);
  return absl::OkStatus();
}

// Returns the bytes that were copied for it.
absl::StatusOr<int64_t> AskForView(ViewCloser& closer, absl::Duration timeout) {
  internal::Connection& connection = *closer.buffer->connection;
  const v1::Request request = internal::OpenViewRequest(closer.view.tile, closer.view.access);
  const auto reply = connection.Send(request);
  closer.view.sequence = reply->sequence;
  const auto* answer = connection.Await(*reply, absl::Now() + timeout);
  if (answer == nullptr) {
    return absl::DeadlineExceededError("the tasks that the view waits for have not finished");
  }
  HETD_RETURN_IF_ERROR(answer->status());
  HETD_ASSIGN_OR_RETURN(closer.pages, closer.buffer->Map());
  if (connection.is_remote()) HETD_RETURN_IF_ERROR(MirrorView(request.open_view(), closer));
  return static_cast<int64_t>((*answer)->view().bytes_copied());
}

absl::StatusOr<std::shared_ptr<Mapping>> CopyFor(const BufferSpec& spec) {
  HETD_ASSIGN_OR_RETURN(Mapping copy, Mapping::Private(internal::BytesOf(spec)));
  return std::make_shared<Mapping>(std::move(copy));
}

}  // namespace

BufferState::~BufferState() {
  internal::BufferPool* const pool = connection->pool();
  const bool may_pool = pool != nullptr && !may_be_published_ && !is_mapped_elsewhere_ &&
                        protection_ == Mapping::Protection::kReadWrite;
  if (may_pool && pool->Put({spec, placement, std::move(first_)})) return;
  v1::Request request;
  request.mutable_free_buffer()->set_buffer(placement.buffer());
  connection->Send(std::move(request));
}

std::shared_ptr<BufferState> BufferState::FromPool(const std::shared_ptr<Connection>& connection,
                                                   const BufferSpec& spec) {
  internal::BufferPool* const pool = connection->pool();
  std::optional<internal::BufferPool::Entry> entry = pool ? pool->Take(spec) : std::nullopt;
  if (!entry) return nullptr;
  auto state = std::make_shared<BufferState>(connection, std::move(entry->spec),
                                             std::move(entry->placement));
  if (spec.options.scratch) return state;  // The executor zeroes it.
  state->first_ = std::move(entry->first);
  const absl::StatusOr<std::shared_ptr<std::byte>> first = state->Map();
  if (!first.ok()) return nullptr;
  std::memset(first->get(), 0, internal::BytesOf(spec));
  return state;
}

absl::StatusOr<Descriptor> BufferState::OpenSegment() const {
  is_mapped_elsewhere_ = true;
  return connection->OpenSegment(placement);
}

bool BufferState::IsPlainView(const Tile& tile, Access access) const {
  const auto fits = [](int64_t first, int64_t count, int64_t size) {
    return first >= 0 && count > 0 && count <= size && first <= size - count;
  };
  const Tile::Region& region = tile.region();
  return fits(region.row, region.rows, spec.rows) && fits(region.col, region.cols, spec.cols) &&
         !spec.options.scratch && !may_be_published_ &&
         (access == Access::kRead || protection_ == Mapping::Protection::kReadWrite);
}

absl::StatusOr<std::shared_ptr<std::byte>> BufferState::Map() {
  const std::lock_guard lock(mutex_);
  if (first_ != nullptr) return first_;
  const bool is_remote = connection->is_remote();
  HETD_ASSIGN_OR_RETURN(const auto segment,
                        is_remote ? CopyFor(spec) : connection->Map(placement, protection_));
  // With a count of its own, since other buffers may share the segment.
  first_.reset(segment->data() + (is_remote ? 0 : placement.offset()), [segment](std::byte*) {});
  return first_;
}

bool BufferState::Unmap() {
  const std::lock_guard lock(mutex_);
  if (first_.use_count() > 1) return false;
  first_ = nullptr;
  may_be_published_ = true;
  return true;
}

Buffer::Buffer(std::shared_ptr<BufferState> state)
    : state_(std::move(state)),
      whole_(state_->placement.buffer(), state_->spec.type, state_->spec.rows, state_->spec.cols) {}

const BufferSpec& Buffer::spec() const { return state_->spec; }

absl::StatusOr<internal::OpenView> Buffer::OpenAs(ElementType type, Access access,
                                                  const ViewOptions& options) const {
  const Tile tile = options.tile.value_or(whole_);
  if (tile.buffer_id() != whole_.buffer_id()) {
    return absl::InvalidArgumentError("the view's tile is of another buffer");
  }
  if (tile.conjugated()) return absl::InvalidArgumentError("a view's tile cannot be conjugated");
  if (type != whole_.type()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a buffer of ", NameOf(whole_.type()), " cannot be viewed as ", NameOf(type)));
  }
  auto closer = std::make_shared<ViewCloser>(state_, tile, access);
  int64_t bytes_copied = 0;
  internal::OpenViews* const views = state_->connection->views();
  if (views != nullptr && views->Open(closer->view, state_->IsPlainView(tile, access))) {
    HETD_ASSIGN_OR_RETURN(closer->pages, state_->Map());
  } else {
    HETD_ASSIGN_OR_RETURN(bytes_copied, AskForView(*closer, options.timeout));
  }

  const BufferOptions& layout = spec().options;
  int64_t row_stride = layout.layout == Layout::kRowMajor ? layout.stride : 1;
  int64_t col_stride = layout.layout == Layout::kRowMajor ? 1 : layout.stride;
  const int64_t first = tile.region().row * row_stride + tile.region().col * col_stride;
  if (tile.transposed()) std::swap(row_stride, col_stride);
  std::byte* const data = closer->pages.get() + first * SizeOf(type);
  return internal::OpenView{std::move(closer), data,       tile.rows(), tile.cols(),
                            row_stride,        col_stride, bytes_copied};
}

}  // namespace hetd
