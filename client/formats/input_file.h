// Forward-only, buffered reading of a file or a pipe, packed or not, and the wording of refusals.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/descriptor.h"

namespace hetd::formats {

// Some editors begin a text file with it.
inline constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

class Archive;

// Text from a file as it may appear in a message: in quotes, escaped and cut short.
std::string Quote(absl::string_view text);

// A view that a method returns is valid until the next call that reads.
class InputFile {
 public:
  static constexpr size_t kMaxLineBytes = size_t{1} << 20;

  // A compressed file or an archive is read as its main member.
  static absl::StatusOr<InputFile> Open(const std::string& path);
  // Leaves an archive as it is, for a caller who chooses among its members.
  static absl::StatusOr<InputFile> OpenPacked(const std::string& path);

  // Null if the file is not packed.
  const Archive* archive() const { return archive_.get(); }
  // Each goes to the start of a member. The first does nothing to a file that is not packed.
  absl::Status SelectMainMember();
  absl::Status SelectMember(size_t index);

  const std::string& path() const { return path_; }

  // How many bytes have not been consumed. Unknown for a pipe that has not ended.
  std::optional<int64_t> remaining() const;

  // Whether fewer than `bytes` remain, for refusing a declared size before memory is taken for it.
  // Of a pipe it looks at the next 16 MiB.
  absl::StatusOr<bool> EndsWithin(int64_t bytes);

  // The next `count` bytes, or fewer at the end of the file, without consuming them.
  absl::StatusOr<absl::string_view> Peek(size_t count);

  // Consumes `count` of the bytes that Peek returned.
  void Skip(size_t count) { begin_ += count; }
  // The same for text in which so many lines end.
  void SkipText(size_t count, int64_t lines) {
    Skip(count);
    line_ += lines;
  }

  // Returns how many bytes it read, which is less than asked only at the end of the file.
  absl::StatusOr<size_t> Read(absl::Span<char> bytes);

  // The next line without the LF, CRLF or bare CR that ends it, or nothing at the end of the file.
  absl::StatusOr<std::optional<absl::string_view>> ReadLine();

  // Shows `tap` every byte that has not been consumed yet, once and in order, as it is read.
  void Tap(std::function<void(absl::string_view)> tap) {
    tap_ = std::move(tap);
    tap_(buffered());
  }

  // "PATH: cause", and "PATH: line N: cause" for the last line read.
  absl::Status Refuse(absl::string_view cause) const;
  absl::Status RefuseLine(absl::string_view cause) const;

 private:
  InputFile(std::string path, Descriptor descriptor, std::optional<int64_t> size);

  absl::string_view buffered() const { return {buffer_.data() + begin_, end_ - begin_}; }
  absl::StatusOr<size_t> ReadSome(absl::Span<char> bytes);
  absl::StatusOr<Descriptor> TakeSeekable();

  std::string path_;
  Descriptor descriptor_;  // Or else the archive's selected member.
  std::shared_ptr<Archive> archive_;
  std::string member_;             // For refusals, if there are several.
  std::optional<int64_t> unread_;  // Not yet taken from the descriptor.
  bool at_end_ = false;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  int64_t line_ = 0;
  std::function<void(absl::string_view)> tap_;
};

// All of a file. One of more than `limit` bytes is refused with `why_limited` as the cause.
absl::StatusOr<std::string> ReadWhole(const std::string& path, size_t limit,
                                      absl::string_view why_limited);
// The same without a byte order mark, and with LF for every line end.
absl::StatusOr<std::string> ReadWholeText(const std::string& path, size_t limit,
                                          absl::string_view why_limited);

}  // namespace hetd::formats
