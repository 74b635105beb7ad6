#include "kernels/dense/tile_kernels.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/dense/flops.h"
#include "kernels/dense/shapes.h"
#include "kernels/dense/variants.h"

namespace hetd::dense {
namespace {

using scheduler::Kernel;
using scheduler::Scalar;
using scheduler::Work;
using enum scheduler::Access;

template <auto kShapes>
absl::Status Checked(Call& call) {
  HETD_RETURN_IF_ERROR(CheckBlasTiles(call));
  return kShapes(call);
}

absl::Status AnyShape(const Call&) { return absl::OkStatus(); }
absl::Status CheckColumn(const Call& call) { return CheckShape(call, 0, call.tile(0).rows(), 1); }
absl::Status CheckSquare(const Call& call) { return CheckSystem(call, 0); }
absl::Status CheckTrsm(const Call& call) { return CheckSystem(call, 1); }

// Tile `pivots` has `count` exchanges for the rows of tile `a`, and scalar 0 is their first row.
absl::Status CheckPivots(const Call& call, int pivots, int64_t count, int a) {
  HETD_RETURN_IF_ERROR(CheckBlasTiles(call, pivots));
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

absl::Status CheckLuUpdate(Call& call) {
  HETD_RETURN_IF_ERROR(CheckPanel(call));
  return CheckShape(call, 2, call.tile(0).rows(), call.tile(2).cols());
}

absl::Status CheckArgmax(Call& call) {
  HETD_RETURN_IF_ERROR(CheckBlasTiles(call, 1));
  HETD_RETURN_IF_ERROR(CheckColumn(call));
  return CheckReduction(call);
}

// A factorisation goes column by column, and each level of its recursion passes over the tile.
void RefineFactor(const Call& call, Work& work) {
  work.steps = flops::Cols(call, 0);
  work.bytes *= std::max(std::log2(work.steps / 4), 1.0);
}

// A triangular solve goes by blocks of rows.
void RefineSolve(const Call& call, Work& work) { work.steps = flops::Cols(call, 0) / 32; }

// An exchange touches a cache line in each of two rows, however tall the tile.
void RefineLaswp(const Call& call, Work& work) {
  work.bytes *= std::min(8 * flops::Rows(call, 0) / flops::Rows(call, 1), 1.0);
}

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
          .variants = {{cpu::kBackendName, CpuVariants().*variant},
                       {Kernel::kPortable, PortableVariants().*variant}}};
}

Kernel::ScalarParameter Integer(const char* name) { return {name, true, Scalar::Integer(0)}; }

struct Definitions {
  Kernel fill = Define("fill", {{"x", kWrite}}, {{"value"}}, Checked<AnyShape>,
                       flops::PerElement<0>, &Variants::fill);
  Kernel copy = Define("copy", {{"x", kRead}, {"y", kWrite}}, {}, Checked<CheckPair>,
                       flops::PerElement<0>, &Variants::copy);
  Kernel axpy = Define("axpy", {{"x", kRead}, {"y", kReadWrite}}, {{"alpha"}}, Checked<CheckPair>,
                       flops::PerElement<2>, &Variants::axpy);
  Kernel dot = Define("dot", {{"x", kRead}, {"y", kRead}, {"result", kWrite}}, {},
                      Checked<CheckDot>, flops::PerElement<2>, &Variants::dot);
  Kernel sum = Define("sum", {{"x", kRead}, {"result", kWrite}}, {}, Checked<CheckReduction>,
                      flops::PerElement<1>, &Variants::sum);
  Kernel norm1 = Define("norm1", {{"a", kRead}, {"result", kWrite}}, {}, Checked<CheckReduction>,
                        flops::PerElement<1>, &Variants::norm1);
  Kernel gemm =
      Define("gemm", {{"a", kRead}, {"b", kRead}, {"c", kReadWrite}}, {{"alpha"}, {"beta"}},
             Checked<CheckGemm>, flops::PerElementAndColumn<2>, &Variants::gemm);
  Kernel trsm =
      Define("trsm", {{"t", kRead}, {"b", kReadWrite}}, {Integer("upper"), Integer("unit")},
             Checked<CheckTrsm>, flops::PerElementAndColumn<1>, &Variants::trsm, RefineSolve);
  Kernel getrf = Define("getrf", {{"a", kReadWrite}}, {}, Checked<CheckSquare>, flops::Lu,
                        &Variants::getrf, RefineFactor);
  Kernel getrf_panel =
      Define("getrf_panel", {{"a", kReadWrite}, {"pivots", kWrite}}, {Integer("first_row")},
             CheckPanel, flops::Lu, &Variants::getrf_panel, RefineFactor);
  Kernel laswp = Define("laswp", {{"pivots", kRead}, {"a", kReadWrite}},
                        {Integer("first_row"), Integer("reverse")}, CheckLaswp,
                        flops::PerElement<0>, &Variants::laswp, RefineLaswp);
  Kernel lu_update = Define("lu_update", {{"panel", kRead}, {"pivots", kRead}, {"a", kReadWrite}},
                            {Integer("first_row")}, CheckLuUpdate, flops::LuUpdate,
                            &Variants::lu_update, RefineSolve);
  Kernel sign = Define("sign", {{"x", kReadWrite}}, {{"scale"}}, Checked<AnyShape>,
                       flops::PerElement<0>, &Variants::sign);
  Kernel argmax = Define("argmax", {{"x", kRead}, {"index", kWrite}}, {}, CheckArgmax,
                         flops::PerElement<0>, &Variants::argmax);
  Kernel alternate = Define("alternate", {{"x", kWrite}}, {{"scale"}}, Checked<CheckColumn>,
                            flops::PerElement<0>, &Variants::alternate);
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

}  // namespace

std::vector<const Kernel*> TileKernels() {
  const Definitions& k = Kernels();
  return {&k.fill,  &k.copy,      &k.axpy, &k.dot,    &k.sum,
          &k.norm1, &k.gemm,      &k.trsm, &k.getrf,  &k.getrf_panel,
          &k.laswp, &k.lu_update, &k.sign, &k.argmax, &k.alternate};
}

Call Fill(const Tile& x, double value) { return Make(Kernels().fill, {x}, {Scalar::Real(value)}); }

Call Axpy(double alpha, const Tile& x, const Tile& y) {
  return Make(Kernels().axpy, {x, y}, {Scalar::Real(alpha)});
}

Call Dot(const Tile& x, const Tile& y, const Tile& result) {
  return Make(Kernels().dot, {x, y, result});
}

Call Sum(const Tile& x, const Tile& result) { return Make(Kernels().sum, {x, result}); }

Call Norm1(const Tile& a, const Tile& result) { return Make(Kernels().norm1, {a, result}); }

Call Gemm(double alpha, const Tile& a, const Tile& b, double beta, const Tile& c) {
  Call call = Make(Kernels().gemm, {a, b, c}, {Scalar::Real(alpha), Scalar::Real(beta)});
  if (beta == 0) call.operands[2].access = kWrite;
  return call;
}

Call Trsm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b) {
  return Make(Kernels().trsm, {t, b},
              {Scalar::Integer(triangle == Triangle::kUpper),
               Scalar::Integer(diagonal == Diagonal::kUnit)});
}

Call Getrf(const Tile& a) { return Make(Kernels().getrf, {a}); }

Call GetrfPanel(const Tile& a, const Tile& pivots, int64_t first_row) {
  return Make(Kernels().getrf_panel, {a, pivots}, {Scalar::Integer(first_row)});
}

Call Laswp(const Tile& pivots, const Tile& a, int64_t first_row) {
  return Make(Kernels().laswp, {pivots, a}, {Scalar::Integer(first_row), Scalar::Integer(0)});
}

Call LuUpdate(const Tile& panel, const Tile& pivots, const Tile& a, int64_t first_row) {
  return Make(Kernels().lu_update, {panel, pivots, a}, {Scalar::Integer(first_row)});
}

Call Sign(const Tile& x, double scale) { return Make(Kernels().sign, {x}, {Scalar::Real(scale)}); }

Call Argmax(const Tile& x, const Tile& index) { return Make(Kernels().argmax, {x, index}); }

Call Alternate(const Tile& x, double scale) {
  return Make(Kernels().alternate, {x}, {Scalar::Real(scale)});
}

}  // namespace hetd::dense
