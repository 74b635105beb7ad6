#include "kernels/dense/algorithms.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/dense/batches.h"
#include "kernels/dense/blas.h"
#include "kernels/dense/cholesky.h"
#include "kernels/dense/flops.h"
#include "kernels/dense/hermitian.h"
#include "kernels/dense/level1.h"
#include "kernels/dense/lu.h"
#include "kernels/dense/mixed.h"
#include "kernels/dense/qr.h"
#include "kernels/dense/rcond.h"
#include "kernels/dense/residual.h"
#include "kernels/dense/shapes.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {
namespace {

using scheduler::Kernel;
using scheduler::Machine;
using scheduler::Plan;
using scheduler::Scalar;
using enum scheduler::Access;

Complex Number(const Call& call, int index) {
  return {call.scalars[index].real(), call.scalars[index].imag()};
}
bool Flag(const Call& call, int index) { return call.scalars[index].integer() != 0; }
Triangle TriangleOf(const Call& call) {
  return Flag(call, 0) ? Triangle::kUpper : Triangle::kLower;
}
Diagonal DiagonalOf(const Call& call) {
  return Flag(call, 1) ? Diagonal::kUnit : Diagonal::kStored;
}
OnBadPivot OnBadPivotOf(const Call& call) {
  return Flag(call, 1) ? OnBadPivot::kGoOn : OnBadPivot::kFail;
}

// The scalar named "tile", which is 0 to leave the edge open.
int64_t GivenEdge(const Call& call) {
  size_t index = 0;
  while (call.kernel->scalars[index].name != absl::string_view("tile")) ++index;
  return std::min<int64_t>(call.scalars[index].integer(), std::numeric_limits<int32_t>::max());
}

// For an algorithm that has that scalar.
template <auto... kShapes>
absl::Status Checked(Call& call) {
  if (const int64_t edge = GivenEdge(call); edge < 0) {
    return absl::InvalidArgumentError(absl::StrCat("a tile's edge cannot be ", edge));
  }
  return All<CheckBlasTiles, kShapes...>(call);
}

absl::Status CheckRcond(const Call& call) {
  HETD_RETURN_IF_ERROR(CheckSystem(call, 0));
  HETD_RETURN_IF_ERROR(CheckShape(call, 1, 1, 1));
  return CheckShape(call, 2, 1, 1);
}

absl::Status CheckNorms(const Call& call) {
  if (IsComplex(call.tile(0).type())) return absl::InvalidArgumentError("norms cannot be complex");
  if (const int64_t n = call.scalars[0].integer(); n < 1)
    return absl::InvalidArgumentError(absl::StrCat("a system's order cannot be ", n));
  return CheckShape(call, 0, call.tile(0).rows(), 4);
}

absl::Status CheckSquareProduct(const Call& call) {
  return CheckShape(call, 2, call.tile(2).rows(), call.tile(2).rows());
}

absl::Status CheckMixed(const Call& call) {
  if (!NeedsF64(call.tile(0).type())) {
    return absl::InvalidArgumentError(
        absl::StrCat("a is ", NameOf(call.tile(0).type()), ", not f64 or cf64"));
  }
  return CheckShape(call, 2, call.tile(0).rows(), 1);
}

// For what goes with a factorisation of the first tile, so that its tiles lie within the same
// replicas.
template <auto kPlan = PlanLu>
int64_t Edge(const Call& call, Machine machine) {
  machine.explanation = nullptr;
  return GivenEdge(call) > 0 ? GivenEdge(call) : kPlan(call.tile(0), 0, machine).tile;
}

TaskStream Follow(Plan plan, Machine machine, TaskStream stream) {
  machine.Announce("plan.tile", Scalar::Integer(plan.tile));
  scheduler::Group group(std::move(stream), {.preferred = plan.devices});
  co_yield std::move(group);
}

TaskStream Multiply(const Call& c, Shape shape, bool hermitian, const Machine& m) {
  const TiledProduct product{Number(c, 0), c.tile(0), c.tile(1), Number(c, 1),
                             c.tile(2),    shape,     hermitian};
  const Plan plan = PlanGemm(product, GivenEdge(c), m);
  return Follow(plan, m, TiledGemm(product, plan.tile, m.With(plan.devices)));
}

// These work in chunks, so they take vectors of any length.
std::vector<Kernel> DefineLevel1() {
  return {
      {.name = "tiled_fill",
       .tiles = {{"x", kWrite}},
       .scalars = {{"value"}},
       .check = All<CheckTypes, AnyShape>,
       .flops = flops::PerElement<0>,
       .expand = [](const Call& c,
                    const Machine& m) { return InChunks(Fill(c.tile(0), Number(c, 0)), m); }},
      {.name = "tiled_copy",
       .tiles = {{"x", kRead}, {"y", kWrite}},
       .check = CheckCopy,
       .flops = flops::PerElement<0>,
       .expand = [](const Call& c,
                    const Machine& m) { return InChunks(Copy(c.tile(0), c.tile(1)), m); }},
      {.name = "tiled_axpy",
       .tiles = {{"x", kRead}, {"y", kReadWrite}},
       .scalars = {{"alpha"}},
       .check = All<CheckTypes, CheckPair>,
       .flops = flops::PerElement<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return InChunks(Axpy(Number(c, 0), c.tile(0), c.tile(1)), m);
           }},
      {.name = "tiled_scale",
       .tiles = {{"x", kReadWrite}},
       .scalars = {{"alpha"}},
       .check = All<CheckTypes, AnyShape>,
       .flops = flops::PerElement<1>,
       .expand = [](const Call& c,
                    const Machine& m) { return InChunks(Scale(Number(c, 0), c.tile(0)), m); }},
      {.name = "tiled_swap",
       .tiles = {{"x", kReadWrite}, {"y", kReadWrite}},
       .check = All<CheckTypes, CheckPair>,
       .flops = flops::PerElement<0>,
       .expand = [](const Call& c,
                    const Machine& m) { return InChunks(Swap(c.tile(0), c.tile(1)), m); }},
      {.name = "tiled_rotate",
       .tiles = {{"x", kReadWrite}, {"y", kReadWrite}},
       .scalars = {{"c"}, {"s"}},
       .check = All<CheckTypes, CheckPair>,
       .flops = flops::PerElement<6>,
       .expand =
           [](const Call& c, const Machine& m) {
             return InChunks(Rotate(c.tile(0), c.tile(1), Number(c, 0), Number(c, 1)), m);
           }},
      {.name = "tiled_dot",
       .tiles = {{"x", kRead}, {"y", kRead}, {"result", kWrite}},
       .check = All<CheckTypes, CheckDot>,
       .flops = flops::PerElement<2>,
       .expand = [](const Call& c,
                    const Machine& m) { return TiledDot(c.tile(0), c.tile(1), c.tile(2), m); }},
      {.name = "tiled_norm2",
       .tiles = {{"x", kRead}, {"size", kWrite}},
       .check = All<CheckTypes, CheckReduction>,
       .flops = flops::PerElement<2>,
       .expand = [](const Call& c,
                    const Machine& m) { return TiledSize(kLength, c.tile(0), c.tile(1), m); }},
      {.name = "tiled_asum",
       .tiles = {{"x", kRead}, {"size", kWrite}},
       .check = All<CheckTypes, CheckReduction>,
       .flops = flops::PerElement<1>,
       .expand = [](const Call& c,
                    const Machine& m) { return TiledSize(kSumOfParts, c.tile(0), c.tile(1), m); }},
      {.name = "tiled_argmax",
       .tiles = {{"x", kRead}, {"index", kWrite}},
       .check = All<CheckBlasTiles, CheckArgmax>,
       .flops = flops::PerElement<1>,
       .expand = [](const Call& c,
                    const Machine& m) { return TiledArgmax(c.tile(0), c.tile(1), m); }},
      {.name = "tiled_norm1",
       .tiles = {{"a", kRead}, {"size", kWrite}},
       .scalars = {Optional("tile")},
       .check = Checked<CheckReduction>,
       .flops = flops::PerElement<1>,
       .expand = [](const Call& c,
                    const Machine& m) { return TiledNorm1(c.tile(0), c.tile(1), Edge(c, m)); }},
      {.name = "worst_residual",
       .tiles = {{"norms", kRead}},
       .scalars = {{"n", true}},
       .check = All<CheckTypes, CheckNorms>,
       .flops = flops::PerElement<0>,
       .expand =
           [](const Call& c, const Machine& m) {
             return WorstResidual(c.tile(0), c.scalars[0].integer(), m);
           }},
  };
}

