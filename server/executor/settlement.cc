#include "server/executor/settlement.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "proto/lane/lane.h"

namespace hetd::executor {

Settlement::~Settlement() {
  if (mark_ != nullptr && published_ != 0) mark_->fetch_sub(published_);
}

void Settlement::BeginUse(bool writes) {
  const std::lock_guard lock(mutex_);
  ++(writes ? writers_ : readers_);
  Publish();
}

void Settlement::EndUse(bool writes, bool has_failed, bool is_replicated) {
  const std::lock_guard lock(mutex_);
  --(writes ? writers_ : readers_);
  if (writes && (has_failed || is_replicated)) level_ = Level::kNothing;
  // A cancelled run is reported before all its tasks have let go of their tiles.
  if (has_failed || is_replicated) level_ = std::min(level_, Level::kReading);
  Publish();
}

void Settlement::NoteViewOfAll(bool writes, bool is_replicated) {
  const std::lock_guard lock(mutex_);
  level_ = writes || !is_replicated ? Level::kAll : std::max(level_, Level::kReading);
  Publish();
}

bool Settlement::IsPlain() {
  const std::lock_guard lock(mutex_);
  return level_ == Level::kAll;
}

void Settlement::Publish() {
  const bool is_readable = writers_ == 0 && level_ != Level::kNothing;
  const bool is_writable = writers_ == 0 && readers_ == 0 && level_ == Level::kAll;
  const uint64_t part =
      (is_readable ? 0 : lane::kUnreadable) + (is_writable ? 0 : lane::kUnwritable);
  const uint64_t before = std::exchange(published_, part);
  if (mark_ != nullptr && part != before) mark_->fetch_add(part - before);
}

}  // namespace hetd::executor
