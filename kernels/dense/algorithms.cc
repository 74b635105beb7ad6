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

int64_t EdgeOr(const Call& call, int64_t fallback) {
  const int64_t edge = call.scalars.back().integer();
  return edge == 0 ? fallback : std::min<int64_t>(edge, std::numeric_limits<int32_t>::max());
}

int64_t Edge(const Call& call, const Machine& machine) {
  return EdgeOr(call, FactorizationTile(call.tile(0).cols(), machine));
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
             const int64_t edge = EdgeOr(c, ProductTile(c.tile(2).rows(), c.tile(2).cols(), m));
             return TiledGemm(c.scalars[0].real(), c.tile(0), c.tile(1), c.scalars[1].real(),
                              c.tile(2), edge);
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
       .expand = [](const Call& c,
                    const Machine& m) { return Lu(c.tile(0), c.tile(1), Edge(c, m), m); }},
      {.name = "tiled_lu_nopivot",
       .tiles = {{"a", kReadWrite}},
       .scalars = {Integer("tile")},
       .check = Checked<CheckSquare<0>>,
       .flops = flops::Lu,
       .expand = [](const Call& c, const Machine& m) { return LuNoPivot(c.tile(0), Edge(c, m)); }},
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
             return LuSolve(c.tile(0), std::nullopt, c.tile(1), Edge(c, m));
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
