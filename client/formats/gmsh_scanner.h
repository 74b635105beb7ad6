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

  // Calls visit(row) on some of the next `rows` rows of `width` sizes or reals, and returns how
  // many that leaves. It is much faster than one number at a time, and takes most of a long text.
  template <typename T>
  int64_t TakeRows(int64_t rows, int64_t width, const auto& visit) {
    constexpr int64_t kMinRows = 1 << 15;
    PlainRows<T> plain;
    // What lies beyond the rows would be parsed in vain, so it goes by their length so far.
    for (int64_t row_bytes = 2 * width; rows >= kMinRows; rows -= plain.rows) {
      const int64_t most = plain.kMaxParts * plain.kPartBytes;
      plain.Read(NextLines(rows < most / row_bytes ? rows * row_bytes : most), rows, width, visit);
      if (plain.rows == 0) break;
      Pass(plain.bytes, plain.lines);
      row_bytes = plain.bytes / plain.rows;
    }
    return rows;
  }

  // How many more numbers are worth making room for, whatever a count in the file claims.
  int64_t MaxNumbers() const {
    return std::min<int64_t>(file_.remaining().value_or(0) / 2, 1 << 26);
  }

 private:
  int64_t AnyInteger();
  int64_t BinaryInt();
  int64_t AnySize();
  absl::string_view NextLines(size_t bytes);
  void Pass(size_t bytes, int64_t lines);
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
