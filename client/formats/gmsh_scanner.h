// The words and numbers of a Gmsh file. After the first mistake, it gives zeros and keeps the
// cause.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/formats/input_file.h"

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
  int64_t TextInteger();

  // Reads the mark that tells a binary file's byte order.
  void BecomeBinary(int size_bytes);
  bool is_binary() const { return size_bytes_ != 0; }

  // Text or binary, as the file is. The last is a size_t, and never negative.
  int64_t Int();
  double Real();
  int64_t Size();

 private:
  void SkipSpace();
  absl::string_view NextWord();
  template <typename T>
  T Binary();

  InputFile& file_;
  absl::Status status_;
  absl::string_view line_;  // What is left of it.
  std::string section_;
  int size_bytes_ = 0;
  bool is_swapped_ = false;
};

}  // namespace hetd::formats
