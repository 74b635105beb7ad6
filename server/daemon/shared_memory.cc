#include "server/daemon/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"

namespace hetd::daemon {

absl::StatusOr<Descriptor> CreateSharedMemory(const char* name, uint64_t bytes) {
  Descriptor memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory.valid() ||
      TEMP_FAILURE_RETRY(fallocate(memory.get(), 0, 0, static_cast<off_t>(bytes))) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    const int error = errno;
    return absl::ErrnoToStatus(
        error, absl::StrCat("cannot reserve ", ByteCount(static_cast<double>(bytes))));
  }
  return memory;
}

absl::Status SealForGood(const Descriptor& memory, int seals) {
  if (fcntl(memory.get(), F_ADD_SEALS, seals | F_SEAL_SEAL) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot seal shared memory");
}

}  // namespace hetd::daemon
