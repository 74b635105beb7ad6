// Whole files by descriptor: reading, writing and naming their contents.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct evp_md_ctx_st;

namespace hetd {

// Up to `most` bytes: fewer only at the end of the file.
absl::StatusOr<std::string> ReadAt(int file, uint64_t offset, size_t most);
// A full disk is ResourceExhausted.
absl::Status WriteAt(int file, uint64_t offset, absl::string_view bytes);

// Of a file with a key, a token or the like: at most 1 MiB. Errors name the path.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

// A failure for want of room on a disk, which can be told from other shortages within a process.
absl::Status DiskFullError(absl::string_view message);
bool IsDiskFull(const absl::Status& status);
// The kind of those for which a file has reached the process's limit on its size.
absl::Status FileTooLargeError(absl::string_view message);
bool IsFileTooLarge(const absl::Status& status);

// Brings a file, or a folder's entries, to the disk.
absl::Status Sync(const std::string& path);

// Digest, for bytes that come in parts.
class Digester {
 public:
  Digester();

  void Add(absl::string_view part);
  uint64_t bytes() const { return bytes_; }
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hash_;
  uint64_t bytes_ = 0;
};

struct Contents {
  std::string digest;  // As Digest gives it.
  uint64_t bytes = 0;
};
absl::StatusOr<Contents> ContentsOf(int file);

}  // namespace hetd
