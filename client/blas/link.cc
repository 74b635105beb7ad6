#include "client/blas/link.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/descriptor.h"
#include "client/blas/settings.h"

namespace hetd::blas {
namespace {

using Clock = std::chrono::steady_clock;

// Between attempts to reach a daemon, each of which costs a process.
constexpr std::chrono::seconds kPause(10);

ino_t InodeOf(int fd) {
  struct stat info{};
  return fstat(fd, &info) == 0 ? info.st_ino : 0;
}

const std::string& RelayProgram() {
  static const auto* const kProgram = [] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&InodeOf), &self);
    std::error_code ignored;
    return new std::string(std::filesystem::canonical(self.dli_fname, ignored).parent_path() /
                           HETD_LIB_TO_BIN / "hetd-blas-relay");
  }();
  return *kProgram;
}

// This library's path may be relative to a folder that the program will leave.
[[gnu::constructor]] void FindRelay() { RelayProgram(); }

// The relay leaves this process's family at once, so that the program never waits for it. It holds
// nothing of the program's: a pipe that it kept open would hang the reader.
void SpawnRelay(int socket) {
  std::string program = RelayProgram();
  std::array<char*, 2> argv = {program.data(), nullptr};
  std::vector<char*> environment;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, kRelaySocket);
  for (int fd = 0; fd < kRelaySocket; ++fd)
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, kRelaySocket + 1);
  if (pid_t pid = 0;
      posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environment.data()) == 0) {
    TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  }
  posix_spawn_file_actions_destroy(&actions);
}

class Link {
 public:
  enum class End : uint8_t { kSolved, kRefused, kBroken };

  // It is broken from the start if there is no relay, or no daemon.
  Link() {
    std::array ends = {-1, -1};
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
    socket_ = Descriptor(ends[0]);
    inode_ = InodeOf(socket_.get());
    if (const Descriptor other(ends[1]); other.valid()) SpawnRelay(other.get());
  }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() {
    if (!IsOurs()) std::ignore = socket_.Release();
  }

  End Solve(const Problem& problem, const Fill& fill, const Take& take) {
    if (!IsOurs() || !Send(problem)) return End::kBroken;
    Pooled pooled;
    for (int i = 0; i < problem.count; ++i) {
      Place place;
      Descriptor segment;
      if (!Receive(place, segment)) return End::kBroken;
      if (place.slot < 0) return End::kRefused;
      if (segment.valid()) segments_.at(place.slot) = Map(segment, place.segment_bytes);
      if (segments_.at(place.slot) == nullptr) return End::kBroken;
      pooled[i] = {segments_[place.slot].get() + place.offset, place.stride};
    }
    fill(pooled);
    Word word{};
    if (Descriptor none; !Send(Word::kRun) || !Receive(word, none)) return End::kBroken;
    const bool is_taken = word == Word::kDone && take(pooled);
    Send(Word::kDone);
    return is_taken ? End::kSolved : End::kRefused;
  }

  // For a forked child, which must not keep its parent's job alive.
  void Abandon() {
    if (IsOurs()) socket_ = Descriptor();
  }

 private:
  // A program may close descriptors that it does not know, and use their numbers again.
  bool IsOurs() const { return socket_.valid() && InodeOf(socket_.get()) == inode_; }

  static std::shared_ptr<std::byte> Map(const Descriptor& segment, size_t bytes) {
    void* const first =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, segment.get(), 0);
    if (first == MAP_FAILED) return nullptr;
    madvise(first, bytes, MADV_DONTFORK);
    return {static_cast<std::byte*>(first), [bytes](std::byte* pages) { munmap(pages, bytes); }};
  }

  template <typename Message>
  bool Send(const Message& message) {
    return TEMP_FAILURE_RETRY(send(socket_.get(), &message, sizeof message, MSG_NOSIGNAL)) > 0;
  }

  template <typename Message>
  bool Receive(Message& message, Descriptor& passed) {
    iovec data{&message, sizeof message};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr packet{.msg_iov = &data,
                  .msg_iovlen = 1,
                  .msg_control = control.data(),
                  .msg_controllen = control.size()};
    if (TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &packet, MSG_CMSG_CLOEXEC)) != sizeof message)
      return false;
    if (const cmsghdr* header = CMSG_FIRSTHDR(&packet)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
      passed = Descriptor(fd);
    }
    return (packet.msg_flags & MSG_CTRUNC) == 0;
  }

  Descriptor socket_;
  ino_t inode_ = 0;
  std::array<std::shared_ptr<std::byte>, kPoolSlots> segments_;
};

// Never destroyed, since a program may compute while it exits.
struct Turns {
  static Turns& Get() {
    static Turns* const kTurns = [] {
      pthread_atfork([] { Get().relinking.lock(); }, [] { Get().relinking.unlock(); },
                     [] {
                       if (Get().link != nullptr) Get().link->Abandon();
                       Get().relinking.unlock();
                     });
      return new Turns;
    }();
    return *kTurns;
  }

  bool Solve(const Problem& problem, const Fill& fill, const Take& take) {
    const std::lock_guard lock(mutex);
    // A link that was sound may have lost a daemon that has since been started again.
    for (bool is_new = false; !is_new && Clock::now() >= next_attempt; Disconnect()) {
      is_new = link == nullptr;
      if (is_new) Connect();
      const Link::End end = link->Solve(problem, fill, take);
      if (end != Link::End::kBroken) return end == Link::End::kSolved;
      if (is_new) next_attempt = Clock::now() + kPause;
    }
    return false;
  }

  // A child forked meanwhile would keep the relay's end of the socket, and so hide the relay's
  // exit.
  void Connect() {
    const std::lock_guard lock(relinking);
    link = std::make_unique<Link>();
  }

  void Disconnect() {
    const std::lock_guard lock(relinking);
    link = nullptr;
  }

  std::mutex mutex;
  std::mutex relinking;
  std::unique_ptr<Link> link;
  Clock::time_point next_attempt;
};

}  // namespace

bool Relay(const Problem& problem, const Fill& fill, const Take& take) {
  if (IsForked()) return false;
  // No routine of BLAS is a cancellation point.
  int cancels = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels);
  const bool is_solved = Turns::Get().Solve(problem, fill, take);
  pthread_setcancelstate(cancels, nullptr);
  return is_solved;
}

}  // namespace hetd::blas
