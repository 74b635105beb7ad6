#include "kernels/dense/cpu/leaves.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/status_macros.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/vectors.h"

namespace hetd::dense::cpu {
namespace {

template <typename T>
void Scale(T factor, T* x, int64_t size) {
  for (int64_t i = 0; i < size && factor != T(1); ++i) x[i] = Mul(factor, x[i]);
}

// A strip's rows in slices, each with a result on cache lines of its own. The cuts depend on the
// strip's height alone, and results are combined in order, so no rounding depends on the team.
template <typename Result>
class Slices {
 public:
  Slices(int64_t rows, scheduler::Team* team)
      : rows_(rows),
        count_(std::max<int64_t>(rows / kHeight, 1)),
        team_(team),
        slots_(arena_.Take<Slot>(count_)) {}

  // Stores body(first, end) for each slice's rows from `top` on, which is in the first slice. It
  // costs `work` for each row.
  template <typename Body>
  void ForEach(int64_t top, int64_t work, const Body& body) {
    status_.Update(Share(team_, count_, work * rows_, [&](int64_t i) {
      slots_[i].result =
          body(std::max(i * kHeight, top), i + 1 < count_ ? (i + 1) * kHeight : rows_);
    }));
  }

  // The results of the latest ForEach, which must have been ok().
  template <typename Combine>
  Result Fold(const Combine& combine) const {
    Result total = slots_[0].result;
    for (int64_t i = 1; i < count_; ++i) total = combine(total, slots_[i].result);
    return total;
  }

  const absl::Status& status() const { return status_; }

 private:
  static constexpr int64_t kHeight = 512;

  struct alignas(64) Slot {
    Result result;
  };

  const int64_t rows_, count_;
  scheduler::Team* const team_;
  Arena arena_;
  Slot* const slots_;
  absl::Status status_;
};

template <typename Real>
struct Candidate {
  Real size;
  int64_t row;
};

// Of two for a pivot, in the order of their rows. The first of equals wins, and NaN is the largest.
template <typename Real>
Candidate<Real> Better(const Candidate<Real>& one, const Candidate<Real>& other) {
  return std::isnan(one.size) || other.size <= one.size ? one : other;
}

// As RealLoops::eliminate, for the rows [first, end) and the column j.
template <typename T>
Candidate<RealOf<T>> EliminateColumn(const Strided<T>& a, int j, T scale, int64_t first,
                                     int64_t end) {
  const int64_t rows = end - first;
  if constexpr (kParts<T> == 1) {
    const int64_t row =
        first + RealLoops<T>::Get().eliminate(&a(first, 0), a.col_stride, rows, j, scale, &a(0, j));
    return {Abs1(a(row, j)), row};
  } else {
    if (j > 0) {
      Scale(scale, &a(first, j - 1), rows);
      AddProduct(T(-1), a.Part(first, 0, rows, j), a.Part(0, j, j, 1), a.Part(first, j, rows, 1));
    }
    Candidate<RealOf<T>> best{Abs1(a(first, j)), first};
    for (int64_t i = first + 1; i < end; ++i) best = Better(best, {Abs1(a(i, j)), i});
    return best;
  }
}

// Left-looking, so that each column costs one pass over the strip, and one fork: dividing by a
// pivot is put off until the pass for the next column.
template <typename T>
absl::Status FactorLuAs(const Strided<T>& a, const std::optional<Pivots>& pivots,
                        scheduler::Team* team) {
  constexpr int64_t kWork = kParts<T> * kParts<T> * kMoveWork;
  Slices<Candidate<RealOf<T>>> slices(a.rows, team);
  T scale = 1;
  for (int j = 0; j < a.cols; ++j) {
    for (int k = 0; k < j; ++k) {
      for (int i = k + 1; i < j; ++i) a(i, j) -= Mul(a(i, k), a(k, j));
    }
    slices.ForEach(j, kWork, [&](int64_t first, int64_t end) {
      return EliminateColumn(a, j, scale, first, end);
    });
    HETD_RETURN_IF_ERROR(slices.status());
    if (pivots) {
      const int64_t row = slices.Fold(Better<RealOf<T>>).row;
      Strided<int32_t>::Of(pivots->entries)(j) = static_cast<int32_t>(pivots->first_row + row + 1);
      for (int col = 0; col < a.cols; ++col) std::swap(a(j, col), a(row, col));
    }
    const T pivot = a(j, j);
    scale = HasReciprocal(pivot) ? T(1) / pivot : T(1);
    if (HasReciprocal(pivot) || pivot == T(0)) continue;
    for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) /= pivot;
  }
  slices.ForEach(a.cols, kWork, [&](int64_t first, int64_t end) {
    Scale(scale, &a(0, a.cols - 1) + first, end - first);
    return Candidate<RealOf<T>>{};
  });
  return slices.status();
}

// Householder's method. Each column takes three forks: for its length, for its overlaps with the
// columns to its right, and to reflect those.
template <typename T>
class QrStrip {
 public:
  QrStrip(const Strided<T>& a, scheduler::Team* team) : a_(a), slices_(a.rows, team) {}

