#include "kernels/backends/gpu/libraries.h"

#include <dlfcn.h>

#include <cstdlib>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"

namespace hetd::gpu {
namespace {

// Binds the symbols of one library, and keeps the first failure.
struct Binder {
  template <typename Function>
  void operator()(absl::string_view name, Function*& function) {
    status.Update(library.Bind(absl::StrCat(prefix, name, suffix), function));
  }

  SharedLibrary library;
  std::string prefix;
  std::string suffix;
  absl::Status status;
};

template <typename Real>
void BindCalls(Binder& bind, const std::string& letter, BlasCalls<Real>& calls) {
  bind(letter + "gemm", calls.gemm);
  bind(letter + "trsm", calls.trsm);
}

template <typename Real>
void BindCalls(Binder& bind, const std::string& letter, SolverCalls<Real>& calls) {
  bind(letter + "getrf_bufferSize", calls.getrf_work);
  bind(letter + "getrf", calls.getrf);
}

template <template <typename> typename Calls>
absl::StatusOr<Library<Calls>> Open(const Folders& folders, const std::vector<std::string>& sonames,
                                    const std::string& prefix, const std::string& suffix) {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary opened, OpenFirst(folders, sonames));
  Binder bind{opened, prefix, suffix};
  Library<Calls> library;
  bind("Create", library.create);
  bind("Destroy", library.destroy);
  bind("SetStream", library.set_stream);
  BindCalls(bind, "S", library.f32);
  BindCalls(bind, "D", library.f64);
  HETD_RETURN_IF_ERROR(bind.status);
  return library;
}

}  // namespace

Folders ToolkitFolders(std::initializer_list<const char*> variables, const char* usual_root,
                       const char* subfolder) {
  Folders folders = {""};
  for (const char* variable : variables) {
    const char* root = std::getenv(variable);
    if (root != nullptr && *root == '/') folders.push_back(absl::StrCat(root, "/", subfolder));
  }
  folders.push_back(absl::StrCat(usual_root, "/", subfolder));
  return folders;
}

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
    blas_ = Open<BlasCalls>(folders_, names_.blas_sonames, names_.blas_prefix, names_.blas_suffix);
  });
  return blas_;
}

const absl::StatusOr<Library<SolverCalls>>& MathLibraries::solver() const {
  std::call_once(solver_once_, [this] {
    solver_ = Open<SolverCalls>(folders_, names_.solver_sonames, names_.solver_prefix, "");
  });
  return solver_;
}

}  // namespace hetd::gpu
