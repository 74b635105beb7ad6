#include "client/formats/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"

namespace hetd::formats {
namespace {

constexpr size_t kBlockBytes = size_t{64} << 10;

absl::Status CannotRead(const std::string& path, int error) {
  return {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kInvalidArgument,
          absl::StrCat(path, ": cannot be read: ", std::generic_category().message(error))};
}

}  // namespace

std::string Quote(absl::string_view text) {
  constexpr size_t kMaxBytes = 48;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kMaxBytes)),
                      text.size() > kMaxBytes ? "...\"" : "\"");
}

absl::StatusOr<InputFile> InputFile::Open(const std::string& path) {
  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info{};
  if (!descriptor.valid() || fstat(descriptor.get(), &info) != 0) return CannotRead(path, errno);
  return InputFile(path, std::move(descriptor),
                   S_ISREG(info.st_mode) ? std::optional<int64_t>(info.st_size) : std::nullopt);
}

InputFile::InputFile(std::string path, Descriptor descriptor, std::optional<int64_t> size)
    : path_(std::move(path)), descriptor_(std::move(descriptor)), unread_(size) {}

std::optional<int64_t> InputFile::remaining() const {
  if (!unread_) return std::nullopt;
  return *unread_ + static_cast<int64_t>(buffered().size());
}

absl::StatusOr<size_t> InputFile::ReadSome(absl::Span<char> bytes) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_.get(), bytes.data(), bytes.size()));
  if (count < 0) return CannotRead(path_, errno);
  at_end_ = count == 0;
  if (unread_) *unread_ -= count;
  return static_cast<size_t>(count);
}

absl::StatusOr<absl::string_view> InputFile::Peek(size_t count) {
  if (buffered().size() < count) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    if (buffer_.size() < count) buffer_.resize(count + kBlockBytes);
    while (end_ < count && !at_end_) {
      HETD_ASSIGN_OR_RETURN(const size_t added,
                            ReadSome({buffer_.data() + end_, buffer_.size() - end_}));
      end_ += added;
    }
  }
  return buffered().substr(0, count);
}

absl::StatusOr<size_t> InputFile::Read(absl::Span<char> bytes) {
  size_t done = buffered().copy(bytes.data(), bytes.size());
  Skip(done);
  while (done < bytes.size() && !at_end_) {
    HETD_ASSIGN_OR_RETURN(const size_t added, ReadSome(bytes.subspan(done)));
    done += added;
  }
  return done;
}

absl::StatusOr<std::optional<absl::string_view>> InputFile::ReadLine() {
  size_t length = buffered().find('\n');
  while (length == absl::string_view::npos && !at_end_ && buffered().size() <= kMaxLineBytes) {
    const size_t searched = buffered().size();
    HETD_RETURN_IF_ERROR(Peek(searched + 1).status());
    length = buffered().find('\n', searched);
  }
  if (buffered().empty()) return std::nullopt;
  ++line_;
  const absl::string_view line = buffered().substr(0, length);
  if (line.size() > kMaxLineBytes) {
    return RefuseLine("the line is longer than the limit of " + ByteCount(kMaxLineBytes));
  }
  Skip(std::min(line.size() + 1, buffered().size()));
  return line;
}

absl::Status InputFile::Refuse(absl::string_view cause) const {
  return absl::InvalidArgumentError(absl::StrCat(path_, ": ", cause));
}

absl::Status InputFile::RefuseLine(absl::string_view cause) const {
  return Refuse(absl::StrCat("line ", line_, ": ", cause));
}

absl::StatusOr<std::string> ReadWhole(const std::string& path, size_t limit,
                                      absl::string_view why_limited) {
  HETD_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  std::string text;
  std::string chunk(64 << 10, '\0');
  while (text.size() <= limit) {
    HETD_ASSIGN_OR_RETURN(const size_t count, file.Read(absl::MakeSpan(chunk)));
    if (count == 0) return text;
    text.append(chunk, 0, count);
  }
  return file.Refuse(why_limited);
}

}  // namespace hetd::formats
