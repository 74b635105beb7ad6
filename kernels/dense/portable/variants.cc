// The portable variants: each unpacks its launch for the function that does the work.
#include "kernels/dense/variants.h"

#include <optional>

#include "base/status_macros.h"
#include "kernels/dense/portable/lu.h"
#include "kernels/dense/portable/matrix.h"
#include "kernels/dense/portable/program.h"
#include "kernels/dense/portable/vector.h"

namespace hetd::dense {
namespace portable {
namespace {

using Tiles = absl::Span<const PlacedTile>;
using Scalars = absl::Span<const scheduler::Scalar>;

// Calls `body` with the program for the precision of the launch.
template <absl::Status (*body)(const Program&, Tiles, Scalars)>
absl::Status Loaded(const scheduler::Launch& launch) {
  const PlacedTile& real = IsReal(launch.tiles[0].type) ? launch.tiles[0] : launch.tiles[1];
  HETD_ASSIGN_OR_RETURN(const Program program, Program::Load(launch, real.type));
  return body(program, launch.tiles, launch.scalars);
}

bool IsSet(scheduler::Scalar flag) { return flag.real() != 0; }

template <Map operation>
absl::Status MapVariant(const Program& program, Tiles tiles, Scalars scalars) {
  const double alpha = scalars.empty() ? 0 : scalars[0].real();
  return Apply(program, operation, alpha, tiles.front(), tiles.back());
}

absl::Status DotVariant(const Program& program, Tiles tiles, Scalars /*scalars*/) {
  return Reduce(program, kDot, tiles[0], tiles[1], tiles[2]);
}

absl::Status SumVariant(const Program& program, Tiles tiles, Scalars /*scalars*/) {
  return Reduce(program, kSum, tiles[0], tiles[0], tiles[1]);
}

absl::Status Norm1Variant(const Program& program, Tiles tiles, Scalars /*scalars*/) {
  return Norm1(program, tiles[0], tiles[1]);
}

absl::Status ArgmaxVariant(const Program& program, Tiles tiles, Scalars /*scalars*/) {
  return Argmax(program, tiles[0], tiles[1]);
}

absl::Status GemmVariant(const Program& program, Tiles tiles, Scalars scalars) {
  return Gemm(program, scalars[0].real(), tiles[0], tiles[1], scalars[1].real(), tiles[2]);
}

absl::Status TrsmVariant(const Program& program, Tiles tiles, Scalars scalars) {
  return Trsm(program, {.upper = IsSet(scalars[0]), .unit = IsSet(scalars[1])}, tiles[0], tiles[1]);
}

absl::Status GetrfVariant(const Program& program, Tiles tiles, Scalars /*scalars*/) {
  return Getrf(program, tiles[0], std::nullopt);
}

absl::Status GetrfPanelVariant(const Program& program, Tiles tiles, Scalars scalars) {
  return Getrf(program, tiles[0], Pivots{tiles[1], scalars[0].integer()});
}

absl::Status LaswpVariant(const Program& program, Tiles tiles, Scalars scalars) {
  return Laswp(program, {tiles[0], scalars[0].integer()}, IsSet(scalars[1]), tiles[1]);
}

absl::Status LuUpdateVariant(const Program& program, Tiles tiles, Scalars scalars) {
  return LuUpdate(program, tiles[0], {tiles[1], scalars[0].integer()}, tiles[2]);
}

constexpr Variants kVariants = {
    .fill = Loaded<MapVariant<kFill>>,
    .copy = Loaded<MapVariant<kCopy>>,
    .axpy = Loaded<MapVariant<kAxpy>>,
    .dot = Loaded<DotVariant>,
    .sum = Loaded<SumVariant>,
    .norm1 = Loaded<Norm1Variant>,
    .gemm = Loaded<GemmVariant>,
    .trsm = Loaded<TrsmVariant>,
    .getrf = Loaded<GetrfVariant>,
    .getrf_panel = Loaded<GetrfPanelVariant>,
    .laswp = Loaded<LaswpVariant>,
    .lu_update = Loaded<LuUpdateVariant>,
    .sign = Loaded<MapVariant<kSign>>,
    .argmax = Loaded<ArgmaxVariant>,
    .alternate = Loaded<MapVariant<kAlternate>>,
};

}  // namespace
}  // namespace portable

const Variants& PortableVariants() { return portable::kVariants; }

}  // namespace hetd::dense
