#include "client/formats/decimal.h"

#include <array>
#include <charconv>
#include <cmath>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace hetd::formats {
namespace {

template <typename T>
bool ParseAll(absl::string_view text, T& value) {
  const char* const end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, value);
  return result.ec == std::errc() && result.ptr == end;
}

// std::from_chars takes no plus sign.
absl::string_view WithoutPlus(absl::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-' && text[1] != '+') text.remove_prefix(1);
  return text;
}

// Fortran marks an exponent with D or Q as well, and drops the letter to fit three digits.
std::string WithCExponent(absl::string_view text) {
  std::string result(text);
  if (const size_t letter = result.find_first_of("dDqQ"); letter != std::string::npos) {
    result[letter] = 'e';
  } else if (result.size() > 5 && absl::StrContains(result, '.')) {
    const size_t sign = result.size() - 4;
    if ((result[sign] == '+' || result[sign] == '-') && absl::ascii_isdigit(result[sign - 1])) {
      result.insert(sign, 1, 'e');
    }
  }
  return result;
}

}  // namespace

std::optional<double> ParseReal(absl::string_view text) {
  double value = 0;
  if (ParseAll(WithoutPlus(text), value)) [[likely]] {
    return value;
  }
  // Unlike std::from_chars, SimpleAtod gives a value when out of range. It also reads hexadecimal,
  // where a D is a digit, so that is kept from it.
  if (text.find_first_not_of("0123456789+-.eEdDqQ") != absl::string_view::npos ||
      !absl::SimpleAtod(WithCExponent(text), &value)) {
    return std::nullopt;
  }
  return value;
}

std::optional<int64_t> ParseInteger(absl::string_view text) {
  if (int64_t value = 0; ParseAll(WithoutPlus(text), value)) [[likely]] {
    return value;
  }
  const std::optional<double> real = ParseReal(text);
  return real ? ExactInteger(*real) : std::nullopt;
}

std::optional<int64_t> ExactInteger(double value) {
  if (std::abs(value) >= 0x1p53 || std::trunc(value) != value) return std::nullopt;
  return static_cast<int64_t>(value);
}

std::string FormatReal(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace hetd::formats
