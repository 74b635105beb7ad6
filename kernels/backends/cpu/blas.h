// The CPU's BLAS, opened at run time and held to one thread, with matrices of either layout.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "absl/status/statusor.h"
#include "base/shared_library.h"
#include "kernels/backends/cpu/matrix.h"

namespace hetd::cpu {

// An OpenBLAS that is older than the processor falls back to its SSE3 kernels, at a quarter of the
// speed. This gives it those of the processor's instruction set, unless the user has chosen.
void MendOpenBlas(const SharedLibrary& library);

// Thread-safe. T is float or double. Sizes and strides must fit in an int.
class Blas {
 public:
  // `library` is any CBLAS with 32-bit integers; empty for OpenBLAS. It sets the environment for
  // the library, so call it while there is one thread.
  static absl::StatusOr<Blas> Open(const std::string& library);

  // c = alpha a b + beta c
  template <typename T>
  void Gemm(T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) const;

  // On single columns: y += alpha x, and xᵀ y.
  template <typename T>
  void Axpy(T alpha, Matrix<T> x, Matrix<T> y) const;
  template <typename T>
  T Dot(Matrix<T> x, Matrix<T> y) const;

  // CBLAS's signatures, with int for its enumerations.
  template <typename T>
  struct Routines {
    void (*gemm)(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
    void (*axpy)(int, T, const T*, int, T*, int);
    T (*dot)(int, const T*, int, const T*, int);
  };

 private:
  template <typename T>
  const Routines<T>& routines() const {
    return std::get<Routines<T>>(routines_);
  }

  std::tuple<Routines<float>, Routines<double>> routines_;
};

}  // namespace hetd::cpu
