#include "client/sdk/open_views.h"

namespace hetd::internal {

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

v1::Request CloseViewRequest(uint64_t view) {
  v1::Request request;
  request.mutable_close_view()->set_view(view);
  return request;
}

OpenViews::Sending::Sending(OpenViews* views) : views_(views) {
  if (views_ == nullptr) return;
  const std::lock_guard lock(views_->mutex_);
  for (View* const view : views_->untold_) {
    view->sequence = views_->lane_.Send(OpenViewRequest(view->tile, view->access))->sequence;
    view->place = kTold;
  }
  views_->untold_.clear();
  ++views_->sending_;
}

OpenViews::Sending::~Sending() {
  if (views_ != nullptr) --views_->sending_;
}

bool OpenViews::Open(View& view, bool is_plain) {
  const bool writes = view.access != Access::kRead;
  const std::lock_guard lock(mutex_);
  // Whether tiles of one buffer overlap is left to the executor.
  const bool is_alone = view.counts.writers == 0 && (!writes || view.counts.readers == 0);
  ++(writes ? view.counts.writers : view.counts.readers);
  if (!is_plain || !is_alone || sending_.load() > 0 ||
      !lane_.IsSettled(view.tile.buffer_id(), writes)) {
    return false;
  }
  view.place = untold_.size();
  untold_.push_back(&view);
  return true;
}

// It counts until its closing is in the lane, ahead of any view that would conflict with it.
void OpenViews::Close(View& view) {
  std::unique_lock lock(mutex_);
  if (view.place != kTold) {
    untold_.back()->place = view.place;
    untold_[view.place] = untold_.back();
    untold_.pop_back();
  } else {
    lock.unlock();
    lane_.Send(CloseViewRequest(view.sequence));
    lock.lock();
  }
  --(view.access != Access::kRead ? view.counts.writers : view.counts.readers);
}

}  // namespace hetd::internal
