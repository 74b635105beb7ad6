// An upper triangle is a lower one with its rows and columns counted from the end.
#include "kernels/dense/cpu/substitution.h"

#include <algorithm>

#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/packing.h"
#include "kernels/dense/cpu/share.h"

namespace hetd::dense::cpu {
namespace {

constexpr int64_t kMaxInRegisters = 512;  // The packed triangle stays in the second-level cache.
constexpr int64_t kMaxForVectors = 128;
constexpr int64_t kMaxPlain = 16;
constexpr int64_t kMinInRegisters = 5;  // Right-hand sides.

bool FitsRegisters(const Triangular& t, const Block& b) {
  return t.inverse && IsReal(b.type) && b.cols >= kMinInRegisters;
}

bool HasFewVectors(const Triangular& t, const Block& b) {
  return t.inverse && b.cols < kMinInRegisters && b.row_stride == 1;
}

template <typename Real>
Divisors DivisorsOf(const Strided<Real>& t, bool unit) {
  if (unit) return Divisors::kOnes;
  for (int64_t i = 0; i < t.rows; ++i) {
    if (!HasReciprocal(t(i, i))) return Divisors::kThemselves;
  }
  return Divisors::kReciprocals;
}

// Sliver s has the rows [s * width, (s + 1) * width), up to the diagonal. The identity pads it.
template <typename Real>
Real* PackTriangle(const Strided<Real>& t, Divisors divisors, int64_t width, Arena& arena) {
  const int64_t size = RoundUp(t.rows, width);
  Real* const packed = arena.Take<Real>(size * (size + width) / 2);
  Real* to = packed;
  for (int64_t row = 0; row < t.rows; row += width) {
    PackSlivers(t.Part(row, 0, std::min(width, t.rows - row), row), width, to, 0);
    to += row * width;
    for (int64_t p = row; p < row + width; ++p) {
      for (int64_t i = row; i < row + width; ++i) {
        const bool is_stored = i < t.rows && (i > p || (i == p && divisors != Divisors::kOnes));
        const Real value = is_stored ? t(i, p) : static_cast<Real>(i == p);
        *to++ = i == p && divisors == Divisors::kReciprocals ? 1 / value : value;
      }
    }
  }
  return packed;
}

// With a right-hand side in each lane, the solve is a product's inner loop and a short tail.
template <typename Real>
absl::Status SolveInRegisters(const Triangular& triangle, const Strided<Real>& b,
                              scheduler::Team* team) {
  const auto& kernels = Microkernels<Real>::Get();
  const int64_t n = b.rows, height = kernels.height, width = kernels.width;
  const int64_t padding = RoundUp(n, width) - n;
  const auto t = Strided<Real>::Of(triangle.t);
  const Divisors divisors = DivisorsOf(t, triangle.unit);
  Arena shared;
  const Real* const packed =
      PackTriangle(triangle.upper ? t.Reversed() : t, divisors, width, shared);

  // `sides` has a right-hand side in each of `height` rows, and x is room for their unknowns.
  const auto solve = [&](const Strided<Real>& x, const Strided<Real>& sides) {
    const Real* sliver = packed;
    for (int64_t row = 0; row < n; row += width, sliver += row * width) {
      kernels.solve(row, sliver, divisors, x.data, x.col_stride, &sides(0, row), sides.col_stride);
    }
  };
  const auto in_order = [&](const Strided<Real>& sides) {
    return triangle.upper ? Strided<Real>{&sides(0, n - 1), height, n, 1, -sides.col_stride}
                          : sides;
  };
  return Share(team, CeilDiv(b.cols, height), n * n * b.cols, [&](int64_t chunk) {
    const auto sides =
        b.Cols(chunk * height, std::min(height, b.cols - chunk * height)).Transposed();
    Arena own;
    const Strided<Real> x{
        own.Take<Real>(height * (n + padding)) + (triangle.upper ? padding * height : 0), height, n,
        1, height};
    if (sides.row_stride == 1 && sides.rows == height && padding == 0) {
      solve(in_order(x), in_order(sides));
      return;
    }
    PackSlivers(sides, height, x.data, 0);
    std::fill_n(&x(0, triangle.upper ? -padding : n), padding * height, 0);
    solve(in_order(x), in_order(x));
    if (sides.row_stride == 1) {
      for (int64_t i = 0; i < n; ++i) std::copy_n(&x(0, i), sides.rows, &sides(0, i));
    } else {
      kernels.transpose(x.data, height, sides.rows, n, sides.data, sides.row_stride);
    }
  });
}

// A lower triangle that is small enough for the stack.
template <typename T>
class PlainTriangle {
 public:
  PlainTriangle(const Strided<T>& t, bool unit) : n_(t.rows), unit_(unit) {
    for (int64_t i = 0; i < n_; ++i) {
      for (int64_t k = 0; k < i + (unit ? 0 : 1); ++k) t_[i][k] = t.Get(i, k);
    }
  }

