// Finding a vendor's libraries, and the tables of its BLAS and its solver.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/shared_library.h"
#include "kernels/backends/gpu/driver.h"

namespace hetd::gpu {

// Where to look for a library, in order. An empty entry stands for the dynamic loader's own search.
using Folders = std::vector<std::string>;

// The loader's search, then `subfolder` of the root that each variable names, then of `usual_root`.
Folders ToolkitFolders(std::initializer_list<const char*> variables, const char* usual_root,
                       const char* subfolder);

// The first of `sonames` that is in any of the folders. Fails with NotFound.
absl::StatusOr<SharedLibrary> OpenFirst(const Folders& folders,
                                        const std::vector<std::string>& sonames);

// The file that holds a function, with links resolved.
std::filesystem::path FileOf(const void* function);

// Each call of these libraries returns 0 for success.
using LibraryHandle = struct OpaqueLibrary*;

struct HandleCalls {
  int (*create)(LibraryHandle*) = nullptr;
  int (*destroy)(LibraryHandle) = nullptr;
  int (*set_stream)(LibraryHandle, StreamHandle) = nullptr;
};

// Enumerations, each indexed by a flag: cuBLAS counts from 0, and hipBLAS as CBLAS does.
struct BlasEnums {
  int transposed[2];
  int upper[2];
  int right_side[2];
  int unit_diagonal;
};

template <typename Real>
struct BlasCalls {
  int (*gemm)(LibraryHandle, int transpose_a, int transpose_b, int m, int n, int k,
              const Real* alpha, const Real* a, int lda, const Real* b, int ldb, const Real* beta,
              Real* c, int ldc) = nullptr;
  int (*trsm)(LibraryHandle, int side, int fill, int transpose, int diagonal, int m, int n,
              const Real* alpha, const Real* a, int lda, Real* b, int ldb) = nullptr;
};

template <typename Real>
struct SolverCalls {
  int (*getrf_work)(LibraryHandle, int m, int n, Real* a, int lda, int* elements) = nullptr;
  int (*getrf)(LibraryHandle, int m, int n, Real* a, int lda, Real* work, int* pivots,
               int* info) = nullptr;
};

template <template <typename> typename Calls>
struct Library : HandleCalls {
  Calls<float> f32;
  Calls<double> f64;
};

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
