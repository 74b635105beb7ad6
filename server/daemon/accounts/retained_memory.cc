#include "server/daemon/accounts/retained_memory.h"

#include <sys/inotify.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "server/daemon/system/log.h"

namespace hetd::daemon {
namespace {

constexpr double kGraceSeconds = 1;

}  // namespace

// At once, since no descriptor may be left when the first buffer goes.
RetainedMemory::RetainedMemory() { Listen(); }

// Linux allows a user only so many of these, so one may be free later.
bool RetainedMemory::Listen() {
  if (!events_.valid()) events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  return events_.valid();
}

void RetainedMemory::Follow(Descriptor memory, limits::Budget& budget) {
  struct stat info{};
  if (fstat(memory.get(), &info) != 0) return;
  const std::lock_guard lock(mutex_);
  ReadEvents();
  const std::string path = absl::StrCat("/proc/self/fd/", memory.get());
  const int watch = Listen() ? inotify_add_watch(events_.get(), path.c_str(), IN_DELETE_SELF) : -1;
  if (watch >= 0) {
    entries_[watch] = {&budget, info.st_size, SteadySeconds() + kGraceSeconds};
  } else if (!std::exchange(has_warned_, true)) {
    const absl::Status error = absl::ErrnoToStatus(errno, "inotify");
    Log(Severity::kWarning, "buffers that clients keep mapped are not counted",
        {{"error", error.message()}});
  }
}

void RetainedMemory::ReadEvents() {
  // Events about a file itself carry no name, so all have one size.
  for (std::array<char, 256 * sizeof(inotify_event)> bytes; !entries_.empty();) {
    const ssize_t size = read(events_.get(), bytes.data(), bytes.size());
    if (size <= 0) return;
    for (ssize_t at = 0; at < size; at += sizeof(inotify_event)) {
      inotify_event event{};
      std::memcpy(&event, bytes.data() + at, sizeof(event));
      entries_.erase(event.wd);
      if ((event.mask & IN_Q_OVERFLOW) == 0) continue;
      // It is no longer known which are gone.
      for (const auto& [watch, entry] : entries_) inotify_rm_watch(events_.get(), watch);
      entries_.clear();
    }
  }
}

void RetainedMemory::Sweep() {
  const std::lock_guard lock(mutex_);
  ReadEvents();
  const double now = SteadySeconds();
  for (auto& [watch, entry] : entries_) {
    if (entry.charge == nullptr && now >= entry.due)
      entry.charge = entry.budget->Force(entry.bytes);
  }
}

void RetainedMemory::Clear() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
}

}  // namespace hetd::daemon
