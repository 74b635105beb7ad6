#include "server/executor/user_code_tracker.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "proto/wire.h"

namespace hetd::executor {

std::vector<UserCodeTracker::Entry>::iterator UserCodeTracker::Find(scheduler::RunId run,
                                                                    const std::string& name) {
  return std::ranges::find_if(
      running_, [&](const Entry& entry) { return entry.run == run && entry.name == &name; });
}

void UserCodeTracker::Add(scheduler::RunId run, const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = Find(run, name); entry != running_.end()) {
    ++entry->count;
    return;
  }
  running_.push_back({run, &name});
  Publish();
}

void UserCodeTracker::Remove(scheduler::RunId run, const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto entry = Find(run, name);
  if (--entry->count > 0) return;
  running_.erase(entry);
  Publish();
}

void UserCodeTracker::Ended(scheduler::RunId run, const scheduler::Kernel& kernel,
                            const absl::Status& outcome) {
  if (absl::IsAborted(outcome)) {
    page_.lost_devices = ~uint64_t{0};  // The daemon's probe will tell which.
    outbox_.GiveUp(absl::AbortedError(absl::StrCat(
        "a device was lost while running ", wire::Quoted(kernel.name), ": ", outcome.message())));
  }
  Remove(run, kernel.name);
}

std::string UserCodeTracker::Of(scheduler::RunId run) {
  const std::lock_guard lock(mutex_);
  return Names(run);
}

std::string UserCodeTracker::Names(std::optional<scheduler::RunId> run) const {
  absl::InlinedVector<const std::string*, 4> listed;
  std::string names;
  for (const auto& [owner, name, count] : running_) {
    if (owner != run.value_or(owner) || std::ranges::count(listed, name) > 0) continue;
    absl::StrAppend(&names, listed.empty() ? "" : ", ", *name);
    listed.push_back(name);
  }
  return names;
}

void UserCodeTracker::Publish() {
  page_.is_running = running_.empty() ? 0 : 1;
  if (running_.empty()) return;
  auto& text = page_.running;
  text[Names(std::nullopt).copy(text.data(), text.size() - 1)] = '\0';
}

}  // namespace hetd::executor
