#include "server/daemon/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/mapping.h"

namespace hetd::daemon {
namespace {

// Most systems give shared memory small pages, but from Linux 6.1 on they collapse a range on
// request, if it has a page already. That speeds up both reserving and computing. It may fail
// freely.
void PreferHugePages(const Descriptor& memory, uint64_t bytes) {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, which is newer than glibc 2.36.
  bytes -= bytes % Mapping::kHugePage;
  if (bytes == 0) return;
  for (uint64_t at = 0; at < bytes; at += Mapping::kHugePage) {
    if (fallocate(memory.get(), 0, static_cast<off_t>(at + Mapping::kHugePage - 1), 1) != 0) return;
  }
  const auto mapping = Mapping::Shared(memory.get(), bytes, Mapping::Protection::kReadWrite);
  if (mapping.ok()) madvise(mapping->data(), bytes, kCollapse);
}

}  // namespace

absl::StatusOr<Descriptor> CreateSharedMemory(const char* name, uint64_t bytes) {
  Descriptor memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (memory.valid()) PreferHugePages(memory, bytes);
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