// A product with a triangle, or with its inverse.
template <auto kAlgorithm>
Kernel ByTriangle(const char* name) {
  return {.name = name,
          .tiles = {{"t", kRead}, {"b", kReadWrite}},
          .scalars = {Optional("upper"),
                      Optional("unit"),
                      Optional("tile"),
                      {"alpha", false, Scalar::Real(1)}},
          .check = Checked<CheckSquare<1>>,
          .flops = flops::PerElementAndColumn<1>,
          .expand = [](const Call& c, const Machine& m) {
            return kAlgorithm(TriangleOf(c), DiagonalOf(c), c.tile(0), c.tile(1), Edge(c, m),
                              Number(c, 3));
          }};
}

std::vector<Kernel> DefineLevel3() {
  return {
      {.name = "tiled_gemm",
       .tiles = {{"a", kRead}, {"b", kRead}, {"c", kReadWrite}},
       .scalars = {{"alpha"}, {"beta"}, Optional("tile")},
       .check = Checked<CheckGemm>,
       .flops = flops::PerElementAndColumn<2>,
       .expand = [](const Call& c, const Machine& m) { return Multiply(c, kWhole, false, m); }},
      {.name = "tiled_gemmt",
       .tiles = {{"a", kRead}, {"b", kRead}, {"c", kReadWrite}},
       .scalars = {{"alpha"}, {"beta"}, Optional("upper"), Optional("hermitian"), Optional("tile")},
       .check = Checked<CheckProduct, CheckSquareProduct>,
       .flops = flops::Gemmt,
       .expand =
           [](const Call& c, const Machine& m) {
             return Multiply(c, Flag(c, 2) ? kUpperPart : kLowerPart, Flag(c, 3), m);
           }},
      ByTriangle<TiledTrsm>("tiled_trsm"),
      ByTriangle<TiledTrmm>("tiled_trmm"),
      {.name = "tiled_triangle_rcond",
       .tiles = {{"t", kRead}, {"rcond", kWrite}},
       .scalars = {Optional("upper"), Optional("unit"), Optional("tile")},
       .check = Checked<CheckSquare<0>, CheckReduction>,
       .flops = flops::PerElement<10>,
       .expand =
           [](const Call& c, const Machine& m) {
             return TriangleRcond(TriangleOf(c), DiagonalOf(c), c.tile(0), c.tile(1), Edge(c, m));
           }},
  };
}

