// Numbers in the small text files of /proc and /sys/fs/cgroup.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"

namespace hetd::limits {

// Nothing if the file is missing, or holds a word such as "max".
inline std::optional<int64_t> NumberIn(const std::filesystem::path& file) {
  int64_t number = 0;
  return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

// A file with lines such as "anon 4096" or "RssAnon:   4 kB".
class Table {
 public:
  explicit Table(const std::filesystem::path& file) : text_(ReadSmallFile(file).value_or("")) {}

  // In bytes if it is a size, and 0 if there is no such line.
  int64_t operator[](absl::string_view key) const {
    // A process's name comes first in its status, and may hold anything but a line's end.
    for (absl::string_view line : absl::StrSplit(text_, '\n')) {
      if (!absl::ConsumePrefix(&line, key) || line.find_first_of(": ") != 0) continue;
      const int64_t unit = absl::ConsumeSuffix(&line, "kB") ? 1024 : 1;
      if (int64_t number = 0; absl::SimpleAtoi(line.substr(1), &number)) return number * unit;
    }
    return 0;
  }

 private:
  std::string text_;
};

}  // namespace hetd::limits
