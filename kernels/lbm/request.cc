#include "kernels/lbm/request.h"

#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::lbm {
namespace {

using scheduler::Call;
using scheduler::ElementType;
using scheduler::Kernel;
using scheduler::Tile;
using enum scheduler::Access;

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max() - 1024;

template <typename... Parts>
absl::Status Require(bool holds, const Parts&... cause) {
  return holds ? absl::OkStatus() : absl::InvalidArgumentError(absl::StrCat(cause...));
}

// Links name layers by their place in the buffer, and kernels count on columns that have no gaps.
absl::Status CheckTile(const Call& call, int index, ElementType type, int64_t rows, int64_t cols) {
  const Tile& tile = call.tile(index);
  HETD_RETURN_IF_ERROR(CheckCompact(call, index, type, rows, cols));
  return Require(tile.rect == tile.buffer->bounds(), call.kernel->tiles[index].name,
                 " must be a whole buffer, unlike ", tile.ToString());
}

absl::Status CheckLattice(const Call& call) {
  const int64_t directions = call.scalars[kDirectionsAt].integer();
  HETD_RETURN_IF_ERROR(Require(directions == 9 || directions == 19, "directions must be 9 or 19"));
  const Shape shape = ShapeOf(call);
  HETD_RETURN_IF_ERROR(Require(IsReal(shape.type), "populations must be f32 or f64"));
  HETD_RETURN_IF_ERROR(Require(shape.type == ElementType::kF32 || !IsRelative(call),
                               "differences from rest must be f32"));
  HETD_RETURN_IF_ERROR(Require(shape.width > 0 && shape.rows > 0, "the lattice has no cells"));
  HETD_RETURN_IF_ERROR(Require(directions == 19 || shape.rows == 1, "a 2-D layer has one row"));
  HETD_RETURN_IF_ERROR(
      Require(shape.width < kMaxIndex && shape.rows <= kMaxIndex / (directions * shape.pitch()),
              "a layer may hold at most 2^31 populations"));
  HETD_RETURN_IF_ERROR(Require(call.scalars[kSlabsAt].integer() >= 0, "slabs cannot be negative"));
  for (const double force : FluidOf(call).force) {
    HETD_RETURN_IF_ERROR(Require(std::isfinite(force), "the force must be finite"));
  }
  const int64_t layers = call.tile(kPopulations).cols();
  HETD_RETURN_IF_ERROR(
      CheckTile(call, kPopulations, shape.type, shape.populations_in_layer(), layers));
  return CheckTile(call, kWords, ElementType::kI32, shape.words_in_layer(), layers);
}

absl::Status CheckSteps(Call& call) {
  HETD_RETURN_IF_ERROR(CheckLattice(call));
  for (const int at : {kTauAt, kOddTauAt}) {
    const double tau = call.scalars[at].real();
    HETD_RETURN_IF_ERROR(Require(tau > 0.5 && std::isfinite(tau), call.kernel->scalars[at].name,
                                 " must be above 1/2, unlike ", tau));
  }
  for (const int at : {kStepsAt, kLinkCountAt, kPeriodAt, kRampAt}) {
    const double value = call.scalars[at].real();
    HETD_RETURN_IF_ERROR(
        Require(value >= 0 && value < 0x1p60, call.kernel->scalars[at].name, " cannot be ", value));
  }
  // A buffer is never empty.
  const int64_t links = std::max<int64_t>(call.scalars[kLinkCountAt].integer(), 1);
  HETD_RETURN_IF_ERROR(CheckTile(call, kLinks, ElementType::kI32, 4, links));
  HETD_RETURN_IF_ERROR(CheckTile(call, kValues, ShapeOf(call).type, kLinkValues, links));
  HETD_RETURN_IF_ERROR(
      CheckTile(call, kWaveform, ElementType::kF64, call.tile(kWaveform).rows(), 1));
  if (IsRelative(call)) HETD_RETURN_IF_ERROR(CheckTile(call, kForm, ElementType::kI64, 2, 1));
  return CheckTile(call, kClock, ElementType::kI64, 1, 1);
}

absl::Status CheckFields(Call& call) {
  HETD_RETURN_IF_ERROR(CheckLattice(call));
  const Shape shape = ShapeOf(call);
  return CheckTile(call, kFields, shape.type, (1 + shape.dimensions()) * shape.cells_in_layer(),
                   call.tile(kPopulations).cols());
}

std::vector<Kernel::ScalarParameter> LatticeScalars() {
  return {{"directions", true}, {"width", true}, {"rows", true}, {"slabs", true},
          {"force_x"},          {"force_y"},     {"force_z"}};
}

}  // namespace

Kernel DeclareSteps(bool is_relative) {
  Kernel kernel{.name = is_relative ? "lbm_relative_steps" : "lbm_steps",
                .tiles = {{"populations", kReadWrite},
                          {"words", kRead},
                          {"links", kRead},
                          {"values", kReadWrite},
                          {"waveform", kRead},
                          {"clock", kReadWrite}},
                .scalars = LatticeScalars(),
                .check = CheckSteps};
  if (is_relative) kernel.tiles.push_back({"form", kReadWrite});
  kernel.scalars.insert(
      kernel.scalars.end(),
      {{"steps", true}, {"tau"}, {"odd_tau"}, {"link_count", true}, {"period"}, {"ramp"}});
  return kernel;
}

Kernel DeclareFields(bool is_relative) {
  return {.name = is_relative ? "lbm_relative_fields" : "lbm_fields",
          .tiles = {{"populations", kRead}, {"words", kRead}, {"fields", kWrite}},
          .scalars = LatticeScalars(),
          .check = CheckFields};
}

bool IsRelative(const Call& call) { return absl::StartsWith(call.kernel->name, "lbm_relative"); }

Shape ShapeOf(const Call& call) {
  return {call.tile(kPopulations).type(), static_cast<int>(call.scalars[kDirectionsAt].integer()),
          call.scalars[kWidthAt].integer(), call.scalars[kRowsAt].integer()};
}

Fluid FluidOf(const Call& call) {
  Fluid fluid;
  for (int axis = 0; axis < 3; ++axis) fluid.force[axis] = call.scalars[kForceAt + axis].real();
  if (call.scalars.size() > kOddTauAt) {
    fluid.even_rate = 1 / call.scalars[kTauAt].real();
    fluid.odd_rate = 1 / call.scalars[kOddTauAt].real();
  }
  return fluid;
}

}  // namespace hetd::lbm