  absl::Status Factor(const Strided<T>& tau) {
    for (int64_t j = 0; j < a_.cols && slices_.status().ok(); ++j) tau(j) = Reflect(j);
    return slices_.status();
  }

 private:
  using Real = RealOf<T>;
  using Sums = std::array<T, kStripWidth>;
  static constexpr int64_t kWork = kParts<T> * kParts<T> * kMoveWork;

  Sums Total() const {
    if (!slices_.status().ok()) return {};
    return slices_.Fold([](Sums total, const Sums& more) {
      for (int k = 0; k < kStripWidth; ++k) total[k] += more[k];
      return total;
    });
  }

  // Of column j below the diagonal, times `scale`.
  Real Squares(int64_t j, Real scale) {
    slices_.ForEach(j + 1, kWork, [&](int64_t first, int64_t end) {
      const auto* const x = reinterpret_cast<const Real*>(&a_(0, j) + first);
      return Sums{RealLoops<Real>::Get().sum_of_squares(x, kParts<T> * (end - first), scale)};
    });
    return std::real(Total()[0]);
  }

  // Turns column j into R's element and a reflector v, applies that to the right, and returns τ.
  T Reflect(int64_t j) {
    Real tail = Squares(j, 1);
    const Real scale = SafeScale(tail + std::norm(a_(j, j)));
    if (scale != 1) tail = Squares(j, scale);
    const T head = a_(j, j) * scale;
    if (tail == 0 && std::imag(head) == 0) return 0;
    const Real beta = -std::copysign(std::sqrt(tail + std::norm(head)), std::real(head));
    const T tau = (beta - head) / beta, factor = T(1) / (head - beta);

    // rest -= conj(τ) v (vᴴ rest)
    const int64_t right = a_.cols - j - 1;
    a_(j, j) = 1;
    slices_.ForEach(j, 2 * kWork, [&](int64_t first, int64_t end) {
      const int64_t below = std::max(first, j + 1), rows = end - first;
      Scale(T(scale), &a_(0, j) + below, end - below);
      Scale(factor, &a_(0, j) + below, end - below);
      Sums overlaps = {};
      if (right > 0) {
        AddProduct(T(1), a_.Part(first, j + 1, rows, right).Transposed().Conjugated(),
                   a_.Part(first, j, rows, 1), {overlaps.data(), right, 1, 1, 1});
      }
      return overlaps;
    });
    Sums weights = Total();
    for (T& weight : weights) weight = -Conj(Mul(tau, weight));
    slices_.ForEach(j, right * kWork / 2, [&](int64_t first, int64_t end) {
      for (int64_t k = 0; k < right; ++k) {
        AddProduct(T(1), a_.Part(first, j, end - first, 1), {&weights[k], 1, 1, 1, 1},
                   a_.Part(first, j + 1 + k, end - first, 1));
      }
      return Sums{};
    });
    a_(j, j) = beta / scale;
    return tau;
  }

  const Strided<T> a_;
  Slices<Sums> slices_;
};

template <typename T>
void FactorCholeskyAs(const Strided<T>& a) {
  for (int64_t j = 0; j < a.cols; ++j) {
    const RealOf<T> pivot = std::real(a(j, j));
    a(j, j) = pivot > 0 ? std::sqrt(pivot) : pivot;
    if (!(pivot > 0)) continue;
    for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) /= std::real(a(j, j));
    for (int64_t k = j + 1; k < a.cols; ++k) {
      for (int64_t i = k; i < a.rows; ++i) a(i, k) -= Mul(a(i, j), Conj(a(k, j)));
    }
  }
}

}  // namespace

absl::Status FactorLuStrip(const Block& a, const std::optional<Pivots>& pivots,
                           scheduler::Team* team) {
  return WithType(a.type,
                  [&]<typename T>(T) { return FactorLuAs(Strided<T>::Of(a), pivots, team); });
}

absl::Status FactorQrStrip(const Block& a, const Block& tau, scheduler::Team* team) {
  return WithType(a.type, [&]<typename T>(T) {
    return QrStrip<T>(Strided<T>::Of(a), team).Factor(Strided<T>::Of(tau));
  });
}

void FactorCholeskyCorner(const Block& a) {
  WithType(a.type, [&]<typename T>(T) { FactorCholeskyAs(Strided<T>::Of(a)); });
}

int32_t FirstBadPivot(const Block& diagonal, PivotRule rule) {
  return WithType(diagonal.type, [&]<typename T>(T) {
    for (int32_t j = 0; j < diagonal.rows; ++j) {
      const T pivot = Strided<T>::Of(diagonal)(j);
      if (!std::isfinite(std::real(pivot)) || !std::isfinite(std::imag(pivot))) return -j - 1;
      if (rule == kNonzero ? pivot == T(0) : std::real(pivot) <= 0) return j + 1;
    }
    return 0;
  });
}

}  // namespace hetd::dense::cpu
