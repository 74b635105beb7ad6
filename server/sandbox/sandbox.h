// Confines an executor, so that running under the daemon's uid buys it nothing.
//
// Inside, a process has no capabilities and can gain none. It opens only the system's libraries and
// programs, the description of the machine, its own /proc/self, and what its policy names. It makes
// no connection, changes no file's mode, owner, times or attributes, and neither signals, inspects
// nor reschedules another process, its own children included. A refused call returns an error.
// Threads and children inherit all of this, and stay in the process group.
//
// A thread may change only its own affinity and priority, naming itself as 0, as hwloc does for
// hwloc_set_cpubind(HWLOC_CPUBIND_THREAD). A filter cannot tell a sibling's id from a stranger's,
// so an affinity that is set by id is ignored, and the call succeeds. That is how glibc sets it for
// pthread_setaffinity_np and for an attribute of pthread_create. Such a thread keeps the cores of
// the thread that started it.
//
// Not confined: descriptors that are already open; the use of memory, disk, processes and CPU time;
// learning that a path exists, with its metadata; and flaws in the kernel or in a driver.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hetd::sandbox {

// Files, and folders with all beneath them. Paths that this user cannot reach are ignored.
struct Policy {
  std::vector<std::string> readable;  // May also be executed.
  std::vector<std::string> writable;  // May also be read. Devices here accept ioctl.
  // It may listen on a Unix socket with an abstract name, and so keep others from that name. It
  // still neither makes nor accepts a connection.
  bool listens = false;
};

struct Report {
  int landlock_abi = 0;  // 0 without Landlock.
  bool seccomp = false;
  std::vector<std::string> gaps;  // What this kernel cannot enforce, in plain words.
};

// Confines the calling process for good, as far as the kernel can. The process must have one
// thread. It keeps a few descriptors open, which the caller must leave alone. After an error the
// process is partly confined, and should exit.
absl::StatusOr<Report> Enter(const Policy& policy);

// The same as on a kernel whose Landlock is no newer than `landlock_abi`.
absl::StatusOr<Report> EnterForTesting(const Policy& policy, int landlock_abi);

}  // namespace hetd::sandbox
