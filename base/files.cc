#include "base/files.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "absl/strings/escaping.h"
#include "base/descriptor.h"
#include "base/digest.h"
#include "base/status_macros.h"

namespace hetd {
namespace {

constexpr char kDiskFull[] = "hetd/disk-full", kFileTooLarge[] = "hetd/file-too-large";

}  // namespace

absl::StatusOr<std::string> ReadAt(int file, uint64_t offset, size_t most) {
  std::string bytes(most, '\0');
  const ssize_t count =
      TEMP_FAILURE_RETRY(pread(file, bytes.data(), most, static_cast<off_t>(offset)));
  if (count < 0) return absl::ErrnoToStatus(errno, "cannot read");
  bytes.resize(count);
  return bytes;
}

absl::Status WriteAt(int file, uint64_t offset, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot write");
    bytes.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  constexpr size_t kMaxBytes = 1 << 20;
  std::ifstream file(path);
  std::string bytes;
  for (char block[4096]; file && bytes.size() <= kMaxBytes; bytes.append(block, file.gcount()))
    file.read(block, sizeof block);
  if (file.eof()) return bytes;
  return absl::ErrnoToStatus(file ? EFBIG : errno, path);
}

absl::Status DiskFullError(absl::string_view message) {
  absl::Status status = absl::ResourceExhaustedError(message);
  status.SetPayload(kDiskFull, {});
  return status;
}

bool IsDiskFull(const absl::Status& status) { return status.GetPayload(kDiskFull).has_value(); }

absl::Status FileTooLargeError(absl::string_view message) {
  absl::Status status = DiskFullError(message);
  status.SetPayload(kFileTooLarge, {});
  return status;
}

bool IsFileTooLarge(const absl::Status& status) {
  return status.GetPayload(kFileTooLarge).has_value();
}

absl::Status Sync(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.valid() && fsync(file.get()) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write");
}

Digester::Digester() : hash_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  EVP_DigestInit(hash_.get(), EVP_sha256());
}

void Digester::Add(absl::string_view part) {
  EVP_DigestUpdate(hash_.get(), part.data(), part.size());
  bytes_ += part.size();
}

std::string Digester::Finish() {
  std::string digest(kDigestLength / 2, '\0');
  EVP_DigestFinal(hash_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString(digest);
}

absl::StatusOr<Contents> ContentsOf(int file) {
  for (Digester digester;;) {
    HETD_ASSIGN_OR_RETURN(const std::string block, ReadAt(file, digester.bytes(), 64 << 10));
    if (block.empty()) return Contents{digester.Finish(), digester.bytes()};
    digester.Add(block);
  }
}

}  // namespace hetd
