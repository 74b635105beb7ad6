#include "server/admin/owner.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace hetd::admin {

absl::Status AsOwnerOf(const std::string& state, absl::FunctionRef<absl::Status()> act) {
  struct stat folder{};
  if (stat(state.c_str(), &folder) != 0) return absl::ErrnoToStatus(errno, state);
  if (geteuid() != 0 || folder.st_uid == 0) return act();
  if (setgroups(0, nullptr) != 0 || setegid(folder.st_gid) != 0 || seteuid(folder.st_uid) != 0)
    return absl::ErrnoToStatus(errno, "cannot act as the owner of " + state);
  absl::Status status = act();
  if (seteuid(0) != 0 || setegid(getgid()) != 0) return absl::ErrnoToStatus(errno, "seteuid");
  return status;
}

}  // namespace hetd::admin
