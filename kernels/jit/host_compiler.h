// The node's C++ compiler, which makes shared libraries for this very processor.
#pragma once

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/jit/disk_cache.h"

namespace hetd::jit {

class HostCompiler {
 public:
  // The first `c++` on PATH, or in /usr/bin, that this process may read. It runs nothing.
  static absl::StatusOr<HostCompiler> Find(DiskCache cache);

  // The library's bytes. An error in `code` is InvalidArgument, with the compiler's messages.
  absl::StatusOr<std::string> Compile(absl::string_view code) const;

 private:
  HostCompiler(std::string program, std::string identity, DiskCache cache)
      : program_(std::move(program)), identity_(std::move(identity)), cache_(std::move(cache)) {}

  absl::StatusOr<std::string> Run(absl::string_view code) const;

  std::string program_;
  std::string identity_;  // Of the compiler, its options and the processor.
  DiskCache cache_;
};

}  // namespace hetd::jit
