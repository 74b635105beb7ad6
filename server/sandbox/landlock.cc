#include "server/sandbox/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <tuple>

#include "base/descriptor.h"
#include "base/status_macros.h"

namespace hetd::sandbox {
namespace {

// What <linux/landlock.h> has gained since Linux 5.14, whose headers conda-forge builds with.
constexpr uint64_t kRefer = 1 << 13;
constexpr uint64_t kTruncate = 1 << 14;
constexpr uint64_t kDeviceIoctl = 1 << 15;
constexpr uint64_t kResolveUnixSocket = 1 << 16;
constexpr uint64_t kBindAndConnectTcp = 0b0011;
constexpr uint64_t kBindAndSendUdp = 0b1100;
constexpr uint64_t kAbstractSocketsAndSignals = 0b11;

// An older kernel accepts the fields that it does not know as long as they are zero.
struct RulesetAttributes {
  uint64_t files = 0;
  uint64_t network = 0;
  uint64_t scopes = 0;
};

constexpr uint64_t kRead =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
// No symbolic links, pipes or sockets: they could mislead or stall the daemon in the same folder.
constexpr uint64_t kWrite = kRead | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
                            LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                            LANDLOCK_ACCESS_FS_REMOVE_DIR | kRefer | kTruncate | kDeviceIoctl;
// The kernel refuses other rights in a rule for anything but a folder.
constexpr uint64_t kRightsOfOneFile = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |
                                      LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate | kDeviceIoctl;

RulesetAttributes AllThatIsKnownTo(int abi) {
  RulesetAttributes all{.files = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
  if (abi >= kAbiWithMoves) all.files |= kRefer;
  if (abi >= 3) all.files |= kTruncate;
  if (abi >= 4) all.network |= kBindAndConnectTcp;
  if (abi >= kAbiWithDeviceIoctl) all.files |= kDeviceIoctl;
  if (abi >= kAbiWithScopes) all.scopes |= kAbstractSocketsAndSignals;
  if (abi >= 9) all.files |= kResolveUnixSocket;
  if (abi >= 10) all.network |= kBindAndSendUdp;
  return all;
}

Descriptor CreateRuleset(const RulesetAttributes& denied) {
  return Descriptor(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &denied, sizeof(denied), 0)));
}

absl::Status Allow(const Descriptor& ruleset, const std::string& path, uint64_t rights) {
  Descriptor target(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!target.valid() && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)) {
    return absl::OkStatus();
  }
  struct stat file{};
  struct statfs file_system{};
  if (!target.valid() || fstat(target.get(), &file) != 0 ||
      fstatfs(target.get(), &file_system) != 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, "the sandbox cannot examine " + path);
  }
  const landlock_path_beneath_attr rule{
      .allowed_access = S_ISDIR(file.st_mode) ? rights : rights & kRightsOfOneFile,
      .parent_fd = target.get()};
  if (syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, "the sandbox cannot allow " + path);
  }
  // A rule belongs to an inode, and procfs makes a new inode for an entry that has left the
  // kernel's cache. An open descriptor keeps it there.
  if (file_system.f_type == PROC_SUPER_MAGIC) std::ignore = target.Release();
  return absl::OkStatus();
}

}  // namespace

int LandlockAbi() {
  int abi = static_cast<int>(
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION));
  if (abi < 0) return 0;
  // Some distributions' kernels claim a version of which they lack a part.
  while (abi > 1 && !CreateRuleset(AllThatIsKnownTo(abi)).valid() && errno == EINVAL) --abi;
  return abi;
}

absl::Status ApplyLandlock(const Policy& policy, int abi) {
  const RulesetAttributes denied = AllThatIsKnownTo(abi);
  const Descriptor ruleset = CreateRuleset(denied);
  if (!ruleset.valid()) return absl::ErrnoToStatus(errno, "cannot make a Landlock ruleset");
  for (const std::string& path : policy.readable) {
    HETD_RETURN_IF_ERROR(Allow(ruleset, path, kRead));
  }
  for (const std::string& path : policy.writable) {
    HETD_RETURN_IF_ERROR(Allow(ruleset, path, kWrite & denied.files));
  }
  if (syscall(SYS_landlock_restrict_self, ruleset.get(), 0) != 0) {
    return absl::ErrnoToStatus(errno, "cannot apply the Landlock ruleset");
  }
  return absl::OkStatus();
}

}  // namespace hetd::sandbox