std::vector<Kernel> DefineLu() {
  return {
      {.name = "tiled_lu",
       .tiles = {{"a", kReadWrite}, {"pivots", kWrite}},
       .scalars = {Optional("tile"), Optional("ignores_bad_pivots")},
       .check = Checked<CheckDiagonal>,
       .flops = flops::Lu,
       .expand =
           [](const Call& c, const Machine& m) {
             const Plan plan = PlanLu(c.tile(0), GivenEdge(c), m);
             return Follow(
                 plan, m,
                 Lu(c.tile(0), c.tile(1), OnBadPivotOf(c), plan.tile, m.With(plan.devices)));
           }},
      {.name = "tiled_lu_nopivot",
       .tiles = {{"a", kReadWrite}},
       .scalars = {Optional("tile")},
       .check = Checked<CheckSquare<0>>,
       .flops = flops::Lu,
       .expand =
           [](const Call& c, const Machine& m) {
             const Plan plan = PlanLuNoPivot(c.tile(0), GivenEdge(c), m);
             return Follow(plan, m, LuNoPivot(c.tile(0), plan.tile, m.With(plan.devices)));
           }},
      {.name = "tiled_lu_solve",
       .tiles = {{"lu", kRead}, {"pivots", kRead}, {"b", kReadWrite}},
       .scalars = {Optional("tile"), Optional("transposed")},
       .check = Checked<CheckSquare<2>, CheckDiagonal>,
       .flops = flops::PerElementAndColumn<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return LuSolve(c.tile(0), c.tile(1), Flag(c, 1), c.tile(2), Edge(c, m));
           }},
      {.name = "tiled_lu_nopivot_solve",
       .tiles = {{"lu", kRead}, {"b", kReadWrite}},
       .scalars = {Optional("tile"), Optional("transposed")},
       .check = Checked<CheckSquare<1>>,
       .flops = flops::PerElementAndColumn<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return LuSolve(c.tile(0), std::nullopt, Flag(c, 1), c.tile(1),
                            Edge<PlanLuNoPivot>(c, m));
           }},
      {.name = "tiled_lu_rcond",
       .tiles = {{"lu", kRead}, {"norm", kRead}, {"rcond", kWrite}},
       .scalars = {Optional("tile")},
       .check = Checked<CheckRcond>,
       .flops = flops::PerElement<10>,
       .expand =
           [](const Call& c, const Machine& m) {
             return LuRcond(c.tile(0), c.tile(1), c.tile(2), Edge(c, m));
           }},
      {.name = "tiled_mixed_solve",
       .tiles = {{"a", kReadWrite}, {"low", kWrite}, {"pivots", kWrite}, {"b", kReadWrite}},
       .scalars = {Optional("tile")},
       .check = Checked<CheckSquare<3>, CheckPair, CheckMixed>,
       .flops = flops::Lu,
       .expand =
           [](const Call& c, const Machine& m) {
             const Plan plan = PlanLu(c.tile(1), GivenEdge(c), m);
             return Follow(plan, m,
                           MixedSolve({c.tile(0), c.tile(1), c.tile(2), c.tile(3)}, plan.tile,
                                      m.With(plan.devices)));
           }},
  };
}

