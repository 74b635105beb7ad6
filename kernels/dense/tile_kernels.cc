#include "kernels/dense/tile_kernels.h"

#include <initializer_list>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/dense/counts.h"
#include "kernels/dense/flops.h"
#include "kernels/dense/shapes.h"
#include "kernels/dense/variants.h"

namespace hetd::dense {
namespace {

using scheduler::Kernel;
using scheduler::Scalar;
using scheduler::Work;
using enum scheduler::Access;

template <auto... kShapes>
absl::Status Checked(Call& call) {
  return All<CheckBlasTiles, kShapes...>(call);
}

absl::Status CheckColumn(const Call& call) { return CheckShape(call, 0, call.tile(0).rows(), 1); }

absl::Status CheckSizes(const Call& call) {
  return CheckShape(call, 1, 1, call.tile(1).cols() == 1 ? 1 : call.tile(0).cols());
}

absl::Status CheckReflectors(Call& call) {
  HETD_RETURN_IF_ERROR((All<CheckTall, CheckDiagonal>(call)));
  return CheckShape(call, 2, call.tile(0).cols(), call.tile(0).cols());
}

// Tile `pivots` has `count` exchanges for the rows of tile `a`, and scalar 0 is their first row.
absl::Status CheckPivots(const Call& call, int pivots, int64_t count, int a) {
  HETD_RETURN_IF_ERROR(CheckShape(call, pivots, count, 1));
  const int64_t rows = call.tile(a).rows();
  if (count > rows) {
    return absl::InvalidArgumentError(
        absl::StrCat(count, " pivots are too many for ", rows, " rows"));
  }
  const int64_t first_row = call.scalars[0].integer();
  if (first_row < 0 || first_row > std::numeric_limits<int32_t>::max() - rows) {
    return absl::InvalidArgumentError(absl::StrCat("first_row cannot be ", first_row));
  }
  return absl::OkStatus();
}

absl::Status CheckPanel(Call& call) { return CheckPivots(call, 1, call.tile(0).cols(), 0); }
absl::Status CheckLaswp(Call& call) { return CheckPivots(call, 0, call.tile(0).rows(), 1); }

Kernel Define(const char* name, std::vector<Kernel::TileParameter> tiles,
              std::vector<Kernel::ScalarParameter> scalars, absl::Status (*check)(Call&),
              double (*count)(const Call&), Variant Variants::* variant,
              void (*refine)(const Call&, Work&) = nullptr) {
  return {.name = name,
          .tiles = std::move(tiles),
          .scalars = std::move(scalars),
          .check = check,
          .flops = count,
          .refine = refine,
          .variants = {{hetd::cpu::kBackendName, TileVariants().*variant},
                       {Kernel::kPortable, TileVariants().*variant}}};
}

struct Definitions {
  Kernel fill = Define("fill", {{"x", kWrite}}, {{"value"}}, Checked<AnyShape>,
                       flops::PerElement<0>, &Variants::fill);
  Kernel copy = Define("copy", {{"x", kRead}, {"y", kWrite}}, {}, CheckCopy, flops::PerElement<0>,
                       &Variants::copy);
  Kernel axpy = Define("axpy", {{"x", kRead}, {"y", kReadWrite}}, {{"alpha"}}, Checked<CheckPair>,
                       flops::PerElement<2>, &Variants::axpy);
  Kernel scale = Define("scale", {{"x", kReadWrite}}, {{"alpha"}}, Checked<AnyShape>,
                        flops::PerElement<1>, &Variants::scale);
  Kernel swap = Define("swap", {{"x", kReadWrite}, {"y", kReadWrite}}, {}, Checked<CheckPair>,
                       flops::PerElement<0>, &Variants::swap);
  Kernel rotate = Define("rotate", {{"x", kReadWrite}, {"y", kReadWrite}}, {{"c"}, {"s"}},
                         Checked<CheckPair>, flops::PerElement<6>, &Variants::rotate);
  Kernel dot = Define("dot", {{"x", kRead}, {"y", kRead}, {"result", kWrite}}, {},
                      Checked<CheckDot>, flops::PerElement<2>, &Variants::dot);
  Kernel sum = Define("sum", {{"x", kRead}, {"result", kWrite}}, {}, Checked<CheckReduction>,
                      flops::PerElement<1>, &Variants::sum);
  Kernel norm1 = Define("norm1", {{"a", kRead}, {"size", kWrite}}, {}, Checked<CheckReduction>,
                        flops::PerElement<1>, &Variants::norm1);
  Kernel norm2 = Define("norm2", {{"x", kRead}, {"size", kWrite}}, {}, Checked<CheckSizes>,
                        flops::PerElement<2>, &Variants::norm2);
  Kernel asum = Define("asum", {{"x", kRead}, {"size", kWrite}}, {}, Checked<CheckSizes>,
                       flops::PerElement<1>, &Variants::asum);
  Kernel amax = Define("amax", {{"x", kRead}, {"size", kWrite}}, {}, Checked<CheckSizes>,
                       flops::PerElement<1>, &Variants::amax);
  Kernel argmax = Define("argmax", {{"x", kRead}, {"index", kWrite}}, {Optional("first")},
                         Checked<CheckArgmax>, flops::PerElement<0>, &Variants::argmax);
  Kernel sign = Define("sign", {{"x", kReadWrite}}, {{"scale"}}, Checked<AnyShape>,
                       flops::PerElement<0>, &Variants::sign);
  Kernel alternate = Define("alternate", {{"x", kWrite}}, {{"scale"}}, Checked<CheckColumn>,
                            flops::PerElement<0>, &Variants::alternate);
  Kernel gemm =
      Define("gemm", {{"a", kRead}, {"b", kRead}, {"c", kReadWrite}}, {{"alpha"}, {"beta"}},
             Checked<CheckGemm>, flops::Gemm, &Variants::gemm, counts::Product);
  Kernel gemmt = Define("gemmt", {{"a", kRead}, {"b", kRead}, {"c", kReadWrite}},
                        {{"alpha"}, {"beta"}, Optional("upper"), Optional("hermitian")},
                        Checked<CheckProduct>, flops::Gemmt, &Variants::gemmt, counts::Product);
  Kernel trsm = Define("trsm", {{"t", kRead}, {"b", kReadWrite}},
                       {Optional("upper"), Optional("unit")}, Checked<CheckSquare<1>>,
                       flops::PerElementAndColumn<1>, &Variants::trsm, counts::Triangle);
  Kernel trmm = Define("trmm", {{"t", kRead}, {"b", kReadWrite}},
                       {Optional("upper"), Optional("unit")}, Checked<CheckSquare<1>>,
                       flops::PerElementAndColumn<1>, &Variants::trmm, counts::Triangle);
  Kernel getrf = Define("getrf", {{"a", kReadWrite}}, {}, Checked<CheckSquare<0>>, flops::Lu,
                        &Variants::getrf, counts::Lu);
  Kernel getrf_panel = Define("getrf_panel", {{"a", kReadWrite}, {"pivots", kWrite}},
                              {Optional("first_row"), Optional("ignores_bad_pivots")},
                              Checked<CheckPanel>, flops::Lu, &Variants::getrf_panel, counts::Lu);
  Kernel laswp = Define("laswp", {{"pivots", kRead}, {"a", kReadWrite}},
                        {Optional("first_row"), Optional("reverse")}, Checked<CheckLaswp>,
                        flops::PerElement<0>, &Variants::laswp, counts::Laswp);
  Kernel lu_update = Define("lu_update", {{"panel", kRead}, {"pivots", kRead}, {"a", kReadWrite}},
                            {Optional("first_row")}, Checked<CheckPanel, CheckHeight<2>>,
                            flops::LuUpdate, &Variants::lu_update, counts::LuUpdate);
  Kernel potrf = Define("potrf", {{"a", kReadWrite}}, {Optional("ignores_bad_pivots")},
                        Checked<CheckTall>, flops::Cholesky, &Variants::potrf, counts::Cholesky);
  Kernel geqrf = Define("geqrf", {{"a", kReadWrite}, {"tau", kWrite}, {"s", kWrite}}, {},
                        Checked<CheckReflectors>, flops::Qr, &Variants::geqrf, counts::Qr);
  Kernel larft = Define("larft", {{"v", kRead}, {"tau", kRead}, {"s", kWrite}}, {},
                        Checked<CheckReflectors>, flops::Lu, &Variants::larft);
  Kernel larfb = Define("larfb", {{"v", kRead}, {"tau", kRead}, {"s", kRead}, {"a", kReadWrite}},
                        {Optional("adjoint")}, Checked<CheckReflectors, CheckHeight<3>>,
                        flops::Reflection<3>, &Variants::larfb, counts::Reflection);
  // Its layout is the host's own affair, so clients cannot name it.
  Kernel pack = {.name = "pack",
                 .tiles = {{"a", kRead}, {"packed", kWrite}},
                 .flops = flops::PerElement<0>,
                 .refine = counts::Pack,
                 .variants = {{hetd::cpu::kBackendName, TileVariants().pack}}};
  // Nor can they name this part of larfb.
  Kernel larfb_top =
      Define("larfb_top",
             {{"v", kRead}, {"tau", kRead}, {"s", kRead}, {"a", kReadWrite}, {"sums", kReadWrite}},
             {}, nullptr, flops::Reflection<3>, &Variants::larfb_top, counts::TopReflection);
};

const Definitions& Kernels() {
  static const auto* const kDefinitions = new Definitions;
  return *kDefinitions;
}

Call Make(const Kernel& kernel, std::initializer_list<Tile> tiles,
          std::initializer_list<Scalar> scalars = {}) {
  Call call{.kernel = &kernel, .scalars = scalars};
  for (const Tile& tile : tiles) {
    call.operands.push_back({tile, kernel.tiles[call.operands.size()].access});
  }
  return call;
}

Scalar Number(Complex value) { return Scalar::Complex(value.real(), value.imag()); }
Scalar Whole(int64_t value) { return Scalar::Integer(value); }

}  // namespace

std::vector<const Kernel*> TileKernels() {
  const Definitions& k = Kernels();
  return {&k.fill,      &k.copy,      &k.axpy,  &k.scale, &k.swap,  &k.rotate, &k.dot,
          &k.sum,       &k.norm1,     &k.norm2, &k.asum,  &k.amax,  &k.argmax, &k.sign,
          &k.alternate, &k.gemm,      &k.gemmt, &k.trsm,  &k.trmm,  &k.getrf,  &k.getrf_panel,
          &k.laswp,     &k.lu_update, &k.potrf, &k.geqrf, &k.larft, &k.larfb};
}

Call Fill(const Tile& x, Complex value) { return Make(Kernels().fill, {x}, {Number(value)}); }

Call Copy(const Tile& x, const Tile& y) { return Make(Kernels().copy, {x, y}); }

Call Axpy(Complex alpha, const Tile& x, const Tile& y) {
  return Make(Kernels().axpy, {x, y}, {Number(alpha)});
}

Call Scale(Complex alpha, const Tile& x) { return Make(Kernels().scale, {x}, {Number(alpha)}); }

Call Swap(const Tile& x, const Tile& y) { return Make(Kernels().swap, {x, y}); }

Call Rotate(const Tile& x, const Tile& y, Complex c, Complex s) {
  return Make(Kernels().rotate, {x, y}, {Number(c), Number(s)});
}

Call Dot(const Tile& x, const Tile& y, const Tile& result) {
  return Make(Kernels().dot, {x, y, result});
}

Call Sum(const Tile& x, const Tile& result) { return Make(Kernels().sum, {x, result}); }

Call Size(Measure measure, const Tile& x, const Tile& size) {
  constexpr Kernel Definitions::* kByMeasure[] = {&Definitions::norm1, &Definitions::asum,
                                                  &Definitions::amax, &Definitions::norm2};
  return Make(Kernels().*kByMeasure[measure], {x, size});
}

Call Argmax(const Tile& x, const Tile& index, int64_t first) {
  return Make(Kernels().argmax, {x, index}, {Whole(first)});
}

Call Sign(const Tile& x, double scale) { return Make(Kernels().sign, {x}, {Number(scale)}); }

Call Alternate(const Tile& x, double scale) {
  return Make(Kernels().alternate, {x}, {Number(scale)});
}

Call Gemm(Complex alpha, const Tile& a, const Tile& b, Complex beta, const Tile& c,
          int64_t first_packed_row) {
  Call call = Make(Kernels().gemm, {a, b, c}, {Number(alpha), Number(beta)});
  if (first_packed_row > 0) call.scalars.push_back(Whole(first_packed_row));
  if (beta == 0.0) call.operands[2].access = kWrite;
  return call;
}

Call Gemmt(Triangle triangle, bool hermitian, Complex alpha, const Tile& a, const Tile& b,
           Complex beta, const Tile& c, int64_t first_packed_row) {
  return Make(Kernels().gemmt, {a, b, c},
              {Number(alpha), Number(beta), Whole(triangle == Triangle::kUpper), Whole(hermitian),
               Whole(first_packed_row)});
}

Call Trsm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b) {
  return Make(Kernels().trsm, {t, b},
              {Whole(triangle == Triangle::kUpper), Whole(diagonal == Diagonal::kUnit)});
}

