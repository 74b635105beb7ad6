// The routines' parameters, in Fortran and in CBLAS. Each function here has those of a routine,
// after the reader of their integers, and returns the Call that they amount to.
#pragma once

#include <algorithm>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "client/blas/call.h"

namespace hetd::blas::signatures {

using enum Routine;

using Text = const char*;
using Length = size_t;  // Fortran's hidden argument for each Text.
// Fortran's integers, which have 32 bits or 64. A workspace query replaces the last two kinds.
using Int = const struct Integer*;
using WorkSize = const struct WorkSizeInteger*;
using Info = struct InfoInteger*;
// Passed by value, an integer of either size takes a word.
using CInt = intptr_t;

// Read as a narrow one, a wide integer is right up to 2^31.
static_assert(std::endian::native == std::endian::little);
struct Integers {
  int64_t operator()(const void* address) const {
    return is_wide ? *static_cast<const int64_t*>(address) : *static_cast<const int32_t*>(address);
  }
  int64_t operator()(CInt word) const { return is_wide ? word : static_cast<int32_t>(word); }

  bool is_wide = false;
};

template <typename T>
using Real = decltype(std::real(T()));

// What CBLAS takes by value if it is real, and by address if not.
template <typename T>
using Factor = std::conditional_t<std::is_floating_point_v<T>, T, const T*>;
std::complex<double> ValueOf(std::floating_point auto real) { return real; }
std::complex<double> ValueOf(const auto* number) { return *number; }

inline char Capital(Text text) {
  return *text >= 'a' && *text <= 'z' ? static_cast<char>(*text - 'a' + 'A') : *text;
}

// CBLAS's enumerations count from 101, 111 and so on.
inline char LetterOf(CInt value, uint32_t first, std::string_view letters) {
  const uint32_t index = static_cast<uint32_t>(value) - first;
  return index < letters.size() ? letters[index] : '?';
}
inline char Trans(CInt value) { return LetterOf(value, 111, "NTC"); }
inline char Uplo(CInt value) { return LetterOf(value, 121, "UL"); }
inline char Diag(CInt value) { return LetterOf(value, 131, "NU"); }
inline char Side(CInt value) { return LetterOf(value, 141, "LR"); }

inline char Other(char letter, char one, char other) {
  if (letter == one) return other;
  return letter == other ? one : '?';
}

template <typename T>
Call Blas(const Operation& operation, int64_t m, int64_t n, int64_t k, Array a, Array b, Array c) {
  return {operation, ElementTypeOf<T>(), m, n, k, 0, a, b, c};
}

template <typename T>
Call Lapack(const Operation& operation, int64_t m, int64_t n, int64_t nrhs, Array a, Array b,
            const void* column, Info info, const Workspace& workspace = {}, Array c = {}) {
  const bool only_solves = operation.routine == kGetrs || operation.routine == kPotrs;
  const int64_t k = only_solves ? nrhs : std::min(m, n);
  return {operation, ElementTypeOf<T>(), m, n, k, nrhs, a, b, c, column, workspace, info};
}

// A matrix stored by rows is its transpose stored by columns.
inline Call InLayout(CInt layout, Call call) {
  Operation& op = call.operation;
  if (LetterOf(layout, 101, "RC") == 'C') return call;
  op.uplo = LetterOf(layout, 101, "RC") == 'R' ? Other(op.uplo, 'L', 'U') : '?';
  op.side = Other(op.side, 'L', 'R');
  std::swap(call.m, call.n);
  if (op.routine == kGemm) {
    std::swap(op.trans_a, op.trans_b);
    std::swap(call.a, call.b);
  } else if (op.routine == kSyrk || op.routine == kHerk) {
    const bool conjugates = op.routine == kHerk || (op.trans_a == 'C' && !IsComplex(call.type));
    op.trans_a = Other(op.trans_a, 'N', conjugates ? 'C' : 'T');
  }
  return call;
}

template <typename T>
Call Gemm(Integers read, Text ta, Text tb, Int m, Int n, Int k, const T* alpha, const T* a, Int lda,
          const T* b, Int ldb, const T* beta, T* c, Int ldc, Length, Length) {
  return Blas<T>({kGemm, 'L', 'L', Capital(ta), Capital(tb), 'N', *alpha, *beta}, read(m), read(n),
                 read(k), {a, read(lda)}, {b, read(ldb)}, {c, read(ldc)});
}

template <typename T>
Call CGemm(Integers read, CInt layout, CInt ta, CInt tb, CInt m, CInt n, CInt k, Factor<T> alpha,
           const T* a, CInt lda, const T* b, CInt ldb, Factor<T> beta, T* c, CInt ldc) {
  const Operation op{kGemm, 'L', 'L', Trans(ta), Trans(tb), 'N', ValueOf(alpha), ValueOf(beta)};
  return InLayout(layout, Blas<T>(op, read(m), read(n), read(k), {a, read(lda)}, {b, read(ldb)},
                                  {c, read(ldc)}));
}

// syrk and herk, whose scalars are of type S.
template <typename T, Routine kRoutine, typename S = T>
Call RankK(Integers read, Text uplo, Text trans, Int n, Int k, const S* alpha, const T* a, Int lda,
           const S* beta, T* c, Int ldc, Length, Length) {
  return Blas<T>({kRoutine, 'L', Capital(uplo), Capital(trans), 'N', 'N', *alpha, *beta}, read(n),
                 read(n), read(k), {a, read(lda)}, {}, {c, read(ldc)});
}

template <typename T, Routine kRoutine, typename S = T>
Call CRankK(Integers read, CInt layout, CInt uplo, CInt trans, CInt n, CInt k, Factor<S> alpha,
            const T* a, CInt lda, Factor<S> beta, T* c, CInt ldc) {
  const Operation op{kRoutine, 'L', Uplo(uplo),     Trans(trans),
                     'N',      'N', ValueOf(alpha), ValueOf(beta)};
  return InLayout(layout,
                  Blas<T>(op, read(n), read(n), read(k), {a, read(lda)}, {}, {c, read(ldc)}));
}

// trsm and trmm.
template <typename T, Routine kRoutine>
Call Triangular(Integers read, Text side, Text uplo, Text trans, Text diag, Int m, Int n,
                const T* alpha, const T* a, Int lda, T* b, Int ldb, Length, Length, Length,
                Length) {
  const Operation op{kRoutine, Capital(side), Capital(uplo), Capital(trans),
                     'N',      Capital(diag), *alpha};
  return Blas<T>(op, read(m), read(n), read(op.side == 'L' ? m : n), {a, read(lda)}, {b, read(ldb)},
                 {});
}

template <typename T, Routine kRoutine>
Call CTriangular(Integers read, CInt layout, CInt side, CInt uplo, CInt trans, CInt diag, CInt m,
                 CInt n, Factor<T> alpha, const T* a, CInt lda, T* b, CInt ldb) {
  const Operation op{kRoutine, Side(side), Uplo(uplo),    Trans(trans),
                     'N',      Diag(diag), ValueOf(alpha)};
  return InLayout(layout, Blas<T>(op, read(m), read(n), read(op.side == 'L' ? m : n),
                                  {a, read(lda)}, {b, read(ldb)}, {}));
}

template <typename T>
Call Getrf(Integers read, Int m, Int n, T* a, Int lda, void* ipiv, Info info) {
  return Lapack<T>({kGetrf}, read(m), read(n), 0, {a, read(lda)}, {}, ipiv, info);
}

template <typename T>
Call Getrs(Integers read, Text trans, Int n, Int nrhs, const T* a, Int lda, const void* ipiv, T* b,
           Int ldb, Info info, Length) {
  return Lapack<T>({kGetrs, 'L', 'L', Capital(trans)}, read(n), read(n), read(nrhs), {a, read(lda)},
                   {b, read(ldb)}, ipiv, info);
}

template <typename T>
Call Gesv(Integers read, Int n, Int nrhs, T* a, Int lda, void* ipiv, T* b, Int ldb, Info info) {
  return Lapack<T>({kGesv}, read(n), read(n), read(nrhs), {a, read(lda)}, {b, read(ldb)}, ipiv,
                   info);
}

template <typename T>
Call Potrf(Integers read, Text uplo, Int n, T* a, Int lda, Info info, Length) {
  return Lapack<T>({kPotrf, 'L', Capital(uplo)}, read(n), read(n), 0, {a, read(lda)}, {}, nullptr,
                   info);
}

// potrs and posv.
template <typename T, Routine kRoutine>
Call CholeskySolve(Integers read, Text uplo, Int n, Int nrhs, T* a, Int lda, T* b, Int ldb,
                   Info info, Length) {
  return Lapack<T>({kRoutine, 'L', Capital(uplo)}, read(n), read(n), read(nrhs), {a, read(lda)},
                   {b, read(ldb)}, nullptr, info);
}

template <typename T>
Call Geqrf(Integers read, Int m, Int n, T* a, Int lda, T* tau, T* work, WorkSize lwork, Info info) {
  return Lapack<T>({kGeqrf}, read(m), read(n), 0, {a, read(lda)}, {}, tau, info,
                   {work, read(lwork)});
}

template <typename T>
Call Gels(Integers read, Text trans, Int m, Int n, Int nrhs, T* a, Int lda, T* b, Int ldb, T* work,
          WorkSize lwork, Info info, Length) {
  return Lapack<T>({kGels, 'L', 'L', Capital(trans)}, read(m), read(n), read(nrhs), {a, read(lda)},
                   {b, read(ldb)}, nullptr, info, {work, read(lwork)});
}

template <typename T>
Call Syevd(Integers read, Text jobz, Text uplo, Int n, T* a, Int lda, Real<T>* w, T* work,
           WorkSize lwork, void* /*iwork*/, WorkSize liwork, Info info, Length, Length) {
  return Lapack<T>({.routine = kHeevd, .uplo = Capital(uplo), .job = Capital(jobz)}, read(n),
                   read(n), 0, {a, read(lda)}, {}, w, info, {work, read(lwork), read(liwork)});
}

template <typename T>
Call Heevd(Integers read, Text jobz, Text uplo, Int n, T* a, Int lda, Real<T>* w, T* work,
           WorkSize lwork, Real<T>* /*rwork*/, WorkSize lrwork, void* iwork, WorkSize liwork,
           Info info, Length, Length) {
  Call call = Syevd(read, jobz, uplo, n, a, lda, w, work, lwork, iwork, liwork, info, 1, 1);
  call.workspace.reals = read(lrwork);
  return call;
}

template <typename T>
Call Gesdd(Integers read, Text jobz, Int m, Int n, T* a, Int lda, Real<T>* s, T* u, Int ldu, T* vt,
           Int ldvt, T* work, WorkSize lwork, void* /*iwork*/, Info info, Length) {
  return Lapack<T>({.routine = kGesdd, .job = Capital(jobz)}, read(m), read(n), 0, {a, read(lda)},
                   {u, read(ldu)}, s, info, {work, read(lwork)}, {vt, read(ldvt)});
}

template <typename T>
Call ComplexGesdd(Integers read, Text jobz, Int m, Int n, T* a, Int lda, Real<T>* s, T* u, Int ldu,
                  T* vt, Int ldvt, T* work, WorkSize lwork, Real<T>* /*rwork*/, void* iwork,
                  Info info, Length) {
  return Gesdd(read, jobz, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, iwork, info, 1);
}

}  // namespace hetd::blas::signatures
