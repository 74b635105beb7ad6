// What a confined process cannot do. Every attempt is aimed at something that the test made.

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/ipc.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include <csignal>
#include <string>

#include "base/descriptor.h"
#include "base/unix_socket.h"
#include "tests/server/sandbox/sandbox_fixture.h"
#include "tests/support/files.h"

namespace hetd::sandbox {
namespace {

int OpenError(const std::string& path, int flags) {
  return ErrorOf(Descriptor(open(path.c_str(), flags, 0600)).get());
}

// Another executor: the same uid and no capabilities, so that only the sandbox protects it.
class Neighbour {
 public:
  Neighbour() {
    int ready[2];
    EXPECT_EQ(pipe(ready), 0);
    const Descriptor read_end(ready[0]);
    pid_ = fork();
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
      if (setpgid(0, 0) != 0 || !Enter({}).ok() || write(ready[1], "", 1) != 1) _exit(1);
      while (true) pause();
    }
    close(ready[1]);
    char byte = 0;
    EXPECT_EQ(read(read_end.get(), &byte, 1), 1);
  }
  ~Neighbour() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

// Three folders, each of which holds "file".
class Denials : public SandboxFixture {
 protected:
  Denials() {
    for (const auto* folder : {&hidden_, &readable_, &writable_}) {
      test::WriteFile(*folder / "file", "contents");
    }
  }

