#include "kernels/backends/cpu/blas.h"

#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/shared_library.h"
#include "base/status_macros.h"

namespace hetd::cpu {
namespace {

// The values that the CBLAS standard gives its enumerations.
constexpr int kColumnMajor = 102;
constexpr int Trans(bool transposed) { return transposed ? 112 : 111; }

template <typename T>
absl::Status BindRoutines(const SharedLibrary& library, const std::string& prefix,
                          Blas::Routines<T>& routines) {
  HETD_RETURN_IF_ERROR(library.Bind(prefix + "gemm", routines.gemm));
  HETD_RETURN_IF_ERROR(library.Bind(prefix + "axpy", routines.axpy));
  return library.Bind(prefix + "dot", routines.dot);
}

}  // namespace

void MendOpenBlas([[maybe_unused]] const SharedLibrary& library) {
#ifdef __x86_64__
  const char* (*core_name)() = nullptr;
  void (*forget)() = nullptr, (*choose)() = nullptr;
  if (std::getenv("OPENBLAS_CORETYPE") != nullptr || !__builtin_cpu_supports("avx2") ||
      !__builtin_cpu_supports("fma") || !library.Bind("openblas_get_corename", core_name).ok() ||
      !library.Bind("gotoblas_dynamic_quit", forget).ok() ||
      !library.Bind("gotoblas_dynamic_init", choose).ok() ||
      std::strcmp(core_name(), "Prescott") != 0) {
    return;
  }
  setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell",
         /*replace=*/1);
  forget();
  choose();
#endif
}

absl::StatusOr<Blas> Blas::Open(const std::string& library) {
  // Set before loading, so that the library never starts a pool of its own.
  for (const char* variable :
       {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "OMP_NUM_THREADS"}) {
    setenv(variable, "1", /*replace=*/1);
  }
  const auto opened = SharedLibrary::Open(library.empty() ? "libopenblas.so.0" : library);
  if (!opened.ok()) {
    return absl::NotFoundError(
        absl::StrCat(opened.status().message(),
                     "; install OpenBLAS (Debian: libopenblas0-pthread), or set blas_library"));
  }
  MendOpenBlas(*opened);
  Blas blas;
  HETD_RETURN_IF_ERROR(BindRoutines(*opened, "cblas_s", std::get<0>(blas.routines_)));
  HETD_RETURN_IF_ERROR(BindRoutines(*opened, "cblas_d", std::get<1>(blas.routines_)));
  return blas;
}

template <typename T>
void Blas::Gemm(T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) const {
  if (c.transposed) {
    Gemm(alpha, b.Transposed(), a.Transposed(), beta, c.Transposed());
  } else {
    routines<T>().gemm(kColumnMajor, Trans(a.transposed), Trans(b.transposed), c.rows, c.cols,
                       a.cols, alpha, a.data, a.stride, b.data, b.stride, beta, c.data, c.stride);
  }
}

template <typename T>
void Blas::Axpy(T alpha, Matrix<T> x, Matrix<T> y) const {
  routines<T>().axpy(x.rows, alpha, x.data, x.row_stride(), y.data, y.row_stride());
}

template <typename T>
T Blas::Dot(Matrix<T> x, Matrix<T> y) const {
  return routines<T>().dot(x.rows, x.data, x.row_stride(), y.data, y.row_stride());
}

template void Blas::Gemm(float, Matrix<float>, Matrix<float>, float, Matrix<float>) const;
template void Blas::Gemm(double, Matrix<double>, Matrix<double>, double, Matrix<double>) const;
template void Blas::Axpy(float, Matrix<float>, Matrix<float>) const;
template void Blas::Axpy(double, Matrix<double>, Matrix<double>) const;
template float Blas::Dot(Matrix<float>, Matrix<float>) const;
template double Blas::Dot(Matrix<double>, Matrix<double>) const;

}  // namespace hetd::cpu
