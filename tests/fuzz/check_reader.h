// What must hold of the readers, whatever the bytes.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/descriptor.h"

namespace hetd::test {

// Prints `claim` and aborts unless it `holds`.
void Require(bool holds, absl::string_view claim);

void CheckRefusal(const absl::Status& status, const std::string& path);
// Of the answer to a request of at most `bytes`, which may be OK.
void CheckClientRefusal(const absl::Status& status, size_t bytes);

// A file that lives in memory as long as this object.
class MemoryFile {
 public:
  explicit MemoryFile(absl::string_view bytes);
  std::string path() const;

 private:
  Descriptor descriptor_;
};

// Reads `file` into every element type. Aborts unless each result is a short, printable refusal
// that names the file, or a finite matrix that agrees with the others and spares its padding.
void CheckMatrixReader(const MemoryFile& file);

}  // namespace hetd::test