  template <int kSides>
  void Apply(bool inverse, const Strided<T>& b) const {
    T x[kMaxPlain][kSides];
    for (int64_t step = 0; step < n_; ++step) {
      for (int j = 0; j < kSides; ++j) x[step][j] = b(step, j);
    }
    for (int64_t step = 0; step < n_; ++step) {
      const int64_t i = inverse ? step : n_ - 1 - step;
      T sums[kSides] = {};
      for (int64_t k = 0; k < i; ++k) {
        for (int j = 0; j < kSides; ++j) sums[j] += Mul(t_[i][k], x[k][j]);
      }
      if (inverse) {
        for (int j = 0; j < kSides; ++j) x[i][j] -= sums[j];
        if (!unit_) Divide(x[i], t_[i][i]);
      } else {
        for (int j = 0; j < kSides; ++j)
          x[i][j] = sums[j] + (unit_ ? x[i][j] : Mul(t_[i][i], x[i][j]));
      }
      for (int j = 0; j < kSides; ++j) b(i, j) = x[i][j];
    }
  }

 private:
  template <int kSides>
  static void Divide(T (&x)[kSides], T divisor) {
    if (kParts<T> == 1 || kSides == 1 || !HasReciprocal(divisor)) {
      for (T& value : x) value /= divisor;
      return;
    }
    const T reciprocal = T(1) / divisor;
    for (T& value : x) value = Mul(value, reciprocal);
  }

  int64_t n_;
  bool unit_;
  T t_[kMaxPlain][kMaxPlain];
};

template <typename T>
absl::Status SubstitutePlainly(const Triangular& triangle, Strided<T> b, scheduler::Team* team) {
  constexpr int kSides = 8;
  constexpr int64_t kSlowness = 8;
  const auto t = Strided<T>::Of(triangle.t);
  const PlainTriangle<T> plain(triangle.upper ? t.Reversed() : t, triangle.unit);
  if (triangle.upper) b = b.Reversed();
  const int64_t groups = b.cols / kSides;
  for (int64_t j = groups * kSides; j < b.cols; ++j)
    plain.template Apply<1>(triangle.inverse, b.Cols(j, 1));
  return Share(team, groups, kSlowness * kParts<T> * kParts<T> * b.rows * b.rows * b.cols,
               [&](int64_t group) {
                 plain.template Apply<kSides>(triangle.inverse, b.Cols(group * kSides, kSides));
               });
}

// A lower triangle of at most kSize, with its unknowns in registers.
template <int kSize, typename T>
void SolveCorner(const Strided<T>& t, bool unit, const Strided<T>& b) {
  if constexpr (kSize > 1) {
    if (t.rows < kSize) return SolveCorner<kSize - 1>(t, unit, b);
  }
  T x[kSize];
  for (int i = 0; i < kSize; ++i) x[i] = b(i);
  _Pragma("GCC unroll 8") for (int k = 0; k < kSize; ++k) {
    if (!unit) x[k] /= t.Get(k, k);
    _Pragma("GCC unroll 8") for (int i = k + 1; i < kSize; ++i) x[i] -= Mul(t.Get(i, k), x[k]);
  }
  for (int i = 0; i < kSize; ++i) b(i) = x[i];
}

// A few unknowns at a time, with products that follow the triangle's lines in memory.
template <typename T>
void SolveVector(const Triangular& triangle, const Strided<T>& x) {
  constexpr int64_t kSize = 8;
  const auto t = Strided<T>::Of(triangle.t);
  const int64_t n = t.rows;
  const bool by_rows = t.row_stride != 1, upper = triangle.upper;
  for (int64_t step = 0; step < n; step += kSize) {
    const int64_t first = upper ? RoundUp(n, kSize) - kSize - step : step;
    const int64_t size = std::min(kSize, n - first);
    // The other unknowns that these lines reach: those solved already, or those still to be.
    const int64_t other = by_rows == upper ? first + size : 0;
    const int64_t others = by_rows == upper ? n - other : first;
    const auto own = x.Rows(first, size), corner = t.Part(first, first, size, size);
    if (by_rows && others > 0)
      AddProduct(T(-1), t.Part(first, other, size, others), x.Rows(other, others), own);
    SolveCorner<kSize>(upper ? corner.Reversed() : corner, triangle.unit,
                       upper ? own.Reversed() : own);
    if (!by_rows && others > 0)
      AddProduct(T(-1), t.Part(other, first, others, size), own, x.Rows(other, others));
  }
}

}  // namespace

bool CanSubstitute(const Triangular& t, const Block& b) {
  if (HasFewVectors(t, b)) return b.rows <= kMaxForVectors;
  return b.rows <= (FitsRegisters(t, b) ? kMaxInRegisters : kMaxPlain);
}

absl::Status Substitute(const Triangular& t, const Block& b, scheduler::Team* team) {
  return WithType(b.type, [&]<typename T>(T) {
    if constexpr (kParts<T> == 1) {
      if (FitsRegisters(t, b)) return SolveInRegisters(t, Strided<T>::Of(b), team);
    }
    if (HasFewVectors(t, b)) {
      for (int64_t j = 0; j < b.cols; ++j) SolveVector(t, Strided<T>::Of(b.Cols(j, 1)));
      return absl::OkStatus();
    }
    return SubstitutePlainly(t, Strided<T>::Of(b), team);
  });
}

}  // namespace hetd::dense::cpu