Call Trmm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b) {
  Call call = Trsm(triangle, diagonal, t, b);
  call.kernel = &Kernels().trmm;
  return call;
}

Call Pack(const Tile& a, const Tile& packed) { return Make(Kernels().pack, {a, packed}); }

Call Getrf(const Tile& a) { return Make(Kernels().getrf, {a}); }

Call GetrfPanel(const Tile& a, const Tile& pivots, int64_t first_row, OnBadPivot on_bad_pivot) {
  return Make(Kernels().getrf_panel, {a, pivots},
              {Whole(first_row), Whole(on_bad_pivot == OnBadPivot::kGoOn)});
}

Call Laswp(const Tile& pivots, const Tile& a, int64_t first_row, bool reverse) {
  return Make(Kernels().laswp, {pivots, a}, {Whole(first_row), Whole(reverse)});
}

Call LuUpdate(const Tile& panel, const Tile& pivots, const Tile& a, int64_t first_row) {
  return Make(Kernels().lu_update, {panel, pivots, a}, {Whole(first_row)});
}

Call Potrf(const Tile& a, OnBadPivot on_bad_pivot) {
  return Make(Kernels().potrf, {a}, {Whole(on_bad_pivot == OnBadPivot::kGoOn)});
}

Call Geqrf(const Tile& a, const Tile& tau, const Tile& s) {
  return Make(Kernels().geqrf, {a, tau, s});
}

Call Larft(const Tile& v, const Tile& tau, const Tile& s) {
  return Make(Kernels().larft, {v, tau, s});
}

Call Larfb(const Tile& v, const Tile& tau, const Tile& s, const Tile& a, bool adjoint) {
  return Make(Kernels().larfb, {v, tau, s, a}, {Whole(adjoint)});
}

Call LarfbTop(const Tile& v, const Tile& tau, const Tile& s, const Tile& a, const Tile& sums) {
  return Make(Kernels().larfb_top, {v, tau, s, a, sums});
}

}  // namespace hetd::dense
