#include "server/store/ballast.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "server/limits/reserve.h"

namespace hetd::store {
namespace {

constexpr int64_t kLeast = 4 << 20, kMost = 1 << 30;
constexpr int64_t kMinPart = 128 << 10;

int64_t SizeOf(const std::filesystem::path& path) {
  std::error_code missing;
  const uintmax_t bytes = std::filesystem::file_size(path, missing);
  return missing ? 0 : static_cast<int64_t>(bytes);
}

}  // namespace

// One transaction may rewrite every page, first in the log and then in the main file.
int64_t Ballast::bytes() const {
  return std::min({kLeast * (1 + 2 * SizeOf(layout_.database()) / kLeast), kMost,
                   limits::DiskSupply(layout_.root).total / 8});
}

absl::Status Ballast::Fill() {
  const int64_t wanted = bytes();
  if (filled_ >= wanted) return absl::OkStatus();
  const Descriptor file(open(layout_.ballast().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  const int error = file.valid() ? posix_fallocate(file.get(), 0, wanted) : errno;
  if (error == ENOSPC || error == EDQUOT) return DiskFullError("the node's disk is full");
  if (error == 0) filled_ = wanted;
  return absl::ErrnoToStatus(error, layout_.ballast().string());
}

bool Ballast::Shed() {
  filled_ = 0;
  const int64_t held = SizeOf(layout_.ballast());
  const int64_t kept = std::max<int64_t>(held - std::max(held / 8, kMinPart), 0);
  // Some file systems free blocks only as they commit.
  return held > 0 && truncate(layout_.ballast().c_str(), kept) == 0 && Sync(layout_.ballast()).ok();
}

}  // namespace hetd::store
