#include "kernels/dense/recursion.h"

#include <algorithm>
#include <bit>

namespace hetd::dense {
namespace {

// About half of a size above 8, in whole leaves of the recursion.
int64_t Half(int64_t size) {
  const auto leaf = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size / 2)));
  return RoundUp(size / 2, std::clamp<int64_t>(leaf, 8, 32));
}

void FactorLuByHalves(Primitives& on, const Block& a, const std::optional<Pivots>& pivots) {
  if (on.TryLu(a, pivots)) return;
  const int64_t half = Half(a.cols);
  const auto [left, right] = a.SplitCols(half);
  std::optional<Pivots> early, late;
  if (pivots) {
    const auto [top, bottom] = pivots->entries.SplitRows(half);
    early = {top, pivots->first_row};
    late = {bottom, pivots->first_row + half};
  }
  FactorLuByHalves(on, left, early);
  if (early) on.Exchange(*early, /*reverse=*/false, right);
  Eliminate(on, left, right);
  FactorLuByHalves(on, right.SplitRows(half).second, late);
  if (late) on.Exchange(*late, /*reverse=*/false, left.SplitRows(half).second);
}

// V's square top, with the ones and zeros that are not stored, and the rest of V.
std::pair<Block, Block> WithUnitTop(Primitives& on, const Block& v) {
  const auto [stored, rest] = v.SplitRows(v.cols);
  const Block top = on.NewBlock(v.type, v.cols, v.cols, v.count);
  on.Map(kUnitLower, 0, 0, stored, top);
  return {top, rest};
}

// s = D xᴴ y within `shape`, for x and y that each come in two parts.
void Overlap(Primitives& on, const Block& tau, const std::pair<Block, Block>& x,
             const std::pair<Block, Block>& y, const Block& s, Shape shape) {
  on.Multiply({1, x.first.Adjoint(), y.first, 0, s});
  on.Multiply({1, x.second.Adjoint(), y.second, 1, s, shape});
  on.Map(kTimes, 0, 0, tau.Repeated(s.cols), s);
}

// w = S⁻¹ D w, or (S⁻¹ D)ᴴ w
void ApplyCoupling(Primitives& on, const Reflectors& q, bool adjoint, const Block& w) {
  if (adjoint) {
    Apply(on, {.t = q.s.Adjoint(), .unit = true, .inverse = true}, w);
    on.Map(kTimes, 0, 0, q.tau.Conjugated().Repeated(w.cols), w);
  } else {
    on.Map(kTimes, 0, 0, q.tau.Repeated(w.cols), w);
    Apply(on, {.t = q.s, .upper = true, .unit = true, .inverse = true}, w);
  }
}

void FactorQrByHalves(Primitives& on, const Reflectors& q) {
  if (on.TryQr(q.v, q.tau)) {
    Couple(on, q);
    return;
  }
  const int64_t half = Half(q.v.cols), rest = q.v.cols - half;
  const auto [left, right] = q.v.SplitCols(half);
  const Reflectors early{left, q.tau.Rows(0, half), q.s.Part(0, 0, half, half)};
  const Reflectors late{right.SplitRows(half).second, q.tau.Rows(half, rest),
                        q.s.Part(half, half, rest, rest)};
  FactorQrByHalves(on, early);
  Reflect(on, early, /*adjoint=*/true, right);
  FactorQrByHalves(on, late);
  Overlap(on, early.tau, left.SplitRows(half).second.SplitRows(rest), WithUnitTop(on, late.v),
          q.s.Part(0, half, half, rest), kWhole);
}

}  // namespace

