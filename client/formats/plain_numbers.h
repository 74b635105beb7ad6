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

#include "absl/strings/string_view.h"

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

}  // namespace hetd::formats
