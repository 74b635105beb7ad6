// Bytes that a loader or a compiler wants as a file.
#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/descriptor.h"
#include "base/shared_library.h"

namespace hetd::jit {

class MemoryFile {
 public:
  // Positioned at its start.
  static absl::StatusOr<MemoryFile> Create(absl::string_view bytes);

  int fd() const { return descriptor_.get(); }
  // Valid in this process, while the file lives.
  std::string path() const;

  // The loader knows a library by its path, so the descriptor stays open from here on.
  absl::StatusOr<SharedLibrary> LoadAsLibrary() &&;

 private:
  explicit MemoryFile(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  Descriptor descriptor_;
};

// Empty if it cannot be read.
std::string ReadWholeFile(const std::filesystem::path& path);

}  // namespace hetd::jit
