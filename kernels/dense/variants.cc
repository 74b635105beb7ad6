#include "kernels/dense/variants.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/recursion.h"

namespace hetd::dense {
namespace {

using scheduler::Launch;
using scheduler::PlacedTile;

// A task's arguments, or those of some matrices of its batch.
class Arguments {
 public:
  explicit Arguments(const Launch& launch, int64_t matrices = 1)
      : Arguments(launch, matrices, 0, matrices) {}
  Arguments(const Launch& launch, int64_t matrices, int64_t first, int64_t count)
      : launch_(launch), matrices_(matrices), first_(first), count_(count) {}

  const Launch& launch() const { return launch_; }
  Block operator[](size_t index) const {
    const Block whole = Block::Of(launch_.tiles[index]);
    if (matrices_ == 1) return whole;
    const int64_t each = whole.cols / matrices_;
    return whole.Cols(first_ * each, count_ * each).Batch(count_);
  }
  Block last() const { return (*this)[launch_.tiles.size() - 1]; }
  Packed packed(size_t index, int64_t first_row = 0) const {
    return {index < launch_.tiles.size() ? launch_.tiles[index].host : nullptr, first_row};
  }

  Complex number(size_t index) const { return {scalar(index).real(), scalar(index).imag()}; }
  int64_t integer(size_t index) const { return scalar(index).integer(); }
  bool flag(size_t index) const { return integer(index) != 0; }

 private:
  scheduler::Scalar scalar(size_t index) const {
    return index < launch_.scalars.size() ? launch_.scalars[index] : scheduler::Scalar::Integer(0);
  }

