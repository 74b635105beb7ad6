// Device source, compiled for the host by `c++` behind a shim for its dialect, and its kernels.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/shared_library.h"
#include "tests/doubles/engine/abi.h"

namespace hetd::doubles {

enum class Dialect { kCuda, kHip, kOpenCl, kOpenClWithoutF64 };

struct Grid {
  std::array<unsigned, 3> groups = {1, 1, 1};
  std::array<unsigned, 3> group_size = {1, 1, 1};
};

// A value, good for the life of the process.
class Kernel {
 public:
  Kernel(std::string name, const abi::Entry& entry) : name_(std::move(name)), entry_(&entry) {}

  const std::string& name() const { return name_; }
  absl::Span<const abi::Parameter> parameters() const {
    return {entry_->parameters, entry_->parameter_count};
  }
  // Runs the whole grid on this thread, given addresses that the host can use.
  void Run(const Grid& grid, void* const* arguments) const;

 private:
  std::string name_;
  const abi::Entry* entry_;
};

// A value, good for the life of the process.
class Module {
 public:
  // Machine code as text, for a compiler's double to return. A bad source is InvalidArgument, with
  // the compiler's log as the whole message. Results are kept under TMPDIR.
  static absl::StatusOr<std::string> Compile(absl::string_view source, Dialect dialect);
  // For a driver's double.
  static absl::StatusOr<Module> Load(absl::string_view binary);

  // NotFound also for a CUDA or HIP kernel that is not extern "C", as on a real driver.
  absl::StatusOr<Kernel> Find(const std::string& name) const;

 private:
  explicit Module(SharedLibrary library) : library_(std::move(library)) {}

  SharedLibrary library_;
};

}  // namespace hetd::doubles