  test::TemporaryDirectory hidden_;
  test::TemporaryDirectory readable_;
  test::TemporaryDirectory writable_;
  Policy policy_{.readable = {readable_.path()}, .writable = {writable_.path()}};
};

class LandlockDenies : public Denials {};
INSTANTIATE_TEST_SUITE_P(Sandbox, LandlockDenies, testing::Values(1, 2, Denials::kNewest),
                         Denials::Name);

TEST_P(LandlockDenies, PathsOutsideThePolicy) {
  Inside(policy_, [&] {
    EXPECT_EQ(OpenError(hidden_ / "file", O_RDONLY), EACCES);
    EXPECT_EQ(OpenError(hidden_ / "file", O_WRONLY), EACCES);
    EXPECT_EQ(OpenError(hidden_.path(), O_RDONLY | O_DIRECTORY), EACCES);
    EXPECT_EQ(OpenError(hidden_ / "new", O_WRONLY | O_CREAT), EACCES);
    EXPECT_EQ(ErrorOf(unlink((hidden_ / "file").c_str())), EACCES);
  });
}

TEST_P(LandlockDenies, WritingToReadablePaths) {
  const std::string file = readable_ / "file";
  Inside(policy_, [&] {
    EXPECT_EQ(OpenError(file, O_WRONLY), EACCES);
    EXPECT_EQ(OpenError(readable_ / "new", O_WRONLY | O_CREAT), EACCES);
    EXPECT_EQ(ErrorOf(mkdir((readable_ / "new").c_str(), 0700)), EACCES);
    EXPECT_EQ(ErrorOf(unlink(file.c_str())), EACCES);
    const Descriptor for_reading(open(file.c_str(), O_RDONLY));
    EXPECT_EQ(OpenError("/proc/self/fd/" + std::to_string(for_reading.get()), O_WRONLY), EACCES);
  });
}

TEST_P(LandlockDenies, BringingOtherFilesIntoAWritableFolder) {
  ASSERT_EQ(symlink((hidden_ / "file").c_str(), (writable_ / "link").c_str()), 0);
  const std::string inside = writable_ / "new";
  Inside(policy_, [&] {
    EXPECT_EQ(OpenError(writable_ / "link", O_RDONLY), EACCES);
    for (const std::string& outside : {hidden_ / "file", readable_ / "file"}) {
      EXPECT_EQ(ErrorOf(link(outside.c_str(), inside.c_str())), EXDEV);
      EXPECT_THAT(ErrorOf(rename(outside.c_str(), inside.c_str())), testing::AnyOf(EACCES, EXDEV));
      EXPECT_EQ(ErrorOf(symlink(outside.c_str(), inside.c_str())), EACCES);
    }
    EXPECT_EQ(ErrorOf(mkfifo(inside.c_str(), 0600)), EACCES);
  });
}

TEST_P(LandlockDenies, TheProcEntriesOfOthers) {
  const Neighbour neighbour;
  const std::string folder = "/proc/" + std::to_string(neighbour.pid());
  Inside(policy_, [&] {
    for (const char* entry : {"/cmdline", "/environ", "/mem", "/fd"}) {
      EXPECT_EQ(OpenError(folder + entry, O_RDONLY), EACCES) << entry;
    }
    EXPECT_EQ(OpenError(folder + "/oom_score_adj", O_WRONLY), EACCES);
  });
}

class SeccompDenies : public Denials {};
INSTANTIATE_TEST_SUITE_P(Sandbox, SeccompDenies, testing::Values(0, Denials::kNewest),
                         Denials::Name);

TEST_P(SeccompDenies, Connections) {
  ASSERT_OK_AND_ASSIGN(const Descriptor listener, ListenOnUnixSocket(writable_ / "s", SOCK_STREAM));
  const Descriptor inherited(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  (writable_ / "s").copy(address.sun_path, sizeof(address.sun_path) - 1);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  Inside(policy_, [&] {
    for (int family : {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}) {
      EXPECT_EQ(ErrorOf(socket(family, SOCK_DGRAM, 0)), EPERM) << family;
    }
    EXPECT_EQ(ErrorOf(connect(inherited.get(), generic, sizeof(address))), EPERM);
    EXPECT_EQ(ErrorOf(bind(inherited.get(), generic, sizeof(address))), EPERM);
    int pair[2];
    EXPECT_EQ(ErrorOf(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair)), EPERM);
    EXPECT_EQ(ErrorOf(socketpair(AF_UNIX, SOCK_RAW, 0, pair)), EPERM);
  });
}

TEST_P(SeccompDenies, ConnectionsToOneThatMayListen) {
  ASSERT_OK_AND_ASSIGN(const Descriptor listener, ListenOnUnixSocket(writable_ / "s", SOCK_STREAM));
  sockaddr_un address{.sun_family = AF_UNIX};
  (writable_ / "s").copy(address.sun_path, sizeof(address.sun_path) - 1);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  policy_.listens = true;
  Inside(policy_, [&] {
    const Descriptor own(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
    // Given only the family, the kernel chooses an abstract name.
    EXPECT_EQ(ErrorOf(bind(own.get(), generic, sizeof(sa_family_t))), 0);
    EXPECT_EQ(ErrorOf(listen(own.get(), 1)), 0);
    EXPECT_EQ(ErrorOf(accept(own.get(), nullptr, nullptr)), EPERM);

    const Descriptor other(socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_EQ(ErrorOf(connect(other.get(), generic, sizeof(address))), ENOENT);
    EXPECT_EQ(ErrorOf(sendto(other.get(), "", 1, 0, generic, sizeof(address))), EOPNOTSUPP);
    EXPECT_EQ(ErrorOf(socket(AF_UNIX, SOCK_DGRAM, 0)), EPERM);
    for (int family : {AF_INET, AF_INET6, AF_NETLINK}) {
      EXPECT_EQ(ErrorOf(socket(family, SOCK_STREAM, 0)), EPERM) << family;
    }
    if (GetParam() == 0) return;
    (writable_ / "t").copy(address.sun_path, sizeof(address.sun_path) - 1);
    EXPECT_EQ(ErrorOf(bind(other.get(), generic, sizeof(address))), EACCES);
  });
}

TEST_P(SeccompDenies, ChangesToMetadata) {
  const std::string file = readable_ / "file";
  const char* path = file.c_str();
  Inside(policy_, [&] {
    EXPECT_EQ(ErrorOf(chmod(path, 0777)), EPERM);
    EXPECT_EQ(ErrorOf(fchmodat(AT_FDCWD, path, 0777, 0)), EPERM);
    EXPECT_EQ(ErrorOf(chown(path, getuid(), getgid())), EPERM);
    EXPECT_EQ(ErrorOf(utimensat(AT_FDCWD, path, nullptr, 0)), EPERM);
    EXPECT_EQ(ErrorOf(setxattr(path, "user.test", "", 0, 0)), EPERM);
    EXPECT_EQ(ErrorOf(removexattr(path, "user.test")), EPERM);
    constexpr int kFchmodat2 = 452;
    EXPECT_EQ(ErrorOf(syscall(kFchmodat2, AT_FDCWD, path, 0777, 0)), ENOSYS);

    const Descriptor fd(open(path, O_RDONLY));
    EXPECT_EQ(ErrorOf(fchmod(fd.get(), 0777)), EPERM);
    EXPECT_EQ(ErrorOf(fchown(fd.get(), getuid(), getgid())), EPERM);
    EXPECT_EQ(ErrorOf(futimens(fd.get(), nullptr)), EPERM);
    EXPECT_EQ(ErrorOf(fsetxattr(fd.get(), "user.test", "", 0, 0)), EPERM);
    int64_t flags = FS_NODUMP_FL;
    EXPECT_EQ(ErrorOf(ioctl(fd.get(), FS_IOC_SETFLAGS, &flags)), EPERM);
  });
}

TEST_P(SeccompDenies, TruncationWithoutOpeningForWriting) {
  const std::string file = readable_ / "file";
  Inside(policy_, [&] {
    EXPECT_EQ(ErrorOf(truncate(file.c_str(), 0)), EPERM);
    EXPECT_EQ(OpenError(file, O_RDONLY | O_TRUNC), EPERM);
    EXPECT_EQ(OpenError(file, O_ACCMODE | O_TRUNC), EPERM);
    EXPECT_EQ(ErrorOf(syscall(SYS_openat2, AT_FDCWD, file.c_str(), nullptr, 0)), ENOSYS);
  });
  EXPECT_EQ(test::ReadFile(file), "contents");
}

TEST_P(SeccompDenies, WatchingFiles) {
  Inside(policy_, [&] {
    const Descriptor watcher(inotify_init1(0));
    EXPECT_EQ(ErrorOf(inotify_add_watch(watcher.get(), hidden_.path().c_str(), IN_CREATE)), EPERM);
    const Descriptor fd(open((readable_ / "file").c_str(), O_RDONLY));
    EXPECT_EQ(ErrorOf(fcntl(fd.get(), F_SETLEASE, F_RDLCK)), EPERM);
  });
}

TEST_P(SeccompDenies, SignalsToOthers) {
  const Neighbour neighbour;
  const pid_t pid = neighbour.pid();
  ASSERT_GT(pid, 1);
  Inside(policy_, [&] {
    EXPECT_EQ(ErrorOf(kill(pid, SIGTERM)), EPERM);
    EXPECT_EQ(ErrorOf(killpg(pid, SIGTERM)), EPERM);
    EXPECT_EQ(ErrorOf(tgkill(pid, pid, SIGTERM)), EPERM);
    EXPECT_EQ(ErrorOf(syscall(SYS_tkill, pid, SIGTERM)), EPERM);
    EXPECT_EQ(ErrorOf(sigqueue(pid, SIGTERM, {})), EPERM);
    siginfo_t info{};
    info.si_code = SI_QUEUE;
    EXPECT_EQ(ErrorOf(syscall(SYS_rt_tgsigqueueinfo, pid, pid, SIGTERM, &info)), EPERM);
    const int pidfd = static_cast<int>(syscall(SYS_pidfd_open, pid, 0));
    EXPECT_EQ(ErrorOf(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, nullptr, 0)), EPERM);

    int pair[2];
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    const f_owner_ex owner{F_OWNER_PID, pid};
    EXPECT_EQ(ErrorOf(fcntl(pair[0], F_SETOWN, pid)), EPERM);
    EXPECT_EQ(ErrorOf(syscall(SYS_fcntl, pair[0], F_SETOWN | int64_t{1} << 32, pid)), EPERM);
    EXPECT_EQ(ErrorOf(fcntl(pair[0], F_SETOWN_EX, &owner)), EPERM);
    EXPECT_EQ(ErrorOf(fcntl(pair[0], F_SETFL, O_ASYNC)), EPERM);
    for (int request : {FIOSETOWN, SIOCSPGRP, TIOCSTI}) {
      EXPECT_EQ(ErrorOf(ioctl(pair[0], request, &pid)), EPERM) << request;
    }
  });
  EXPECT_EQ(waitpid(pid, nullptr, WNOHANG), 0);
}

TEST_P(SeccompDenies, InspectingOthers) {
  char byte = 0;
  const iovec range{&byte, 1};
  const Neighbour neighbour;
  const pid_t pid = neighbour.pid();
  Inside(policy_, [&] {
    EXPECT_EQ(ErrorOf(ptrace(PTRACE_SEIZE, pid, nullptr, nullptr)), EPERM);
    EXPECT_EQ(ErrorOf(process_vm_readv(pid, &range, 1, &range, 1, 0)), EPERM);
    EXPECT_EQ(ErrorOf(process_vm_writev(pid, &range, 1, &range, 1, 0)), EPERM);
    EXPECT_EQ(ErrorOf(syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, pid, 0), 1, 0)), EPERM);
  });
}

TEST_P(SeccompDenies, ReschedulingOthers) {
  const Neighbour neighbour;
  const pid_t pid = neighbour.pid();
  Inside(policy_, [&] {
    const sched_param parameters{};
    EXPECT_EQ(ErrorOf(sched_setscheduler(pid, SCHED_IDLE, &parameters)), EPERM);
    EXPECT_EQ(ErrorOf(setpriority(PRIO_PROCESS, pid, 19)), EPERM);
    EXPECT_EQ(ErrorOf(setpriority(PRIO_PGRP, pid, 19)), EPERM);
    EXPECT_EQ(ErrorOf(syscall(SYS_ioprio_set, /*IOPRIO_WHO_PROCESS*/ 1, pid, 0)), EPERM);
    const rlimit none{};
    EXPECT_EQ(ErrorOf(prlimit(pid, RLIMIT_NOFILE, &none, nullptr)), EPERM);
  });
}

// The call succeeds, for the sake of drivers' threads, so only its effect can tell.
TEST_P(SeccompDenies, MovingOthersToOtherCores) {
  const Neighbour neighbour;
  cpu_set_t before, one, after;
  ASSERT_EQ(sched_getaffinity(neighbour.pid(), sizeof(before), &before), 0);
  if (CPU_COUNT(&before) < 2) GTEST_SKIP() << "there is only one processor";
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  Inside(policy_, [&] { sched_setaffinity(neighbour.pid(), sizeof(one), &one); });
  ASSERT_EQ(sched_getaffinity(neighbour.pid(), sizeof(after), &after), 0);
  EXPECT_TRUE(CPU_EQUAL(&before, &after));

  ASSERT_EQ(sched_setaffinity(neighbour.pid(), sizeof(one), &one), 0);  // As it does from outside.
  ASSERT_EQ(sched_getaffinity(neighbour.pid(), sizeof(after), &after), 0);
  EXPECT_TRUE(CPU_EQUAL(&one, &after));
}

TEST_P(SeccompDenies, SystemVIpc) {
  const int segment = shmget(IPC_PRIVATE, 1, 0600);
  ASSERT_GE(segment, 0);
  Inside(policy_, [&] {
    EXPECT_EQ(ErrorOf(syscall(SYS_shmat, segment, nullptr, 0)), EPERM);
    EXPECT_EQ(ErrorOf(shmctl(segment, IPC_RMID, nullptr)), EPERM);
  });
  EXPECT_EQ(shmctl(segment, IPC_RMID, nullptr), 0);
}

TEST_P(SeccompDenies, LeavingTheProcessGroupOrTheNamespaces) {
  Inside(policy_, [] {
    EXPECT_EQ(ErrorOf(setsid()), EPERM);
    EXPECT_EQ(ErrorOf(setpgid(0, 0)), EPERM);
    EXPECT_EQ(ErrorOf(unshare(CLONE_NEWUSER)), EPERM);
    // CLONE_THREAD makes the flags invalid, so that no child comes of a call that gets through.
    for (int flag : {CLONE_NEWUSER, CLONE_PARENT}) {
      EXPECT_EQ(ErrorOf(syscall(SYS_clone, flag | CLONE_THREAD, 0, 0, 0, 0)), EPERM) << flag;
    }
    EXPECT_EQ(ErrorOf(syscall(SYS_clone3, nullptr, 0)), ENOSYS);
  });
}

TEST_P(SeccompDenies, KernelFacilities) {
  Inside(policy_, [] {
    // The arguments name nothing, so a call that got through would fail with another error.
    for (int call : {SYS_io_uring_setup, SYS_bpf, SYS_keyctl, SYS_add_key, SYS_perf_event_open,
                     SYS_userfaultfd, SYS_mount, SYS_setns, SYS_mq_open, SYS_semop, SYS_msgsnd}) {
      EXPECT_EQ(ErrorOf(syscall(call, -1L, -1L, -1L, -1L, -1L)), EPERM) << call;
    }
  });
}

}  // namespace
}  // namespace hetd::sandbox
