#include "hetd/buffer.h"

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
  ViewCloser(std::shared_ptr<BufferState> of, uint64_t sequence)
      : buffer(std::move(of)), view(sequence) {}
  ViewCloser(const ViewCloser&) = delete;
  ViewCloser& operator=(const ViewCloser&) = delete;
  ~ViewCloser() {
    if (changes) buffer->connection->Upload(view, *changes);
    v1::Request request;
    request.mutable_close_view()->set_view(view);
    buffer->connection->Send(std::move(request));
  }

  std::shared_ptr<BufferState> buffer;
  uint64_t view;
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
    HETD_RETURN_IF_ERROR(buffer.connection->Download(view.view, copy, is_blank));
  if (request.access() != v1::ACCESS_READ) view.changes = std::move(copy);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Mapping>> CopyFor(const BufferSpec& spec) {
  const bool by_rows = spec.options.layout == Layout::kRowMajor;
  const int64_t elements = by_rows ? (spec.rows - 1) * spec.options.stride + spec.cols
                                   : (spec.cols - 1) * spec.options.stride + spec.rows;
  HETD_ASSIGN_OR_RETURN(Mapping copy, Mapping::Private(elements * SizeOf(spec.type)));
  return std::make_shared<Mapping>(std::move(copy));
}

v1::Request OpenViewRequest(const Tile& tile, Access access) {
  v1::Request request;
  request.mutable_open_view()->set_access(static_cast<v1::Access>(access));
  v1::Tile& wanted = *request.mutable_open_view()->mutable_tile();
  wanted.set_buffer(tile.buffer_id());
  wanted.set_row(tile.region().row);
  wanted.set_col(tile.region().col);
  wanted.set_rows(tile.region().rows);
  wanted.set_cols(tile.region().cols);
  return request;
}

}  // namespace

BufferState::~BufferState() {
  v1::Request request;
  request.mutable_free_buffer()->set_buffer(placement.buffer());
  connection->Send(std::move(request));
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
  internal::Connection& connection = *state_->connection;
  const v1::Request request = OpenViewRequest(tile, access);
  const auto reply = connection.Send(request);
  auto closer = std::make_shared<ViewCloser>(state_, reply->sequence);
  const auto* answer = connection.Await(*reply, absl::Now() + options.timeout);
  if (answer == nullptr) {
    return absl::DeadlineExceededError("the tasks that the view waits for have not finished");
  }
  HETD_RETURN_IF_ERROR(answer->status());
  HETD_ASSIGN_OR_RETURN(closer->pages, state_->Map());
  if (connection.is_remote()) HETD_RETURN_IF_ERROR(MirrorView(request.open_view(), *closer));

  const BufferOptions& layout = spec().options;
  int64_t row_stride = layout.layout == Layout::kRowMajor ? layout.stride : 1;
  int64_t col_stride = layout.layout == Layout::kRowMajor ? 1 : layout.stride;
  const int64_t first = tile.region().row * row_stride + tile.region().col * col_stride;
  if (tile.transposed()) std::swap(row_stride, col_stride);
  std::byte* const data = closer->pages.get() + first * SizeOf(type);
  return internal::OpenView{std::move(closer),
                            data,
                            tile.rows(),
                            tile.cols(),
                            row_stride,
                            col_stride,
                            static_cast<int64_t>((*answer)->view().bytes_copied())};
}

}  // namespace hetd
