// Reads numbers straight from a stretch of text, as long as they have the form that programs write:
// with single spaces between them, and lines that end in LF or CRLF, perhaps after one more space.
// At anything else, or near the end, it gives nothing and stays where it is.
#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <system_error>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace hetd::formats {

class PlainNumbers {
 public:
  PlainNumbers() = default;
  explicit PlainNumbers(absl::string_view text)
      : begin_(text.data()), at_(begin_), end_(begin_ + text.size()) {}

  // Of up to eight digits, which it converts all at once, and with no sign.
  [[gnu::always_inline]] std::optional<int64_t> Integer() {
    if (end_ - at_ < kLookahead || std::endian::native != std::endian::little) return std::nullopt;
    const auto [start, lines] = NextWord();
    uint64_t bytes = 0;
    std::memcpy(&bytes, start, sizeof(bytes));
    bytes ^= kEachByte * '0';
    const uint64_t are_others = (bytes | (bytes + kEachByte * (0x80 - 10))) & kEachByte * 0x80;
    const int digits = std::countr_zero(are_others) / 8;
    if (digits == 0 || !Accept(start + digits, lines)) return std::nullopt;
    bytes <<= 64 - 8 * digits;
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00FF00FF00FF00FF;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000FFFF0000FFFF;
    return (bytes * 10'000 + (bytes >> 32)) & 0xFFFFFFFF;
  }

  std::optional<double> Real() {
    if (end_ - at_ < kLookahead) return std::nullopt;
    const auto [start, lines] = NextWord();
    double value = 0;
    const auto [stop, error] = std::from_chars(start, end_, value);
    if (error != std::errc() || stop == end_ || !Accept(stop, lines)) return std::nullopt;
    return value;
  }

  // Up to the end of the last number.
  size_t bytes_read() const { return at_ - begin_; }
  int64_t lines_ended() const { return lines_; }

 private:
  static constexpr int kLookahead = 16;
  static constexpr uint64_t kEachByte = 0x0101010101010101;

  struct Start {
    const char* place;
    int lines;  // That end before it.
  };

  Start NextWord() const {
    const char* const at = at_ + (*at_ == ' ' ? 1 : 0);
    if (*at == '\n') return {at + 1, 1};
    return at[0] == '\r' && at[1] == '\n' ? Start{at + 2, 1} : Start{at, 0};
  }

  // Moves on to `stop`, if a word ends there.
  bool Accept(const char* stop, int lines) {
    if (*stop != ' ' && *stop != '\n' && *stop != '\r') return false;
    at_ = stop;
    lines_ += lines;
    return true;
  }

  const char *begin_ = nullptr, *at_ = nullptr, *end_ = nullptr;
  int64_t lines_ = 0;
};

// Whole lines of plain, finite numbers from the start of a text, read by several threads.
template <typename T>
class PlainRows {
 public:
  static constexpr size_t kPartBytes = 1 << 17, kMaxParts = 24;

  // Calls visit(row) on up to `most` rows of `width` numbers, in order. It stops a little before
  // any that are irregular, and before the end.
  void Read(absl::string_view text, int64_t most, int64_t width, const auto& visit) {
    Split(text);
    rows = lines = bytes = 0;
    for (const Part& part : absl::MakeSpan(parts_, part_count_)) {
      const int64_t count = std::ssize(part.numbers) / width;
      if (!part.is_plain || part.numbers.size() % width != 0 || rows + count > most) return;
      for (int64_t i = 0; i < count; ++i) visit(absl::MakeSpan(&part.numbers[i * width], width));
      rows += count;
      lines += part.lines;
      bytes = part.end;
    }
  }

  // What it has passed, up to the end of the last number.
  int64_t rows = 0, lines = 0, bytes = 0;

 private:
  struct Part {
    size_t end;
    std::vector<T> numbers;
    int64_t lines;
    bool is_plain;
  };

  void Split(absl::string_view text);
  static void Fill(absl::string_view text, size_t first, Part& part);

  Part parts_[kMaxParts];
  size_t part_count_ = 0;
};

}  // namespace hetd::formats
