#include "server/sandbox/sandbox.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

#include "base/leak_sanitizer.h"
#include "base/status_macros.h"
#include "server/sandbox/baseline.h"
#include "server/sandbox/landlock.h"
#include "server/sandbox/seccomp.h"

namespace hetd::sandbox {
namespace {

bool HasOtherThreads() {
#ifdef __SANITIZE_THREAD__
  return false;  // ThreadSanitizer runs one of its own.
#else
  return unshare(CLONE_THREAD) != 0 && errno == EINVAL;  // Does nothing in a lone thread.
#endif
}

absl::Status DropPrivileges() {
  if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0) {
    return absl::ErrnoToStatus(errno, "cannot set no_new_privs");
  }
  // Ends after the last capability, or at once in an unprivileged process, whose bounding set
  // no_new_privs has made moot.
  uintptr_t capability = 0;
  while (prctl(PR_CAPBSET_DROP, capability, 0L, 0L, 0L) == 0) ++capability;

  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (syscall(SYS_capset, &header, none.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot drop capabilities");
  }
  return absl::OkStatus();
}

std::vector<std::string> Gaps(int landlock_abi, bool seccomp) {
  std::vector<std::string> gaps;
  if (landlock_abi == 0) {
    gaps.emplace_back(
        "without Landlock (Linux 5.13, enabled at boot), an executor can read and write every file "
        "of the daemon's user, other jobs' memory under /proc included");
  } else if (landlock_abi < kAbiWithDeviceIoctl) {
    gaps.emplace_back(
        "before Linux 6.10, an executor can use ioctl on any device that it may read");
  }
  if (landlock_abi > 0 && landlock_abi < kAbiWithMoves) {
    gaps.emplace_back(
        "before Linux 5.19, Landlock cannot allow moving a file to another folder, so PoCL cannot "
        "build kernels");
  }
  if (!seccomp) {
    gaps.emplace_back(
        "without seccomp filters, an executor can make connections, change the mode of the "
        "daemon's "
        "files, and disturb other processes of the daemon's user");
  } else if (landlock_abi < kAbiWithScopes) {
    gaps.emplace_back(
        "without the Landlock of Linux 6.12, a child that outlives its executor can signal a "
        "process that is later given the executor's id");
  }
  return gaps;
}

absl::StatusOr<Report> EnterWith(const Policy& policy, int landlock_abi) {
  if (HasOtherThreads()) {
    return absl::FailedPreconditionError("the sandbox must close before a second thread starts");
  }
  HETD_RETURN_IF_ERROR(DropPrivileges());
  Report report{.landlock_abi = landlock_abi, .seccomp = HasSeccomp()};
  if (landlock_abi > 0) HETD_RETURN_IF_ERROR(ApplyLandlock(WithBaseline(policy), landlock_abi));
  if (report.seccomp) HETD_RETURN_IF_ERROR(ApplySeccomp(policy.listens));
  report.gaps = Gaps(report.landlock_abi, report.seccomp);
  return report;
}

}  // namespace

absl::StatusOr<Report> Enter(const Policy& policy) { return EnterWith(policy, LandlockAbi()); }

absl::StatusOr<Report> EnterForTesting(const Policy& policy, int landlock_abi) {
  return EnterWith(policy, std::min(landlock_abi, LandlockAbi()));
}

}  // namespace hetd::sandbox
