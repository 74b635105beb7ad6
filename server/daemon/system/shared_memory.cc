#include "server/daemon/system/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"

namespace hetd::daemon {

absl::StatusOr<Descriptor> CreateSharedMemory(
    const char* name, uint64_t bytes, PageSupplier* supplier,
    const std::optional<scheduler::Buffer::Shape>& shape) {
  Descriptor memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  PageSupplier plain;
  if (memory.valid()) (supplier != nullptr ? *supplier : plain).Supply(memory, bytes, shape);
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

absl::StatusOr<Descriptor> Freeze(const Descriptor& memory) {
  if (const absl::Status sealed = SealForGood(memory, F_SEAL_WRITE); !sealed.ok()) {
    return absl::FailedPreconditionError(sealed.message());
  }
  // Before Linux 6.7, a sealed file that is open for writing cannot be mapped even to be read.
  Descriptor reader(
      open(absl::StrCat("/proc/self/fd/", memory.get()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!reader.valid()) return absl::ErrnoToStatus(errno, "cannot open shared memory for reading");
  return reader;
}

absl::StatusOr<Descriptor> FrozenCopy(const Descriptor& memory, uint64_t offset, uint64_t bytes) {
  HETD_ASSIGN_OR_RETURN(const Descriptor copy, CreateSharedMemory("hetd-buffers", bytes));
  const auto end = static_cast<off_t>(offset + bytes);
  for (auto at = static_cast<off_t>(offset); at < end;) {
    if (sendfile(copy.get(), memory.get(), &at, end - at) <= 0) {
      return absl::ErrnoToStatus(errno, "cannot copy shared memory");
    }
  }
  return Freeze(copy);
}

}  // namespace hetd::daemon
