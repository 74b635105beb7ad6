#include "kernels/dense/portable/library.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/status_macros.h"
#include "kernels/dense/portable/constants.h"
#include "kernels/dense/portable/leaves.h"
#include "kernels/dense/portable/redo.h"

namespace hetd::dense::portable {
namespace {

using backends::Matrices;

// The largest triangle of a product that is computed whole, rather than cut further.
constexpr int64_t kProductTriangle = 256;

Matrices ForLibrary(const Block& x) {
  const bool by_rows = x.row_stride != 1;
  return {.type = x.type,
          .rows = x.rows,
          .cols = x.cols,
          .stride = by_rows ? std::max(x.row_stride, x.cols) : std::max(x.col_stride, x.rows),
          .transposed = by_rows,
          .conjugated = x.conjugated,
          .memory = x.memory,
          .offset = x.offset,
          .count = x.count,
          .next = x.next};
}

bool IsTransposed(const Block& x) { return ForLibrary(x).transposed; }

// The least and the greatest size of a divisor whose square and reciprocal square are normal. A
// complex reciprocal may take the one, and the inverse of a triangle the other.
Complex DivisorLimits(ElementType type) {
  return NeedsF64(type) ? Complex(0x1p-510, 0x1p510) : Complex(0x1p-62, 0x1p62);
}

// Those of a column's length, if it is found from a plain sum of squares.
Complex LengthLimits(ElementType type) {
  return {std::sqrt(SafeSquaresOf(type).least), std::sqrt(SafeSquaresOf(type).most)};
}

// Whether b is aᵀ or aᴴ, in the same memory.
bool Mirrors(const Block& a, const Block& b) {
  return a.memory == b.memory && a.offset == b.offset && a.row_stride == b.col_stride &&
         a.col_stride == b.row_stride;
}

}  // namespace

bool Library::TryMultiply(const Product& product, int64_t depth) {
  const Block& c = product.c;
  if (!on_.status().ok() || !blas_.TakesGemm(ForLibrary(c), depth)) return false;
  if (depth == 0) {
    launcher_.Accumulate(product.shape, 0, c, /*terms=*/0, product.beta, c);
    return true;
  }
  if (product.shape == kWhole)
    return (SuitsTensorCores(product) && Took(GemmInParts(product))) || Took(Gemm(product));
  if (c.rows != c.cols) {
    CutTrapezoid(product, std::min(c.rows, c.cols));
    return true;
  }
  if (Mirrors(product.a, product.b) && Takes(Routine::kSyrk, c) && Took(Syrk(product))) return true;
  if (c.rows <= kProductTriangle) return Took(GemmInTriangle(product));
  CutTrapezoid(product, RoundUp(c.rows / 2, kGemmBlock));
  return true;
}

bool Library::TrySolve(const Triangular& t, const Block& b) {
  return Takes(Routine::kTrsm, b) && Took(Solve(t, b));
}

bool Library::TryLu(const Block& a, const std::optional<Pivots>& pivots) {
  return Takes(Routine::kGetrf, a) && Took(FactorLu(a, pivots));
}

bool Library::TryCholesky(const Block& a) {
  return Takes(Routine::kPotrf, a) && Took(FactorCholesky(a));
}

bool Library::TryQr(const Block& a, const Block& tau) {
  return Takes(Routine::kGeqrf, a) && Took(FactorQr(a, tau));
}

bool Library::TryReflect(const Block& v, const Block& tau, bool adjoint, const Block& a) {
  return !IsTransposed(a) && Takes(Routine::kOrmqr, a) && Took(Reflect(v, tau, adjoint, a));
}

absl::StatusOr<void*> Library::Allocate(int64_t bytes) {
  HETD_ASSIGN_OR_RETURN(const scheduler::Memory* const memory, launcher_.Allocate(bytes));
  return memory->native();
}

absl::StatusOr<void*> Library::ListAddresses(const void* first, int64_t step, int64_t count) {
  HETD_ASSIGN_OR_RETURN(scheduler::Memory* const list, launcher_.Allocate(count * sizeof(void*)));
  launcher_.Run({.type = type_}, "list_addresses", CeilDiv(count, kGroupSize), count,
                std::bit_cast<int64_t>(first), step, list);
  HETD_RETURN_IF_ERROR(on_.status());
  return list->native();
}

bool Library::Takes(Routine routine, const Block& written) {
  type_ = written.type;
  return on_.status().ok() && blas_.Takes(routine, ForLibrary(written));
}

bool Library::Took(const absl::Status& outcome) {
  if (absl::IsUnimplemented(outcome) || absl::IsResourceExhausted(outcome)) return false;
  on_.Fail(outcome);
  return true;
}

absl::Status Library::Gemm(const Product& product) {
  // BLAS conjugates only what it transposes.
  const auto usable = [&](const Block& x) {
    return x.conjugated && !IsTransposed(x) ? PlainCopy(x) : x;
  };
  HETD_ASSIGN_OR_RETURN(const Block a, usable(product.a));
  HETD_ASSIGN_OR_RETURN(const Block b, usable(product.b));
  return blas_.Gemm(product.alpha, ForLibrary(a), ForLibrary(b), product.beta,
                    ForLibrary(product.c));
}

// Splitting the operands takes as long as a product with a few hundred rows or columns.
bool Library::SuitsTensorCores(const Product& product) {
  constexpr int64_t kMinSide = 256;
  const Block& c = product.c;
  return product.rounding != Rounding::kExact && std::min(c.rows, c.cols) >= kMinSide &&
         Takes(Routine::kGemmInTf32, c);
}

// Each operand is a head and a tail of 11 bits, and the product of the tails is below f32's
// rounding. The other three make one product of three times the depth, with the small terms first.
absl::Status Library::GemmInParts(const Product& product) {
  constexpr Mapping kOfA[] = {kTail, kHead, kHead}, kOfB[] = {kHead, kTail, kHead};
  const Block& c = product.c;
  const int64_t depth = product.a.cols;
  // Tensor cores load whole 16-byte words only from columns that begin on one.
  const auto room = [&](int64_t rows, int64_t cols) {
    return launcher_.NewBlock(c.type, RoundUp(rows, 4), cols, 1);
  };
  HETD_ASSIGN_OR_RETURN(const Block a, room(c.rows, 3 * depth));
  HETD_ASSIGN_OR_RETURN(const Block b, room(3 * depth, c.cols));
  for (int part = 0; part < 3; ++part) {
    on_.Map(kOfA[part], 0, 0, product.a, a.Part(0, part * depth, c.rows, depth));
    on_.Map(kOfB[part], 0, 0, product.b, b.Rows(part * depth, depth));
  }
  return blas_.GemmInTf32(product.alpha, ForLibrary(a.Rows(0, c.rows)),
                          ForLibrary(b.Rows(0, 3 * depth)), product.beta, ForLibrary(c));
}

absl::Status Library::Syrk(const Product& product) {
  const bool hermitian = product.a.conjugated != product.b.conjugated;
  if (hermitian && (product.alpha.imag() != 0 || product.beta.imag() != 0)) {
    return absl::UnimplementedError("HERK takes real factors");
  }
  Block a = product.a;
  if (a.conjugated != (hermitian && IsTransposed(a))) {
    HETD_ASSIGN_OR_RETURN(a, PlainCopy(a));
  }
  // HERK drops the imaginary parts of the diagonal, which a product keeps.
  const Block diagonal = product.c.Diagonal();
  std::optional<Block> kept;
  if (hermitian && product.beta != 0.0) {
    HETD_ASSIGN_OR_RETURN(kept, PlainCopy(diagonal));
  }
  HETD_RETURN_IF_ERROR(blas_.Syrk(product.shape == kUpperPart, hermitian, product.alpha,
                                  ForLibrary(a), product.beta, ForLibrary(product.c)));
  if (kept) {
    launcher_.Run(diagonal, "restore_imaginary", CeilDiv(diagonal.rows, kGroupSize), diagonal.rows,
                  product.beta, *kept, diagonal);
  }
  return absl::OkStatus();
}

absl::Status Library::GemmInTriangle(const Product& product) {
  HETD_ASSIGN_OR_RETURN(const Block whole, NewLike(product.c));
  HETD_RETURN_IF_ERROR(Gemm({1, product.a, product.b, 0, whole}));
  launcher_.Accumulate(product.shape, product.alpha, whole, /*terms=*/1, product.beta, product.c);
  return absl::OkStatus();
}

absl::Status Library::Solve(const Triangular& t, const Block& b) {
  Block triangle = t.t;
  if (triangle.conjugated && IsTransposed(triangle) == IsTransposed(b)) {
    HETD_ASSIGN_OR_RETURN(triangle, PlainCopy(triangle));
  }
  const auto solve = [&] {
    return blas_.Trsm(t.upper, t.unit, ForLibrary(triangle), ForLibrary(b), *this);
  };
  if (t.unit) return solve();

  // The library overwrites b in any case, so a doubtful solution is found first and set aside.
  HETD_ASSIGN_OR_RETURN(const Block doubtful, launcher_.NewFlags(b));
  HETD_ASSIGN_OR_RETURN(const Block aside, NewLike(b));
  CheckDiagonal(t.t, DivisorLimits(b.type), /*must_be_real=*/false, doubtful);
  RedoSolve(launcher_, doubtful, t, b, aside);
  HETD_RETURN_IF_ERROR(solve());
  Adopt(/*if_doubtful=*/true, doubtful, aside, b);
  return absl::OkStatus();
}

absl::Status Library::FactorLu(const Block& a, const std::optional<Pivots>& pivots) {
  HETD_ASSIGN_OR_RETURN(const Block doubtful, launcher_.NewFlags(a));
  HETD_ASSIGN_OR_RETURN(const Block chosen,
                        launcher_.NewBlock(ElementType::kI32, a.cols, 1, a.count));
  HETD_ASSIGN_OR_RETURN(const Block copy, PlainCopy(a));
  HETD_RETURN_IF_ERROR(blas_.Getrf(ForLibrary(copy), pivots ? chosen.memory : nullptr, *this));
  CheckDiagonal(copy, DivisorLimits(a.type), /*must_be_real=*/false, doubtful);
  if (pivots) {
    launcher_.Run(a, "adopt_pivots", CeilDiv(a.cols, kGroupSize), a.rows, a.cols, chosen,
                  pivots->first_row, pivots->entries, doubtful);
  }
  Adopt(/*if_doubtful=*/false, doubtful, copy, a);
  RedoLu(launcher_, doubtful, a, pivots);
  return absl::OkStatus();
}

absl::Status Library::FactorCholesky(const Block& a) {
  HETD_ASSIGN_OR_RETURN(const Block doubtful, launcher_.NewFlags(a));
  HETD_ASSIGN_OR_RETURN(const Block copy, PlainCopy(a));
  if (IsComplex(a.type)) on_.Map(kRealPart, 0, copy.Diagonal());
  HETD_RETURN_IF_ERROR(blas_.Potrf(ForLibrary(copy), *doubtful.memory, *this));
  CheckDiagonal(copy, DivisorLimits(a.type), /*must_be_real=*/false, doubtful);
  // Rounding in the library's updates can leave an imaginary part.
  if (IsComplex(a.type)) on_.Map(kRealPart, 0, copy.Diagonal());
  Adopt(/*if_doubtful=*/false, doubtful, copy, a, kLowerPart);
  RedoCholesky(launcher_, doubtful, a);
  return absl::OkStatus();
}

absl::Status Library::FactorQr(const Block& a, const Block& tau) {
  HETD_ASSIGN_OR_RETURN(const Block doubtful, launcher_.NewFlags(a));
  HETD_ASSIGN_OR_RETURN(const Block weights, NewLike(tau));
  HETD_ASSIGN_OR_RETURN(const Block copy, PlainCopy(a));
  HETD_RETURN_IF_ERROR(blas_.Geqrf(ForLibrary(copy), ForLibrary(weights), *this));
  CheckDiagonal(copy, LengthLimits(a.type), /*must_be_real=*/true, doubtful);
  on_.Copy(weights, tau);
  Adopt(/*if_doubtful=*/false, doubtful, copy, a);
  RedoQr(launcher_, doubtful, a, tau);
  return absl::OkStatus();
}

absl::Status Library::Reflect(const Block& v, const Block& tau, bool adjoint, const Block& a) {
  HETD_ASSIGN_OR_RETURN(const Block own_v, PlainCopy(v));
  HETD_ASSIGN_OR_RETURN(const Block own_tau, PlainCopy(tau));
  return blas_.Ormqr(adjoint, ForLibrary(own_v), ForLibrary(own_tau), ForLibrary(a), *this);
}

void Library::CutTrapezoid(const Product& product, int64_t size) {
  const Product lower = product.shape == kLowerPart ? product : product.Transposed();
  const int64_t rows = lower.c.rows, cols = std::min(rows, lower.c.cols);
  const auto part = [&](int64_t row, int64_t col, int64_t height, int64_t width, Shape shape) {
    on_.Multiply({lower.alpha,
                  lower.a.Rows(row, height),
                  lower.b.Cols(col, width),
                  lower.beta,
                  lower.c.Part(row, col, height, width),
                  shape,
                  {},
                  lower.rounding});
  };
  part(0, 0, size, size, kLowerPart);
  part(size, 0, rows - size, size, kWhole);
  part(size, size, rows - size, cols - size, kLowerPart);
}

absl::StatusOr<Block> Library::NewLike(const Block& x) {
  return launcher_.NewBlock(x.type, x.rows, x.cols, x.count);
}

absl::StatusOr<Block> Library::PlainCopy(const Block& x) {
  HETD_ASSIGN_OR_RETURN(const Block copy, NewLike(x));
  on_.Copy(x, copy);
  return copy;
}

void Library::CheckDiagonal(const Block& a, Complex limits, bool must_be_real,
                            const Block& doubtful) {
  launcher_.Run(a, "check_diagonal", CeilDiv(a.cols, kGroupSize), a.cols, a.Diagonal(), limits,
                must_be_real, doubtful);
}

void Library::Adopt(bool if_doubtful, const Block& doubtful, const Block& x, const Block& y,
                    Shape shape) {
  const Blocking blocking = Blocking::Of(y);
  launcher_.Run(y, "adopt", blocking.blocks(), if_doubtful, doubtful, shape, blocking, x, y);
}

}  // namespace hetd::dense::portable
