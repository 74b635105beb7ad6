#include "kernels/backends/gpu/libraries.h"

#include <dlfcn.h>

#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hetd::gpu {

absl::StatusOr<SharedLibrary> OpenFirst(const Folders& folders,
                                        const std::vector<std::string>& sonames) {
  std::string reason = absl::StrCat("cannot find ", absl::StrJoin(sonames, " or "));
  for (const std::string& soname : sonames) {
    for (const std::filesystem::path folder : folders) {
      absl::StatusOr<SharedLibrary> library = SharedLibrary::Open(folder / soname);
      if (library.ok()) return library;
      // A library that is there and does not load has more to say.
      const absl::string_view cause = library.status().message();
      if (!absl::StrContains(cause, soname + ": cannot open shared object file: No such file")) {
        reason = std::string(cause);
      }
    }
  }
  return absl::NotFoundError(reason);
}

std::filesystem::path FileOf(const void* function) {
  Dl_info found{};
  std::error_code ignored;
  return dladdr(function, &found) != 0 ? std::filesystem::canonical(found.dli_fname, ignored) : "";
}

const absl::StatusOr<Library<BlasCalls>>& MathLibraries::blas() const {
  std::call_once(blas_once_, [this] {
    const absl::StatusOr<SharedLibrary> file = OpenFirst(folders_, names_.blas_sonames);
    blas_ = file.ok() ? BindBlas(*file, names_.blas_prefix, names_.blas_suffix) : file.status();
  });
  return blas_;
}

const absl::StatusOr<Library<SolverCalls>>& MathLibraries::solver() const {
  std::call_once(solver_once_, [this] {
    const absl::StatusOr<SharedLibrary> file = OpenFirst(folders_, names_.solver_sonames);
    solver_ = file.ok() ? BindSolver(*file, names_.solver_prefix) : file.status();
  });
  return solver_;
}

}  // namespace hetd::gpu