  const Launch& launch_;
  int64_t matrices_, first_, count_;
};

using Body = void (*)(Primitives&, const Arguments&);

absl::Status Run(Body body, const Arguments& arguments) {
  const Launch& launch = arguments.launch();
  const auto use = [&](Primitives& on) { body(on, arguments); };
  return launch.device.info().is_host ? OnHost(launch, use) : OnDevice(launch, use);
}

template <Body kBody>
absl::Status Single(const Launch& launch) {
  return Run(kBody, Arguments(launch));
}

// A device takes each step in all the matrices at once. A core ends one while it is in its cache.
template <Body kBody>
absl::Status Batched(const Launch& launch) {
  constexpr int64_t kMaxAtOnce = 1 << 15;  // Within every driver's limit on groups along y.
  const int64_t matrices = launch.scalars[0].integer();
  const int64_t step = launch.device.info().is_host ? 1 : kMaxAtOnce;
  for (int64_t first = 0; first < matrices; first += step) {
    HETD_RETURN_IF_ERROR(Run(kBody, {launch, matrices, first, std::min(step, matrices - first)}));
  }
  return absl::OkStatus();
}

template <Mapping kMapping>
void Map(Primitives& on, const Arguments& x) {
  on.Map(kMapping, x.number(0), x.number(1), x[0], x.last());
}

void Copy(Primitives& on, const Arguments& x) {
  if (x[0].type == x[1].type) {
    on.Copy(x[0], x[1]);
  } else {
    on.Convert(x[0], x[1]);
  }
}

void Dot(Primitives& on, const Arguments& x) { on.Sum(x[0], x[1], x[2]); }
void Sum(Primitives& on, const Arguments& x) { on.Sum(x[0], std::nullopt, x[1]); }
void Argmax(Primitives& on, const Arguments& x) { on.Argmax(x[0], x.integer(0), x[1]); }

template <Measure kDown, Measure kAcross = kDown>
void Size(Primitives& on, const Arguments& x) {
  const Block result = x[1];
  const bool turns = kDown == kAcross && result.cols == 1 && (x[0].by_rows() || x[0].rows == 1);
  const Block a = turns ? x[0].Transposed() : x[0];
  if (result.cols == a.cols) {
    on.MeasureColumns(kDown, a, result);
    return;
  }
  const Block sizes = on.NewBlock(result.type, a.cols, 1, 1);
  on.MeasureColumns(kDown, a, sizes.Transposed());
  on.MeasureColumns(kAcross, sizes, result);
}

template <int kAlpha>
void Gemm(Primitives& on, const Arguments& x) {
  on.Multiply({x.number(kAlpha), x[0], x[1], x.number(kAlpha + 1), x[2], kWhole,
               x.packed(3, x.integer(kAlpha + 2))});
}

void Gemmt(Primitives& on, const Arguments& x) {
  const bool is_hermitian = x.flag(3) && IsComplex(x[2].type);
  // What the imaginary parts held must not reach the real ones, even as 0 x NaN.
  if (is_hermitian) on.Map(kRealPart, 0, x[2].Diagonal());
  on.Multiply({x.number(0), x[0], x[1], x.number(1), x[2], x.flag(2) ? kUpperPart : kLowerPart,
               x.packed(3, x.integer(4))});
  if (is_hermitian) on.Map(kRealPart, 0, x[2].Diagonal());
}

template <bool kInverse>
void Triangle(Primitives& on, const Arguments& x) {
  Apply(on, {x[0], x.flag(0), x.flag(1), kInverse}, x[1]);
}

absl::Status Pack(const Launch& launch) {
  return cpu::PackLeft(Block::Of(launch.tiles[0]), launch.tiles[1].host, launch.team);
}

void CheckPivots(Primitives& on, const Arguments& x, PivotRule rule) {
  const Block info = on.NewBlock(ElementType::kI32, 1, 1, 1);
  on.FindBadPivot(x[0].Diagonal(), rule, info);
  on.Check(info, [a = x.launch().tiles[0], rule](int32_t bad) {
    return bad == 0 ? absl::OkStatus()
                    : BadPivot(a, std::abs(bad) - 1, rule, /*is_finite=*/bad > 0);
  });
}

void Getrf(Primitives& on, const Arguments& x) {
  FactorLu(on, x[0], std::nullopt);
  CheckPivots(on, x, kNonzero);
}

void GetrfPanel(Primitives& on, const Arguments& x) {
  FactorLu(on, x[0], Pivots{x[1], x.integer(0)});
  if (!x.flag(1)) CheckPivots(on, x, kNonzero);
}

void Laswp(Primitives& on, const Arguments& x) {
  on.Exchange({x[0], x.integer(0)}, x.flag(1), x[1]);
}

void LuUpdate(Primitives& on, const Arguments& x) {
  on.Exchange({x[1], x.integer(0)}, /*reverse=*/false, x[2]);
  Eliminate(on, x[0], x[2].Rows(0, x[0].rows), x.packed(3));
}

void Potrf(Primitives& on, const Arguments& x) {
  FactorCholesky(on, x[0]);
  if (!x.flag(0)) CheckPivots(on, x, kPositive);
}

void Geqrf(Primitives& on, const Arguments& x) { FactorQr(on, {x[0], x[1], x[2]}); }
void Larft(Primitives& on, const Arguments& x) { Couple(on, {x[0], x[1], x[2]}); }
void Larfb(Primitives& on, const Arguments& x) {
  Reflect(on, {x[0], x[1], x[2]}, x.flag(0), x[3], x.packed(4));
}

void LarfbTop(Primitives& on, const Arguments& x) {
  const Block sums = x[4], w = sums.Rows(0, x[3].rows);
  for (int64_t row = w.rows; row < sums.rows; row += w.rows) {
    on.Map(kAxpy, 1, 0, sums.Rows(row, w.rows), w);
  }
  ReflectTop(on, {x[0], x[1], x[2]}, x[3], w);
}

void WholeLu(Primitives& on, const Arguments& x) {
  FactorLu(on, x[0], Pivots{x[1]});
  on.FindBadPivot(x[0].Diagonal(), kNonzero, x[2]);
}

void WholeLuSolve(Primitives& on, const Arguments& x) {
  on.Exchange({x[1]}, /*reverse=*/false, x[2]);
  Apply(on, {.t = x[0], .unit = true, .inverse = true}, x[2]);
  Apply(on, {.t = x[0], .upper = true, .inverse = true}, x[2]);
}

void WholeCholesky(Primitives& on, const Arguments& x) {
  FactorCholesky(on, x[0]);
  on.FindBadPivot(x[0].Diagonal(), kPositive, x[1]);
}

void WholeCholeskySolve(Primitives& on, const Arguments& x) {
  Apply(on, {.t = x[0], .inverse = true}, x[1]);
  Apply(on, {.t = x[0].Adjoint(), .upper = true, .inverse = true}, x[1]);
}

Reflectors WithNewCoupling(Primitives& on, const Block& v, const Block& tau) {
  return {v, tau, on.NewBlock(v.type, v.cols, v.cols, v.count)};
}

void WholeQr(Primitives& on, const Arguments& x) {
  if (!on.TryQr(x[0], x[1])) FactorQr(on, WithNewCoupling(on, x[0], x[1]));
}

void WholeQrSolve(Primitives& on, const Arguments& x) {
  const Block qr = x[0];
  if (!on.TryLibraryReflect(qr, x[1], /*adjoint=*/true, x[2])) {
    const Reflectors q = WithNewCoupling(on, qr, x[1]);
    Couple(on, q);
    Reflect(on, q, /*adjoint=*/true, x[2]);
  }
  Apply(on, {.t = qr.Rows(0, qr.cols), .upper = true, .inverse = true}, x[2].Rows(0, qr.cols));
}

}  // namespace

const Variants& TileVariants() {
  static constexpr Variants kVariants{
      .fill = Single<Map<kFill>>,
      .copy = Single<Copy>,
      .axpy = Single<Map<kAxpy>>,
      .scale = Single<Map<kScale>>,
      .swap = Single<Map<kSwap>>,
      .rotate = Single<Map<kRotate>>,
      .dot = Single<Dot>,
      .sum = Single<Sum>,
      .norm1 = Single<Size<kSumOfModuli, kLargest>>,
      .norm2 = Single<Size<kLength>>,
      .asum = Single<Size<kSumOfParts>>,
      .amax = Single<Size<kLargest>>,
      .argmax = Single<Argmax>,
      .sign = Single<Map<kSign>>,
      .alternate = Single<Map<kAlternate>>,
      .gemm = Single<Gemm<0>>,
      .gemmt = Single<Gemmt>,
      .trsm = Single<Triangle<true>>,
      .trmm = Single<Triangle<false>>,
      .pack = Pack,
      .getrf = Single<Getrf>,
      .getrf_panel = Single<GetrfPanel>,
      .laswp = Single<Laswp>,
      .lu_update = Single<LuUpdate>,
      .potrf = Single<Potrf>,
      .geqrf = Single<Geqrf>,
      .larft = Single<Larft>,
      .larfb = Single<Larfb>,
      .larfb_top = Single<LarfbTop>,
      .batch_gemm = Batched<Gemm<1>>,
      .batch_lu = Batched<WholeLu>,
      .batch_lu_solve = Batched<WholeLuSolve>,
      .batch_cholesky = Batched<WholeCholesky>,
      .batch_cholesky_solve = Batched<WholeCholeskySolve>,
      .batch_qr = Batched<WholeQr>,
      .batch_qr_solve = Batched<WholeQrSolve>,
  };
  return kVariants;
}

absl::Status BadPivot(const PlacedTile& a, int64_t col, PivotRule rule, bool is_finite) {
  const int64_t column = a.origin_col + col + 1;
  if (!is_finite) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the pivot in column ", column,
        " is not finite: the matrix holds NaN or infinity, or the elimination overflowed"));
  }
  return absl::FailedPreconditionError(
      rule == kNonzero ? absl::StrCat("zero pivot in column ", column)
                       : absl::StrCat("the matrix is not positive definite: the pivot in column ",
                                      column, " is not above zero"));
}

}  // namespace hetd::dense
