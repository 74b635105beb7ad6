#include "server/store/verifier.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/files.h"

namespace hetd::store {
namespace {

namespace fs = std::filesystem;

constexpr double kTrustSeconds = 600;
// Smaller files cost little to read each time.
constexpr off_t kMinTrusted = 1 << 20;

// Empty for a file that is small or missing.
std::string StampOf(const fs::path& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0 || info.st_size < kMinTrusted) return "";
  return absl::StrCat(path.string(), " ", info.st_ino, " ", info.st_mtim.tv_sec, ".",
                      info.st_mtim.tv_nsec);
}

}  // namespace

absl::Status VerifyFile(const Layout::File& file) {
  const Descriptor opened(open(file.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!opened.valid()) return absl::ErrnoToStatus(errno, file.path.string());
  const absl::StatusOr<Contents> contents = ContentsOf(opened.get());
  if (contents.ok() && contents->digest == file.digest) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      file.path.string(),
      " is damaged: ", contents.ok() ? "it does not match its name" : contents.status().message()));
}

absl::Status Verifier::Verify(uid_t user, const std::string& digest) {
  const fs::path path = layout_.file(user, digest);
  {
    const std::lock_guard lock(mutex_);
    const auto known = trusted_.find(StampOf(path));
    if (known != trusted_.end() && SteadySeconds() < known->second) return absl::OkStatus();
  }
  absl::Status status = VerifyFile({path, user, digest});
  if (status.ok()) Trust(user, digest);
  if (!absl::IsDataLoss(status)) return absl::IsNotFound(status) ? absl::OkStatus() : status;
  const fs::path aside = layout_.root / "damaged-files";
  std::error_code ignored;
  fs::create_directory(aside, ignored);
  fs::rename(path, aside / absl::StrCat(user, "-", digest), ignored);
  return status;
}

void Verifier::Trust(uid_t user, const std::string& digest) {
  const std::string stamp = StampOf(layout_.file(user, digest));
  if (stamp.empty()) return;
  const double now = SteadySeconds();
  const std::lock_guard lock(mutex_);
  std::erase_if(trusted_, [&](const auto& entry) { return entry.second <= now; });
  trusted_[stamp] = now + kTrustSeconds;
}

}  // namespace hetd::store