void Apply(Primitives& on, const Triangular& t, const Block& b) {
  if (b.empty() || on.TryTriangular(t, b)) return;
  const int64_t n = t.t.rows, half = Half(n);
  // The corner off the diagonal takes the rows `from` of b into the rows `to`.
  const int64_t from = t.upper ? half : 0, to = t.upper ? 0 : half;
  const int64_t sources = t.upper ? n - half : half, targets = n - sources;
  const Block source = b.Rows(from, sources), target = b.Rows(to, targets);
  const Block corner = t.t.Part(to, from, targets, sources);
  if (t.inverse) {
    Apply(on, t.Corner(from, sources), source);
    on.Multiply({-1, corner, source, 1, target});
    Apply(on, t.Corner(to, targets), target);
  } else {
    Apply(on, t.Corner(to, targets), target);
    on.Multiply({1, corner, source, 1, target});
    Apply(on, t.Corner(from, sources), source);
  }
}

void FactorLu(Primitives& on, const Block& a, const std::optional<Pivots>& pivots) {
  if (!on.TryLibraryLu(a, pivots)) FactorLuByHalves(on, a, pivots);
}

void Eliminate(Primitives& on, const Block& panel, const Block& a, Packed packed,
               Rounding rounding) {
  const auto [l1, l2] = panel.SplitRows(panel.cols);
  const auto [a1, a2] = a.SplitRows(panel.cols);
  Apply(on, {.t = l1, .unit = true, .inverse = true}, a1);
  on.Multiply({-1, l2, a1, 1, a2, kWhole, packed, rounding});
}

void FactorCholesky(Primitives& on, const Block& a) {
  const auto [top, below] = a.SplitRows(a.cols);
  if (!on.TryCholesky(top)) {
    const int64_t half = Half(a.cols), rest = a.cols - half;
    const Block l21 = top.Part(half, 0, rest, half), a22 = top.Part(half, half, rest, rest);
    FactorCholesky(on, top.Cols(0, half));
    on.Multiply({-1, l21, l21.Adjoint(), 1, a22, kLowerPart});
    FactorCholesky(on, a22);
  }
  // L₂ = a₂ L₁⁻ᴴ, which is L₂ᵀ = conj(L₁)⁻¹ a₂ᵀ.
  Apply(on, {.t = top.Conjugated(), .inverse = true}, below.Transposed());
}

void FactorQr(Primitives& on, const Reflectors& q) {
  on.Map(kFill, 0, q.s);
  FactorQrByHalves(on, q);
}

void Couple(Primitives& on, const Reflectors& q) {
  const auto v = WithUnitTop(on, q.v);
  Overlap(on, q.tau, v, v, q.s, kUpperPart);
}

void Reflect(Primitives& on, const Reflectors& q, bool adjoint, const Block& a, Packed packed) {
  const auto [v1, v2] = WithUnitTop(on, q.v);
  const auto [a1, a2] = a.SplitRows(q.v.cols);
  const Block w = on.NewBlock(a.type, q.v.cols, a.cols, a.count);
  on.Multiply({1, v1.Adjoint(), a1, 0, w});
  on.Multiply({1, v2.Adjoint(), a2, 1, w});
  ApplyCoupling(on, q, adjoint, w);
  on.Multiply({-1, v1, w, 1, a1});
  on.Multiply({-1, v2, w, 1, a2, kWhole, packed});
}

void Unfold(Primitives& on, const Reflectors& q, const Block& vh, const Block& uh) {
  const int64_t n = q.v.cols;
  const auto [top, rest] = WithUnitTop(on, q.v);
  on.Copy(top.Adjoint(), vh.Cols(0, n));
  if (!rest.empty()) on.Copy(rest.Adjoint(), vh.Cols(n, rest.rows));
  const Block th = on.NewBlock(q.v.type, n, n, 1);
  on.Map(kFill, 0, th);
  on.Map(kFill, 1, th.Diagonal());
  ApplyCoupling(on, q, /*adjoint=*/true, th);
  on.Multiply({1, th, vh, 0, uh});
}

void ReflectTop(Primitives& on, const Reflectors& q, const Block& a, const Block& w) {
  const Block v = WithUnitTop(on, q.v).first;
  on.Multiply({1, v.Adjoint(), a, 1, w});
  ApplyCoupling(on, q, /*adjoint=*/true, w);
  on.Multiply({-1, v, w, 1, a});
}

}  // namespace hetd::dense
