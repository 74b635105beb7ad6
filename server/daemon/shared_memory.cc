#include "server/daemon/shared_memory.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/mapping.h"
#include "base/status_macros.h"

namespace hetd::daemon {
namespace {

// Left alone, every page would be on the NUMA node of the thread that reserves it, and all cores
// would share that node's bandwidth. The policy belongs to the file, and outlives the mapping.
void Interleave(const Mapping& mapping) {
  std::array<uint64_t, 16> nodes = {};
  constexpr uint64_t kBits = 64 * nodes.size();
  if (syscall(SYS_get_mempolicy, nullptr, nodes.data(), kBits, nullptr, MPOL_F_MEMS_ALLOWED) == 0) {
    syscall(SYS_mbind, mapping.data(), mapping.size(), MPOL_INTERLEAVE, nodes.data(), kBits, 0);
  }
}

// Most systems give shared memory small pages, but from Linux 6.1 on they collapse a range on
// request, if it has a page already. That speeds up both reserving and computing. It may fail
// freely.
void PreferHugePages(const Descriptor& memory, const Mapping& mapping) {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, which is newer than glibc 2.36.
  const uint64_t bytes = mapping.size() - mapping.size() % Mapping::kHugePage;
  // A huge page goes to the node of the page that is there. Interleaving deals pages by their
  // number in the file, so each is one further into its huge page than the last.
  const uint64_t page = sysconf(_SC_PAGESIZE);
  for (uint64_t at = 0, shift = 0; at < bytes; at += Mapping::kHugePage, shift += page) {
    const uint64_t seed = at + Mapping::kHugePage - 1 - shift % Mapping::kHugePage;
    if (fallocate(memory.get(), 0, static_cast<off_t>(seed), 1) != 0) return;
  }
  // Only what lies within the file is collapsed.
  if (ftruncate(memory.get(), static_cast<off_t>(bytes)) != 0) return;
  madvise(mapping.data(), bytes, kCollapse);
}

void PlacePages(const Descriptor& memory, uint64_t bytes) {
  if (bytes < Mapping::kHugePage) return;
  const auto mapping = Mapping::Shared(memory.get(), bytes, Mapping::Protection::kReadWrite);
  if (!mapping.ok()) return;
  Interleave(*mapping);
  PreferHugePages(memory, *mapping);
}

}  // namespace

absl::StatusOr<Descriptor> CreateSharedMemory(const char* name, uint64_t bytes) {
  Descriptor memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (memory.valid()) PlacePages(memory, bytes);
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
