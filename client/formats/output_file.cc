#include "client/formats/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace hetd::formats {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferBytes = size_t{256} << 10, kWritebackBytes = size_t{4} << 20;

absl::Status Refuse(const std::string& path, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(path, ": cannot be written: ", cause));
}

absl::Status CannotWrite(const std::string& path, int error) {
  const absl::Status refusal = Refuse(path, std::generic_category().message(error));
  if (error == EFBIG) return FileTooLargeError(refusal.message());
  return error == ENOSPC || error == EDQUOT ? DiskFullError(refusal.message()) : refusal;
}

// The file that the output replaces or creates. Empty if `path` is to be written in place.
absl::StatusOr<fs::path> FindDestination(const std::string& path) {
  if (path.empty()) return absl::InvalidArgumentError("the name of an output is empty");
  struct stat info{};
  if (stat(path.c_str(), &info) == 0) {
    if (S_ISDIR(info.st_mode)) return Refuse(path, "it is a folder");
    if (access(path.c_str(), W_OK) != 0) return CannotWrite(path, errno);
    // These names may lead to a regular file, but one that the shell holds open.
    const bool inherited = absl::StartsWith(path, "/dev/std") || absl::StartsWith(path, "/dev/fd/");
    if (inherited || !S_ISREG(info.st_mode)) return fs::path();
  } else if (errno != ENOENT) {
    return CannotWrite(path, errno);
  }

  // The last link is followed by hand because its target may not exist yet. A cycle failed above.
  std::error_code error;
  fs::path target = fs::path(".") / path;
  while (fs::is_symlink(target, error)) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  const fs::path folder = fs::canonical(target.parent_path(), error);
  if (error) return Refuse(path, "its folder does not exist");
  if (access(folder.c_str(), W_OK | X_OK) != 0) return Refuse(path, "its folder is not writable");
  return folder / target.filename();
}

}  // namespace

absl::Status CheckOutputPath(const std::string& path) { return FindDestination(path).status(); }

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path) {
  HETD_ASSIGN_OR_RETURN(const fs::path destination, FindDestination(path));
  OutputFile file(path);
  if (destination.empty()) {
    file.descriptor_ = Descriptor(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file.descriptor_.valid()) return CannotWrite(path, errno);
    return file;
  }

  file.destination_ = destination;
  // Not mkstemp, which would ignore the umask.
  for (static std::atomic<int64_t> attempts = 0; !file.descriptor_.valid();) {
    const fs::path name =
        destination.parent_path() / absl::StrCat(".het-", getpid(), "-", attempts++);
    file.descriptor_ =
        Descriptor(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file.descriptor_.valid()) {
      file.temporary_ = name;
    } else if (errno != EEXIST) {
      return CannotWrite(path, errno);
    }
  }
  if (struct stat replaced{}; stat(destination.c_str(), &replaced) == 0) {
    // Some file systems have no permissions to set, which is no reason to lose the result.
    fchmod(file.descriptor_.get(), replaced.st_mode & 0777);
  }
  return file;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {}

OutputFile::OutputFile(OutputFile&& other) noexcept
    : path_(std::move(other.path_)),
      destination_(std::move(other.destination_)),
      temporary_(std::exchange(other.temporary_, {})),
      descriptor_(std::move(other.descriptor_)),
      pending_(std::move(other.pending_)),
      status_(std::move(other.status_)),
      is_closed_(other.is_closed_) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status OutputFile::Write(absl::string_view bytes) {
  if (pending_.size() + bytes.size() > kBufferBytes) {
    WriteThrough(pending_);
    pending_.clear();
  }
  if (bytes.size() > kBufferBytes) {
    WriteThrough(bytes);
  } else {
    pending_.append(bytes.data(), bytes.size());
  }
  return status_;
}

void OutputFile::WriteThrough(absl::string_view bytes) {
  while (status_.ok() && !bytes.empty()) {
    const ssize_t count =
        write(descriptor_.get(), bytes.data(), std::min(bytes.size(), kWritebackBytes));
    if (count >= 0) {
      bytes.remove_prefix(count);
      // The disk then works meanwhile, and leaves little for Close to wait for.
      if (count == kWritebackBytes) sync_file_range(descriptor_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    } else if (errno != EINTR) {
      status_ = CannotWrite(path_, errno);
    }
  }
}

absl::Status OutputFile::Close() {
  WriteThrough(std::exchange(pending_, {}));
  HETD_RETURN_IF_ERROR(status_);
  // A network file system may report a full disk as late as this.
  if ((!temporary_.empty() && fsync(descriptor_.get()) != 0) || close(descriptor_.Release()) != 0) {
    status_ = CannotWrite(path_, errno);
    return status_;
  }
  status_ = absl::FailedPreconditionError(path_ + ": the output is closed");
  is_closed_ = true;
  return absl::OkStatus();
}

absl::Status OutputFile::CommitAll(absl::Span<OutputFile> files) {
  std::set<std::string> destinations;
  for (OutputFile& file : files) {
    if (!file.destination_.empty() && !destinations.insert(file.destination_).second) {
      return Refuse(file.path_, "two outputs have this name");
    }
    if (!file.is_closed_) HETD_RETURN_IF_ERROR(file.Close());
    file.is_closed_ = false;
  }
  for (size_t i = 0; i < files.size(); ++i) {
    absl::Status status = files[i].Install();
    if (status.ok()) continue;
    while (i > 0) files[--i].Uninstall();
    return status;
  }
  for (OutputFile& file : files) {
    if (!file.temporary_.empty()) unlink(std::exchange(file.temporary_, {}).c_str());
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Install() {
  if (destination_.empty()) return absl::OkStatus();
  const char* const destination = destination_.c_str();
  struct stat replaced{};
  const bool replaces = lstat(destination, &replaced) == 0;
  if (replaces && S_ISDIR(replaced.st_mode)) return Refuse(path_, "it is a folder");
  std::string kept;
  if (replaces) {
    if (renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, destination, RENAME_EXCHANGE) == 0)
      return absl::OkStatus();
    // Not every file system can exchange names: NFS cannot. A second link keeps the name in use.
    const bool is_unsupported = errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP;
    kept = temporary_ + "-old";
    if (!is_unsupported ||
        (link(destination, kept.c_str()) != 0 && std::rename(destination, kept.c_str()) != 0)) {
      return CannotWrite(path_, errno);
    }
  }
  if (std::rename(temporary_.c_str(), destination) != 0) {
    const int error = errno;
    // Between two links to one file, rename does nothing.
    if (replaces && std::rename(kept.c_str(), destination) == 0) unlink(kept.c_str());
    return CannotWrite(path_, error);
  }
  temporary_ = kept;
  return absl::OkStatus();
}

void OutputFile::Uninstall() {
  if (destination_.empty()) return;
  if (temporary_.empty()) {
    unlink(destination_.c_str());
  } else {
    // Should this fail, the old file stays under its hidden name and is not lost.
    std::rename(std::exchange(temporary_, {}).c_str(), destination_.c_str());
  }
}

}  // namespace hetd::formats
