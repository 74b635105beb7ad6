#include "client/formats/plain_numbers.h"

#include <cmath>
#include <type_traits>
#include <utility>

#include "base/short_threads.h"

namespace hetd::formats {

// A part ends with the last word of a line.
template <typename T>
void PlainRows<T>::Split(absl::string_view text) {
  constexpr int kMaxThreads = 8;
  part_count_ = 0;
  for (size_t first = 0; part_count_ < kMaxParts; first = parts_[part_count_++].end) {
    const size_t feed = text.find('\n', first + kPartBytes);
    if (feed == absl::string_view::npos) break;
    parts_[part_count_].end = text.find_last_not_of(" \r\n", feed) + 1;
    if (parts_[part_count_].end <= first) break;
  }
  ForEachInThreads(part_count_, kMaxThreads,
                   [&](int64_t i) { Fill(text, i == 0 ? 0 : parts_[i - 1].end, parts_[i]); });
}

template <typename T>
void PlainRows<T>::Fill(absl::string_view text, size_t first, Part& part) {
  std::vector<T> numbers = std::move(part.numbers);  // Neighbouring parts share a cache line.
  numbers.clear();
  const size_t size = part.end - first;
  PlainNumbers plain(text.substr(first));
  bool is_plain = true;
  while (is_plain && plain.bytes_read() < size) {
    if constexpr (std::is_integral_v<T>) {
      const std::optional<int64_t> number = plain.Integer();
      is_plain = number.has_value();
      numbers.push_back(static_cast<T>(number.value_or(0)));
    } else {
      is_plain = std::isfinite(numbers.emplace_back(plain.Real().value_or(NAN)));
    }
  }
  part = {part.end, std::move(numbers), plain.lines_ended(), is_plain};
}

template class PlainRows<int64_t>;
template class PlainRows<double>;

}  // namespace hetd::formats
