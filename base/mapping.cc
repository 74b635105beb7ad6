#include "base/mapping.h"

#include <sys/mman.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"

namespace hetd {

absl::StatusOr<Mapping> Mapping::Shared(int fd, size_t size, Protection protection) {
  const int flags = protection == Protection::kReadOnly ? PROT_READ : PROT_READ | PROT_WRITE;
  void* data = mmap(nullptr, size, flags, MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) {
    const int error = errno;
    return absl::ErrnoToStatus(error,
                               absl::StrCat("cannot map ", ByteCount(static_cast<double>(size))));
  }
  return Mapping(data, size);
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Mapping::Prefault() const { madvise(data_, size_, MADV_POPULATE_WRITE); }

}  // namespace hetd
