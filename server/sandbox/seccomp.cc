#include "server/sandbox/seccomp.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <memory>

namespace hetd::sandbox {
namespace {

scmp_arg_cmp IsNot(unsigned argument, uint64_t value) { return {argument, SCMP_CMP_NE, value}; }
scmp_arg_cmp Masked(unsigned argument, uint64_t mask, uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}
// The kernel ignores the upper half of an int, so a comparison of all 64 bits could be evaded.
scmp_arg_cmp Is(unsigned argument, uint32_t value) { return Masked(argument, UINT32_MAX, value); }
scmp_arg_cmp Has(unsigned argument, uint32_t flag) { return Masked(argument, flag, flag); }

// A filter in the making. It keeps its first error for Load.
class DenyList {
 public:
  DenyList() : filter_(seccomp_init(SCMP_ACT_ALLOW), seccomp_release) {
    // Calls by another convention, such as i386's, have other numbers.
    Keep(seccomp_attr_set(filter_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
    Keep(seccomp_attr_set(filter_.get(), SCMP_FLTATR_API_SYSRAWRC, 1));
    // Otherwise kernels before 5.16 restrict speculation, which slows numerical code.
    if (seccomp_api_get() >= 4) Keep(seccomp_attr_set(filter_.get(), SCMP_FLTATR_CTL_SSB, 1));
  }

  // Denies each of `calls` when all of `conditions` hold.
  void Deny(std::initializer_list<int> calls, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (int call : calls) {
      Keep(seccomp_rule_add_array(filter_.get(), SCMP_ACT_ERRNO(EPERM), call, conditions.size(),
                                  conditions.begin()));
    }
  }

  // The call does nothing, and returns 0.
  void Skip(int call, scmp_arg_cmp condition) {
    Keep(seccomp_rule_add_array(filter_.get(), SCMP_ACT_ERRNO(0), call, 1, &condition));
  }

  void Fail(int call, int error) {
    Keep(seccomp_rule_add(filter_.get(), SCMP_ACT_ERRNO(error), call, 0));
  }
  // Answers as a kernel that lacks the call.
  void Hide(int call) { Fail(call, ENOSYS); }

  absl::Status Load() {
    if (error_ == 0) Keep(seccomp_load(filter_.get()));
    return absl::ErrnoToStatus(error_, "cannot apply the seccomp filter");
  }

 private:
  void Keep(int result) {
    if (error_ == 0) error_ = -result;
  }

  std::unique_ptr<void, void (*)(scmp_filter_ctx)> filter_;
  int error_ = 0;
};

void DenyConnections(DenyList& list, bool listens) {
  if (listens) {
    // NVIDIA's driver also looks for the MPS daemon, and goes on if there is no such socket.
    list.Fail(SCMP_SYS(connect), ENOENT);
  } else {
    list.Deny({SCMP_SYS(socket), SCMP_SYS(connect), SCMP_SYS(bind), SCMP_SYS(listen)});
  }
  list.Deny({SCMP_SYS(accept), SCMP_SYS(accept4)});
  list.Deny({SCMP_SYS(socket), SCMP_SYS(socketpair)}, {IsNot(0, AF_UNIX)});
  // A datagram socket sends to any address without connecting, even as one of a pair.
  constexpr uint64_t kTypeWithoutFlags = 0xf;
  for (int type : {SOCK_DGRAM, SOCK_RAW}) {
    list.Deny({SCMP_SYS(socket), SCMP_SYS(socketpair)}, {Masked(1, kTypeWithoutFlags, type)});
  }
}

// The forms that take a descriptor go too: they ask only for ownership, and work on a file that is
// open for reading.
void DenyChangesToMetadata(DenyList& list) {
  list.Deny({SCMP_SYS(chmod), SCMP_SYS(fchmod), SCMP_SYS(fchmodat)});
  list.Deny({SCMP_SYS(chown), SCMP_SYS(lchown), SCMP_SYS(fchown), SCMP_SYS(fchownat)});
  list.Deny({SCMP_SYS(utime), SCMP_SYS(utimes), SCMP_SYS(futimesat), SCMP_SYS(utimensat)});
  list.Deny({SCMP_SYS(setxattr), SCMP_SYS(lsetxattr), SCMP_SYS(fsetxattr), SCMP_SYS(removexattr),
             SCMP_SYS(lremovexattr), SCMP_SYS(fremovexattr)});
  for (uint32_t request :
       {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION, FS_IOC_ENABLE_VERITY}) {
    list.Deny({SCMP_SYS(ioctl)}, {Is(1, request)});
  }
}

// Before Linux 6.2 Landlock sees no truncation, and O_TRUNC works without opening for writing.
void DenyTruncationByPath(DenyList& list) {
  list.Deny({SCMP_SYS(truncate)});
  for (int mode : {O_RDONLY, O_ACCMODE}) {
    list.Deny({SCMP_SYS(open)}, {Masked(1, O_ACCMODE | O_TRUNC, mode | O_TRUNC)});
    list.Deny({SCMP_SYS(openat)}, {Masked(2, O_ACCMODE | O_TRUNC, mode | O_TRUNC)});
  }
  list.Hide(SCMP_SYS(openat2));  // Its flags are behind a pointer, where a filter cannot look.
}

// These would show the names in any folder, or make others wait for a file.
void DenyWatchingFiles(DenyList& list) {
  list.Deny({SCMP_SYS(inotify_add_watch), SCMP_SYS(fanotify_mark)});
  list.Deny({SCMP_SYS(fcntl)}, {Is(1, F_SETLEASE)});
}

void DenySignalsToOthers(DenyList& list) {
  list.Deny(
      {SCMP_SYS(kill), SCMP_SYS(tgkill), SCMP_SYS(rt_sigqueueinfo), SCMP_SYS(rt_tgsigqueueinfo)},
      {IsNot(0, getpid())});
  list.Deny({SCMP_SYS(tkill), SCMP_SYS(pidfd_send_signal)});
  // A descriptor signals its owner when it is ready, and a terminal signals its foreground group.
  for (int command : {F_SETOWN, F_SETOWN_EX}) list.Deny({SCMP_SYS(fcntl)}, {Is(1, command)});
  list.Deny({SCMP_SYS(fcntl)}, {Is(1, F_SETFL), Has(2, O_ASYNC)});
  for (uint32_t request :
       {FIOASYNC, FIOSETOWN, SIOCSPGRP, TIOCSTI, TIOCLINUX, TIOCSPGRP, TIOCSWINSZ}) {
    list.Deny({SCMP_SYS(ioctl)}, {Is(1, request)});
  }
}

void DenyControlOfOthers(DenyList& list) {
  list.Deny({SCMP_SYS(ptrace), SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev),
             SCMP_SYS(process_madvise), SCMP_SYS(process_mrelease), SCMP_SYS(pidfd_getfd),
             SCMP_SYS(kcmp), SCMP_SYS(perf_event_open)});
  // ROCm gives its threads an affinity as it starts them. glibc sets that by the thread's id, and
  // fails pthread_create on an error. A filter cannot tell that id from another process's, and a
  // handler cannot be asked: signals are blocked there, so a trap would be fatal.
  list.Skip(SCMP_SYS(sched_setaffinity), IsNot(0, 0));
  list.Deny({SCMP_SYS(sched_setscheduler), SCMP_SYS(sched_setparam), SCMP_SYS(sched_setattr),
             SCMP_SYS(migrate_pages), SCMP_SYS(move_pages)},
            {IsNot(0, 0)});
  list.Deny({SCMP_SYS(prlimit64)}, {IsNot(0, 0), IsNot(2, 0)});
  list.Deny({SCMP_SYS(setpriority), SCMP_SYS(ioprio_set)}, {IsNot(1, 0)});
  list.Deny({SCMP_SYS(setpriority)}, {IsNot(0, PRIO_PROCESS)});
  constexpr int kWhoProcess = 1;  // From <linux/ioprio.h>, some versions of which are not C++.
  list.Deny({SCMP_SYS(ioprio_set)}, {IsNot(0, kWhoProcess)});
}

// Objects that belong to a uid and have no path.
void DenyNamedIpc(DenyList& list) {
  list.Deny({SCMP_SYS(shmget), SCMP_SYS(shmat), SCMP_SYS(shmctl)});
  list.Deny({SCMP_SYS(semget), SCMP_SYS(semop), SCMP_SYS(semtimedop), SCMP_SYS(semctl)});
  list.Deny({SCMP_SYS(msgget), SCMP_SYS(msgsnd), SCMP_SYS(msgrcv), SCMP_SYS(msgctl)});
  list.Deny({SCMP_SYS(mq_open), SCMP_SYS(mq_unlink)});
  list.Deny({SCMP_SYS(add_key), SCMP_SYS(request_key), SCMP_SYS(keyctl)});
}

// A new namespace would bring capabilities back. Leaving the process group or the tree would hide
// a child from the daemon.
void DenyLeaving(DenyList& list) {
  list.Deny({SCMP_SYS(unshare), SCMP_SYS(setns), SCMP_SYS(setsid), SCMP_SYS(setpgid)});
  for (uint32_t flag : {CLONE_NEWUSER, CLONE_PARENT}) list.Deny({SCMP_SYS(clone)}, {Has(0, flag)});
  list.Hide(SCMP_SYS(clone3));  // Its flags are behind a pointer.
  list.Deny({SCMP_SYS(mount), SCMP_SYS(umount2), SCMP_SYS(mount_setattr), SCMP_SYS(move_mount),
             SCMP_SYS(open_tree), SCMP_SYS(fsopen), SCMP_SYS(fspick), SCMP_SYS(pivot_root),
             SCMP_SYS(chroot), SCMP_SYS(open_by_handle_at)});
}

// Large parts of the kernel that no computation needs. What io_uring does passes no filter.
void DenyKernelFacilities(DenyList& list) {
  list.Deny({SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register),
             SCMP_SYS(bpf), SCMP_SYS(userfaultfd), SCMP_SYS(syslog)});
}

// Later kernels add new forms of calls denied above, such as fchmodat2 and setxattrat. Libraries
// cope with Linux 6.1, so every number that it did not assign is hidden.
void HideNewerCalls(DenyList& list) {
  constexpr int kLastKnown = SYS_set_mempolicy_home_node;
  constexpr int kDecadesOfCalls = 150;
  for (int call = kLastKnown + 1; call <= kLastKnown + kDecadesOfCalls; ++call) list.Hide(call);
}

}  // namespace

bool HasSeccomp() {
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, nullptr) != 0 && errno == EFAULT;
}

absl::Status ApplySeccomp(bool listens) {
  DenyList list;
  DenyConnections(list, listens);
  DenyChangesToMetadata(list);
  DenyTruncationByPath(list);
  DenyWatchingFiles(list);
  DenySignalsToOthers(list);
  DenyControlOfOthers(list);
  DenyNamedIpc(list);
  DenyLeaving(list);
  DenyKernelFacilities(list);
  HideNewerCalls(list);
  return list.Load();
}

}  // namespace hetd::sandbox
