// Finding and opening a vendor's libraries.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/shared_library.h"
#include "kernels/backends/gpu/blas_calls.h"

namespace hetd::gpu {

// Where to look for a library, in order. An empty entry stands for the dynamic loader's own search.
using Folders = std::vector<std::string>;

// The first of `sonames` that is in any of the folders. Fails with NotFound.
absl::StatusOr<SharedLibrary> OpenFirst(const Folders& folders,
                                        const std::vector<std::string>& sonames);

// The file that holds a function, with links resolved.
std::filesystem::path FileOf(const void* function);

// A vendor's BLAS and solver. They are hundreds of megabytes, so each is opened on first use.
// Thread-safe.
class MathLibraries {
 public:
  struct Names {
    std::vector<std::string> blas_sonames;
    std::string blas_prefix;
    std::string blas_suffix;
    std::vector<std::string> solver_sonames;
    std::string solver_prefix;
    BlasEnums enums;
  };

  MathLibraries(Folders folders, Names names)
      : folders_(std::move(folders)), names_(std::move(names)) {}

  const absl::StatusOr<Library<BlasCalls>>& blas() const;
  const absl::StatusOr<Library<SolverCalls>>& solver() const;
  const Names& names() const { return names_; }

 private:
  const Folders folders_;
  const Names names_;
  mutable std::once_flag blas_once_;
  mutable std::once_flag solver_once_;
  mutable absl::StatusOr<Library<BlasCalls>> blas_;
  mutable absl::StatusOr<Library<SolverCalls>> solver_;
};

}  // namespace hetd::gpu
