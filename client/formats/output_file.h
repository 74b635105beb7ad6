// Output that appears whole or not at all.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/descriptor.h"

namespace hetd::formats {

// Says, without creating anything, whether `path` can be written: its folder exists and is
// writable, and it is neither a folder nor read-only. The refusal is InvalidArgument.
absl::Status CheckOutputPath(const std::string& path);

// Bytes go to a hidden file beside `path`, which takes its place on commit and is removed on
// destruction otherwise. A killed process leaves that file behind, so check the path before a long
// computation and create the file after it.
//
// A replaced file keeps its permissions, and a symbolic link keeps pointing at the output. Pipes,
// devices and /dev/stdout cannot be replaced, and are written in place.
class OutputFile {
 public:
  static absl::StatusOr<OutputFile> Create(const std::string& path);

  // Brings all of `files` to the disk before it renames any, so a full disk changes no destination.
  // If one cannot take its name, those before it are taken back. Two files with one destination are
  // refused.
  static absl::Status CommitAll(absl::Span<OutputFile> files);

  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile();

  // As given to Create.
  const std::string& path() const { return path_; }

  // Buffered. A full disk is ResourceExhausted, here or on commit. After a failure, every later
  // write and the commit fail too.
  absl::Status Write(absl::string_view bytes);

  // Brings it to the disk and frees its descriptor, ahead of the commit.
  absl::Status Close();

  absl::Status Commit() { return CommitAll({this, 1}); }

 private:
  explicit OutputFile(std::string path);

  void WriteThrough(absl::string_view bytes);
  // Takes the destination's name. The file that had it, if any, becomes `temporary_`.
  absl::Status Install();
  void Uninstall();

  std::string path_;
  std::string destination_;  // `path_` with links resolved.
  std::string temporary_;    // Empty when writing in place, and once committed.
  Descriptor descriptor_;
  std::string pending_;
  absl::Status status_;
  bool is_closed_ = false;  // And yet to be committed.
};

}  // namespace hetd::formats
