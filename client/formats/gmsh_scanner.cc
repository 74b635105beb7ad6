#include "client/formats/gmsh_scanner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/formats/decimal.h"

namespace hetd::formats {

void GmshScanner::Fail(absl::string_view cause) {
  EndPlain();
  status_.Update(is_binary() ? file_.Refuse(absl::StrCat("in $", section_, ": ", cause))
                             : file_.RefuseLine(cause));
}

// Up to so many bytes, unread. There are none unless it stands between two lines of text.
absl::string_view GmshScanner::NextLines(size_t bytes) {
  EndPlain();
  if (!ok() || is_binary() || !absl::StripLeadingAsciiWhitespace(line_).empty()) return {};
  line_ = {};
  const absl::StatusOr<absl::string_view> text = file_.Peek(bytes);
  status_ = text.status();
  return text.value_or("");
}

// Passes some of those, up to the end of a number, and goes on by lines.
void GmshScanner::Pass(size_t bytes, int64_t lines) {
  file_.SkipText(bytes, lines);
  const auto rest = file_.ReadLine();
  status_ = rest.status();
  line_ = rest.value_or(std::nullopt).value_or("");
}

// Returns whether `plain_` has been given what follows.
bool GmshScanner::BeginPlain() {
  constexpr size_t kBytes = 1 << 16;
  const absl::string_view text = NextLines(kBytes);
  plain_ = PlainNumbers(text);
  return !text.empty();
}

void GmshScanner::EndPlain() {
  const PlainNumbers done = std::exchange(plain_, {});
  if (done.bytes_read() > 0) Pass(done.bytes_read(), done.lines_ended());
}

// It leaves `line_` empty at the end of the file.
void GmshScanner::SkipSpace() {
  EndPlain();
  while (ok() && (line_ = absl::StripLeadingAsciiWhitespace(line_)).empty()) {
    const auto line = file_.ReadLine();
    if (!line.ok()) status_ = line.status();
    if (!line.ok() || !*line) break;
    line_ = **line;
  }
}

// Empty at the end of the file.
absl::string_view GmshScanner::NextWord() {
  SkipSpace();
  if (!ok()) return {};
  const size_t length = std::ranges::find_if(line_, absl::ascii_isspace) - line_.begin();
  return std::exchange(line_, line_.substr(length)).substr(0, length);
}

absl::string_view GmshScanner::Word() {
  const absl::string_view word = NextWord();
  if (word.empty()) Fail(absl::StrCat("the file is truncated: $End", section_, " is missing"));
  return word;
}

absl::string_view GmshScanner::RestOfLine() {
  EndPlain();
  return absl::StripAsciiWhitespace(std::exchange(line_, {}));
}

std::string GmshScanner::OpenSection() {
  absl::string_view word = absl::StripPrefix(NextWord(), kByteOrderMark);
  const bool is_name = word.size() > 1 && word.size() < 64 && word[0] == '$' &&
                       std::ranges::all_of(word, absl::ascii_isgraph);
  if (!word.empty() && !is_name) {
    Fail("expected a section such as $MeshFormat, not " + Quote(word));
    return "";
  }
  return section_ = std::string(absl::StripPrefix(word, "$"));
}

void GmshScanner::CloseSection() {
  const absl::string_view word = Word();
  if (word != "$End" + section_) {
    Fail(absl::StrCat("expected $End", section_, " after what was declared, not ", Quote(word)));
  }
}

// Not by lines, since the section may hold binary data.
void GmshScanner::SkipSection() {
  const std::string end = "$End" + section_;
  if (!is_binary()) {
    while (ok() && Word() != end) line_ = {};
    return;
  }
  for (line_ = {}; ok();) {
    const absl::StatusOr<absl::string_view> bytes = file_.Peek(1 << 16);
    status_ = bytes.status();
    const size_t at = bytes.value_or("").find(end);
    if (at != absl::string_view::npos) {
      file_.Skip(at + end.size());
      return;
    }
    if (bytes.value_or("").size() <= end.size())
      Fail(absl::StrCat("the file is truncated: ", end, " is missing"));
    if (ok()) file_.Skip(bytes->size() - end.size());
  }
}

template <typename T>
T GmshScanner::Binary() {
  line_ = {};
  if (!ok()) return 0;
  const absl::StatusOr<absl::string_view> bytes = file_.Peek(sizeof(T));
  if (!bytes.ok() || bytes->size() < sizeof(T)) {
    status_ = bytes.status();
    Fail("the file is truncated");
    return 0;
  }
  std::array<char, sizeof(T)> raw;
  std::copy_n(bytes->data(), sizeof(T), raw.begin());
  if (is_swapped_) std::ranges::reverse(raw);
  file_.Skip(sizeof(T));
  return std::bit_cast<T>(raw);
}

void GmshScanner::BecomeBinary(int size_bytes) {
  EndPlain();
  size_bytes_ = size_bytes;
  const auto one = Binary<int32_t>();
  is_swapped_ = one == 1 << 24;
  if (one != 1 && !is_swapped_) Fail("the binary data is damaged, perhaps by a transfer as text");
}

int64_t GmshScanner::AnyInteger() {
  if (const std::optional<int64_t> plain = BeginPlain() ? plain_.Integer() : std::nullopt)
    return *plain;
  const absl::string_view word = Word();
  const std::optional<int64_t> value = ParseInteger(word);
  if (!value) Fail("expected a whole number, not " + Quote(word));
  return value.value_or(0);
}

int64_t GmshScanner::BinaryInt() { return Binary<int32_t>(); }

int64_t GmshScanner::AnySize() {
  const int64_t value = !is_binary()       ? TextInteger()
                        : size_bytes_ == 4 ? Binary<uint32_t>()
                                           : Binary<int64_t>();
  if (value < 0) Fail(absl::StrCat("a count or a tag cannot be ", value));
  return std::max<int64_t>(value, 0);
}

double GmshScanner::Real() {
  if (is_binary()) return Binary<double>();
  if (const std::optional<double> plain = plain_.Real()) return *plain;
  if (const std::optional<double> plain = BeginPlain() ? plain_.Real() : std::nullopt)
    return *plain;
  const absl::string_view word = Word();
  const std::optional<double> value = ParseReal(word);
  if (!value) Fail("expected a number, not " + Quote(word));
  return value.value_or(0);
}

}  // namespace hetd::formats
