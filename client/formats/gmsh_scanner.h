// The words and numbers of a Gmsh file. After the first mistake, it gives zeros and keeps the
// cause.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/formats/input_file.h"
#include "client/formats/plain_numbers.h"

namespace hetd::formats {

class GmshScanner {
 public:
  explicit GmshScanner(InputFile& file) : file_(file) {}

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  // Adds the place: a line, or in a binary file the section.
  void Fail(absl::string_view cause);

  // The name of the next section, or nothing at the end of the file.
  std::string OpenSection();
  void CloseSection();
  void SkipSection();

  // Text, in any file. A view lasts until the next call.
  absl::string_view Word();
  absl::string_view RestOfLine();
  int64_t TextInteger() {
    const std::optional<int64_t> plain = plain_.Integer();
    return plain ? *plain : AnyInteger();
  }

  // Reads the mark that tells a binary file's byte order.
  void BecomeBinary(int size_bytes);
  bool is_binary() const { return size_bytes_ != 0; }

  // Text or binary, as the file is. The last is a size_t, and never negative.
  int64_t Int() { return is_binary() ? BinaryInt() : TextInteger(); }
  double Real();
  int64_t Size() {
    const std::optional<int64_t> plain = plain_.Integer();
    return plain ? *plain : AnySize();
  }
  // So many of the last kind.
  void Sizes(absl::Span<int64_t> sizes) {
    PlainNumbers plain = plain_;  // A copy stays in registers.
    for (int64_t& size : sizes) {
      if (const std::optional<int64_t> number = plain.Integer()) [[likely]] {
        size = *number;
        continue;
      }
      plain_ = plain;
      size = AnySize();
      plain = plain_;
    }
    plain_ = plain;
  }

  // How many more numbers are worth making room for, whatever a count in the file claims.
  int64_t MaxNumbers() const {
    return std::min<int64_t>(file_.remaining().value_or(0) / 2, 1 << 26);
  }

 private:
  int64_t AnyInteger();
  int64_t BinaryInt();
  int64_t AnySize();
  bool BeginPlain();
  void EndPlain();
  void SkipSpace();
  absl::string_view NextWord();
  template <typename T>
  T Binary();

  InputFile& file_;
  absl::Status status_;
  // It reads through the first where it can. The second is then empty, and otherwise what is left
  // of a line.
  PlainNumbers plain_;
  absl::string_view line_;
  std::string section_;
  int size_bytes_ = 0;
  bool is_swapped_ = false;
};

}  // namespace hetd::formats
