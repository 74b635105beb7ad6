#include "kernels/dense/algorithms.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/dense/blas.h"
#include "kernels/dense/flops.h"
#include "kernels/dense/lu.h"
#include "kernels/dense/rcond.h"
#include "kernels/dense/shapes.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Kernel;
using scheduler::Machine;
using scheduler::Plan;
using scheduler::Scalar;
using enum scheduler::Access;

// Level 1 works in chunks, so it takes vectors of any length.
template <auto kShapes>
absl::Status CheckedLevel1(Call& call) {
  HETD_RETURN_IF_ERROR(CheckTypes(call));
  HETD_RETURN_IF_ERROR(CheckStrides(call));
  return kShapes(call);
}

// For an algorithm whose last scalar is the tile's edge.
template <auto kShapes, int kPivots = kNoIndexTile>
absl::Status Checked(Call& call) {
  if (const int64_t edge = call.scalars.back().integer(); edge < 0) {
    return absl::InvalidArgumentError(absl::StrCat("a tile's edge cannot be ", edge));
  }
  HETD_RETURN_IF_ERROR(CheckBlasTiles(call, kPivots));
  if (kPivots != kNoIndexTile) {
    HETD_RETURN_IF_ERROR(CheckShape(call, kPivots, call.tile(0).rows(), 1));
  }
  return kShapes(call);
}

template <int kRightHandSide>
absl::Status CheckSquare(const Call& call) {
  return CheckSystem(call, kRightHandSide);
}

absl::Status CheckRcond(const Call& call) {
  HETD_RETURN_IF_ERROR(CheckSystem(call, 0));
  HETD_RETURN_IF_ERROR(CheckShape(call, 1, 1, 1));
  return CheckShape(call, 2, 1, 1);
}

// Or 0.
int64_t GivenEdge(const Call& call) {
  return std::min<int64_t>(call.scalars.back().integer(), std::numeric_limits<int32_t>::max());
}

// For what goes with a factorisation of the first tile.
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

Kernel::ScalarParameter Integer(const char* name) { return {name, true, Scalar::Integer(0)}; }

std::vector<Kernel> DefineBlas() {
  return {
      {.name = "tiled_axpy",
       .tiles = {{"x", kRead}, {"y", kReadWrite}},
       .scalars = {{"alpha"}},
       .check = CheckedLevel1<CheckPair>,
       .flops = flops::PerElement<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return TiledAxpy(c.scalars[0].real(), c.tile(0), c.tile(1), m);
           }},
      {.name = "tiled_dot",
       .tiles = {{"x", kRead}, {"y", kRead}, {"result", kWrite}},
       .check = CheckedLevel1<CheckDot>,
       .flops = flops::PerElement<2>,
       .expand = [](const Call& c,
                    const Machine& m) { return TiledDot(c.tile(0), c.tile(1), c.tile(2), m); }},
      {.name = "tiled_norm1",
       .tiles = {{"a", kRead}, {"result", kWrite}},
       .scalars = {Integer("tile")},
       .check = Checked<CheckReduction>,
       .flops = flops::PerElement<1>,
       .expand = [](const Call& c,
                    const Machine& m) { return TiledNorm1(c.tile(0), c.tile(1), Edge(c, m)); }},
      {.name = "tiled_gemm",
       .tiles = {{"a", kRead}, {"b", kRead}, {"c", kReadWrite}},
       .scalars = {{"alpha"}, {"beta"}, Integer("tile")},
       .check = Checked<CheckGemm>,
       .flops = flops::PerElementAndColumn<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             const Plan plan = PlanGemm(c.tile(0), c.tile(1), c.tile(2), GivenEdge(c), m);
             return Follow(plan, m,
                           TiledGemm(c.scalars[0].real(), c.tile(0), c.tile(1), c.scalars[1].real(),
                                     c.tile(2), plan.tile, m.With(plan.devices)));
           }},
      {.name = "tiled_trsm",
       .tiles = {{"t", kRead}, {"b", kReadWrite}},
       .scalars = {Integer("upper"), Integer("unit"), Integer("tile")},
       .check = Checked<CheckSquare<1>>,
       .flops = flops::PerElementAndColumn<1>,
       .expand =
           [](const Call& c, const Machine& m) {
             return TiledTrsm(c.scalars[0].integer() != 0 ? Triangle::kUpper : Triangle::kLower,
                              c.scalars[1].integer() != 0 ? Diagonal::kUnit : Diagonal::kStored,
                              c.tile(0), c.tile(1), Edge(c, m));
           }},
  };
}

std::vector<Kernel> DefineLu() {
  return {
      {.name = "tiled_lu",
       .tiles = {{"a", kReadWrite}, {"pivots", kWrite}},
       .scalars = {Integer("tile")},
       .check = Checked<CheckSquare<0>, 1>,
       .flops = flops::Lu,
       .expand =
           [](const Call& c, const Machine& m) {
             const Plan plan = PlanLu(c.tile(0), GivenEdge(c), m);
             return Follow(plan, m, Lu(c.tile(0), c.tile(1), plan.tile, m.With(plan.devices)));
           }},
      {.name = "tiled_lu_nopivot",
       .tiles = {{"a", kReadWrite}},
       .scalars = {Integer("tile")},
       .check = Checked<CheckSquare<0>>,
       .flops = flops::Lu,
       .expand =
           [](const Call& c, const Machine& m) {
             const Plan plan = PlanLuNoPivot(c.tile(0), GivenEdge(c), m);
             return Follow(plan, m, LuNoPivot(c.tile(0), plan.tile, m.With(plan.devices)));
           }},
      {.name = "tiled_lu_solve",
       .tiles = {{"lu", kRead}, {"pivots", kRead}, {"b", kReadWrite}},
       .scalars = {Integer("tile")},
       .check = Checked<CheckSquare<2>, 1>,
       .flops = flops::PerElementAndColumn<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return LuSolve(c.tile(0), c.tile(1), c.tile(2), Edge(c, m));
           }},
      {.name = "tiled_lu_nopivot_solve",
       .tiles = {{"lu", kRead}, {"b", kReadWrite}},
       .scalars = {Integer("tile")},
       .check = Checked<CheckSquare<1>>,
       .flops = flops::PerElementAndColumn<2>,
       .expand =
           [](const Call& c, const Machine& m) {
             return LuSolve(c.tile(0), std::nullopt, c.tile(1), Edge<PlanLuNoPivot>(c, m));
           }},
      {.name = "tiled_lu_rcond",
       .tiles = {{"lu", kRead}, {"norm", kRead}, {"rcond", kWrite}},
       .scalars = {Integer("tile")},
       .check = Checked<CheckRcond>,
       .flops = flops::PerElement<10>,
       .expand =
           [](const Call& c, const Machine& m) {
             return LuRcond(c.tile(0), c.tile(1), c.tile(2), Edge(c, m));
           }},
  };
}

}  // namespace

std::vector<const Kernel*> Algorithms() {
  static const auto* const kBlas = new std::vector(DefineBlas());
  static const auto* const kLu = new std::vector(DefineLu());
  std::vector<const Kernel*> algorithms;
  for (const auto* family : {kBlas, kLu}) {
    for (const Kernel& kernel : *family) algorithms.push_back(&kernel);
  }
  return algorithms;
}

}  // namespace hetd::dense
