#include "server/daemon/connections.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/daemon/log.h"

namespace hetd::daemon {
namespace {

constexpr int64_t kMostExcess = 16;

ino_t InodeOf(int descriptor) {
  struct stat info{};
  return fstat(descriptor, &info) == 0 ? info.st_ino : 0;
}

}  // namespace

bool Connections::Admit(int descriptor, const std::string& job_id) {
  const int64_t most = account_.quotas().connections;
  const std::lock_guard lock(mutex_);
  int64_t excess = 0;
  if (std::ssize(by_peer_) >= most) {
    // gRPC does not say when it closes a connection. But then the number names another file, or
    // none.
    std::erase_if(by_peer_, [](const auto& any) {
      return InodeOf(any.second.descriptor) != any.second.inode;
    });
    excess = std::ranges::count_if(by_peer_, [](const auto& any) { return any.second.is_excess; });
  }
  const bool is_excess = std::ssize(by_peer_) - excess >= most;
  if (is_excess && excess >= kMostExcess) return false;
  if (is_excess && excess == 0) {
    Log(Severity::kWarning, "refusing connections", {{"user", account_.name()}, {"limit", most}});
  }
  by_peer_[absl::StrCat("fd:", descriptor)] = {descriptor, InodeOf(descriptor), is_excess, job_id};
  return true;
}

absl::Status Connections::Check(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_peer_.find(peer);
  if (entry == by_peer_.end() || !entry->second.is_excess) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the user has reached the limit connections = ", account_.quotas().connections));
}

std::string Connections::TakeJobId(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_peer_.find(peer);
  return entry == by_peer_.end() ? "" : std::exchange(entry->second.job_id, "");
}

}  // namespace hetd::daemon
