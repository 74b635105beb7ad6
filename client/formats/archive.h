// Compressed files and archives, which libarchive unpacks as they are read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/descriptor.h"

namespace hetd::formats {

// A tar or zip archive, or a compressed file, which counts as an archive of one member. Errors name
// no path.
class Archive {
 public:
  // It may unpack to the larger of these: so many bytes, or so many times its own size.
  static constexpr int64_t kAlwaysAllowedBytes = int64_t{64} << 20;
  static constexpr int64_t kMaxRatio = 200;
  static constexpr size_t kMaxMembers = 10'000;
  static constexpr size_t kSignatureBytes = 262;

  struct Member {
    std::string name;
    int64_t bytes = 0;
    int64_t position = 0;  // Among all the entries, folders included.
  };

  // Whether a file that opens with `start`, of kSignatureBytes if it has so many, is one.
  static bool Recognises(absl::string_view start);

  // Unpacks all of `file` once and keeps none of it, so that a damaged file or one past the limits
  // is refused before anything is allocated for it. `file` must be seekable.
  static absl::StatusOr<std::unique_ptr<Archive>> Open(Descriptor file);
  ~Archive();

  // Its regular files, but for hidden ones.
  const std::vector<Member>& members() const { return members_; }
  // The member that the archive as a whole stands for: its only data file, or SuiteSparse's
  // NAME.mtx among NAME_b.mtx and the like.
  absl::StatusOr<const Member*> MainMember() const;

  // Goes to the start of one of members().
  absl::Status Select(const Member& member);
  // From the selected member. It returns 0 at the end.
  absl::StatusOr<size_t> ReadSome(absl::Span<char> bytes);

 private:
  class Decoder;

  explicit Archive(Descriptor file);
  absl::Status Rewind();
  absl::Status List();

  Descriptor file_;
  std::vector<Member> members_;
  std::unique_ptr<Decoder> decoder_;
};

// "a.stl" for "a.stl.gz" and "a.stl.zip", for those who tell a file's format by its name.
absl::string_view UnpackedName(absl::string_view path);

}  // namespace hetd::formats