std::vector<Kernel> DefineCholeskyAndQr() {
  return {
      {.name = "tiled_find_asymmetry",
       .tiles = {{"a", kRead}},
       .check = All<CheckTypes, CheckSquare<0>>,
       .flops = flops::PerElement<0>,
       .expand = [](const Call& c, const Machine& m) { return FindAsymmetry(c.tile(0), m); }},
      {.name = "tiled_cholesky",
       .tiles = {{"a", kReadWrite}},
       .scalars = {Optional("tile"), Optional("ignores_bad_pivots")},
       .check = Checked<CheckSquare<0>>,
       .flops = flops::Cholesky,
       .expand =
           [](const Call& c, const Machine& m) {
             const Plan plan = PlanCholesky(c.tile(0), GivenEdge(c), m);
             return Follow(plan, m,
                           Cholesky(c.tile(0), OnBadPivotOf(c), plan.tile, m.With(plan.devices)));
           }},
      {.name = "tiled_cholesky_solve",
       .tiles = {{"l", kRead}, {"b", kReadWrite}},
       .scalars = {Optional("tile")},
       .check = Checked<CheckSquare<1>>,
       .flops = flops::PerElementAndColumn<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return CholeskySolve(c.tile(0), c.tile(1), Edge<PlanCholesky>(c, m));
           }},
      {.name = "tiled_cholesky_rcond",
       .tiles = {{"l", kRead}, {"norm", kRead}, {"rcond", kWrite}},
       .scalars = {Optional("tile")},
       .check = Checked<CheckRcond>,
       .flops = flops::PerElement<10>,
       .expand =
           [](const Call& c, const Machine& m) {
             return CholeskyRcond(c.tile(0), c.tile(1), c.tile(2), Edge<PlanCholesky>(c, m));
           }},
      {.name = "tiled_qr",
       .tiles = {{"a", kReadWrite}, {"tau", kWrite}},
       .scalars = {Optional("tile")},
       .check = Checked<CheckDiagonal>,
       .flops = flops::Qr,
       .expand =
           [](const Call& c, const Machine& m) {
             const Plan plan = PlanQr(c.tile(0), GivenEdge(c), m);
             return Follow(plan, m, Qr(c.tile(0), c.tile(1), plan.tile, m.With(plan.devices)));
           }},
      {.name = "tiled_qr_apply",
       .tiles = {{"qr", kRead}, {"tau", kRead}, {"b", kReadWrite}},
       .scalars = {Optional("tile"), Optional("adjoint")},
       .check = Checked<CheckDiagonal, CheckHeight<2>>,
       .flops = flops::Reflection<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return QrApply(c.tile(0), c.tile(1), Flag(c, 1), c.tile(2), Edge<PlanQr>(c, m));
           }},
      {.name = "tiled_qr_solve",
       .tiles = {{"qr", kRead}, {"tau", kRead}, {"b", kReadWrite}},
       .scalars = {Optional("tile"), Optional("adjoint")},
       .check = Checked<CheckTall, CheckDiagonal, CheckHeight<2>>,
       .flops = flops::Reflection<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return QrSolve(c.tile(0), c.tile(1), Flag(c, 1), c.tile(2), Edge<PlanQr>(c, m));
           }},
  };
}

}  // namespace

std::vector<const Kernel*> Algorithms() {
  static const auto* const kFamilies =
      new std::vector{DefineLevel1(), DefineLevel3(), DefineLu(), DefineCholeskyAndQr()};
  std::vector<const Kernel*> algorithms = BatchAlgorithms();
  for (const std::vector<Kernel>& family : *kFamilies) {
    for (const Kernel& kernel : family) algorithms.push_back(&kernel);
  }
  return algorithms;
}

}  // namespace hetd::dense
