#include "tests/doubles/gpu/processes.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace hetd::doubles {
namespace {

// A process's byte is at its id, in the device's part of the file.
constexpr off_t kBytesPerDevice = off_t{1} << 32;

// Closing any descriptor of the file would drop the locks. Reading is all that a sandbox allows.
int File() {
  static const int file = [] {
    const char* path = std::getenv("HETD_GPU_DOUBLE_CONTEXTS");
    return path != nullptr ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  }();
  return file;
}

// Linux names any one lock in a range, so the parts on both sides of it are asked in turn.
void FindLocks(off_t begin, off_t end, std::vector<pid_t>& holders) {
  flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = begin, .l_len = end - begin};
  if (begin == end || fcntl(File(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return;
  holders.push_back(lock.l_pid);
  FindLocks(begin, lock.l_start, holders);
  FindLocks(lock.l_start + 1, end, holders);
}

}  // namespace

void AnnounceContext(int device, bool is_held) {
  flock lock{.l_whence = SEEK_SET, .l_start = device * kBytesPerDevice + getpid(), .l_len = 1};
  lock.l_type = is_held ? F_RDLCK : F_UNLCK;
  fcntl(File(), F_SETLK, &lock);
}

std::vector<pid_t> OthersWithContext(int device) {
  std::vector<pid_t> holders;
  FindLocks(device * kBytesPerDevice, (device + 1) * kBytesPerDevice, holders);
  return holders;
}

}  // namespace hetd::doubles
