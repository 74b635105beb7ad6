// The routines, under each name that libraries give them.

#include <complex>

#include "client/blas/entry.h"

namespace hetd::blas::signatures {

// NOLINTBEGIN(readability-identifier-naming)

#define HETD_LIST_6(f, x) f(x, 0), f(x, 1), f(x, 2), f(x, 3), f(x, 4), f(x, 5)
#define HETD_LIST_7(f, x) HETD_LIST_6(f, x), f(x, 6)
#define HETD_LIST_8(f, x) HETD_LIST_7(f, x), f(x, 7)
#define HETD_LIST_9(f, x) HETD_LIST_8(f, x), f(x, 8)
#define HETD_LIST_10(f, x) HETD_LIST_9(f, x), f(x, 9)
#define HETD_LIST_11(f, x) HETD_LIST_10(f, x), f(x, 10)
#define HETD_LIST_12(f, x) HETD_LIST_11(f, x), f(x, 11)
#define HETD_LIST_13(f, x) HETD_LIST_12(f, x), f(x, 12)
#define HETD_LIST_14(f, x) HETD_LIST_13(f, x), f(x, 13)
#define HETD_LIST_15(f, x) HETD_LIST_14(f, x), f(x, 14)
#define HETD_LIST_16(f, x) HETD_LIST_15(f, x), f(x, 15)
#define HETD_PARAMETER(entry, index) entry::Parameter<index> argument_##index
#define HETD_ARGUMENT(entry, index) argument_##index

// `count` is that of the parameters, which the compiler checks.
#define HETD_EXPORT(name, entry, count)                                                         \
  extern "C" [[gnu::visibility("default"), gnu::flatten]] void name(                            \
      HETD_LIST_##count(HETD_PARAMETER, entry)) {                                               \
    static constinit Symbol symbol(#name);                                                      \
    entry::Enter(symbol, __builtin_return_address(0), HETD_LIST_##count(HETD_ARGUMENT, entry)); \
  }

// In order: the standard name; that of SciPy's wheels; of NumPy 2's; of NumPy 1's and other builds
// of OpenBLAS for 64-bit integers; and of MKL's. Netlib's for 64 bits are among the last two.
#define HETD_FORTRAN(name, count, ...)                   \
  using Fortran_##name = Entry<__VA_ARGS__>;             \
  HETD_EXPORT(name##_, Fortran_##name, count)            \
  HETD_EXPORT(scipy_##name##_, Fortran_##name, count)    \
  HETD_EXPORT(scipy_##name##_64_, Fortran_##name, count) \
  HETD_EXPORT(name##_64_, Fortran_##name, count)         \
  HETD_EXPORT(name##_64, Fortran_##name, count)

#define HETD_CBLAS(name, count, ...)                    \
  using C_##name = Entry<__VA_ARGS__>;                  \
  HETD_EXPORT(cblas_##name, C_##name, count)            \
  HETD_EXPORT(scipy_cblas_##name, C_##name, count)      \
  HETD_EXPORT(scipy_cblas_##name##64_, C_##name, count) \
  HETD_EXPORT(cblas_##name##64_, C_##name, count)       \
  HETD_EXPORT(cblas_##name##_64, C_##name, count)

#define HETD_ANY_TYPE(p, T)                           \
  HETD_FORTRAN(p##gemm, 15, Gemm<T>)                  \
  HETD_FORTRAN(p##syrk, 12, RankK<T, kSyrk>)          \
  HETD_FORTRAN(p##trsm, 15, Triangular<T, kTrsm>)     \
  HETD_FORTRAN(p##trmm, 15, Triangular<T, kTrmm>)     \
  HETD_CBLAS(p##gemm, 14, CGemm<T>)                   \
  HETD_CBLAS(p##syrk, 11, CRankK<T, kSyrk>)           \
  HETD_CBLAS(p##trsm, 12, CTriangular<T, kTrsm>)      \
  HETD_CBLAS(p##trmm, 12, CTriangular<T, kTrmm>)      \
  HETD_FORTRAN(p##getrf, 6, Getrf<T>)                 \
  HETD_FORTRAN(p##getrs, 10, Getrs<T>)                \
  HETD_FORTRAN(p##gesv, 8, Gesv<T>)                   \
  HETD_FORTRAN(p##potrf, 6, Potrf<T>)                 \
  HETD_FORTRAN(p##potrs, 9, CholeskySolve<T, kPotrs>) \
  HETD_FORTRAN(p##posv, 9, CholeskySolve<T, kPosv>)   \
  HETD_FORTRAN(p##geqrf, 8, Geqrf<T>)                 \
  HETD_FORTRAN(p##gels, 12, Gels<T>)

#define HETD_REAL(p, T)                \
  HETD_ANY_TYPE(p, T)                  \
  HETD_FORTRAN(p##syevd, 13, Syevd<T>) \
  HETD_FORTRAN(p##gesdd, 15, Gesdd<T>)

#define HETD_COMPLEX(p, T)                            \
  HETD_ANY_TYPE(p, T)                                 \
  HETD_FORTRAN(p##herk, 12, RankK<T, kHerk, Real<T>>) \
  HETD_CBLAS(p##herk, 11, CRankK<T, kHerk, Real<T>>)  \
  HETD_FORTRAN(p##heevd, 15, Heevd<T>)                \
  HETD_FORTRAN(p##gesdd, 16, ComplexGesdd<T>)

HETD_REAL(s, float)
HETD_REAL(d, double)
HETD_COMPLEX(c, std::complex<float>)
HETD_COMPLEX(z, std::complex<double>)

// NOLINTEND(readability-identifier-naming)

}  // namespace hetd::blas::signatures
