// The tasks on an accelerator: one launch each, with a group for each part.
#include <array>
#include <vector>

#include "base/status_macros.h"
#include "kernels/backends/real_prelude.h"
#include "kernels/sparse/tasks.h"

namespace hetd::sparse {
namespace {

using scheduler::ElementType;
using scheduler::Launch;
using scheduler::PlacedTile;
using Arguments = std::vector<scheduler::LaunchArgument>;

constexpr const char* kFiles[] = {
#include "updates.cl.inc"
    ,
#include "device.cl.inc"
};

absl::Status Start(const Launch& launch, const char* entry, int64_t rows, Arguments arguments) {
  static const auto& sources =
      *new std::array{DeviceSource(ElementType::kF32), DeviceSource(ElementType::kF64)};
  const bool is_f64 = launch.tiles[0].type == ElementType::kF64;
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program,
                        launch.device.Load(is_f64 ? "sparse.f64" : "sparse.f32", sources[is_f64]));
  arguments.insert(arguments.begin(), {rows, PartsOf(rows)});
  return launch.queue.Launch(*program, entry, {{PartsOf(rows), 1, 1}, {kPartRows, 1, 1}},
                             arguments);
}

}  // namespace

std::string DeviceSource(ElementType type) {
#define HETD_CONSTANT(name, ...) {#name, name},
  std::string source = backends::RealPrelude(
      type, {{"kSliceWords", Slice::kWords},
             {"kUnitWords", Slice::kUnitWords},
             HETD_CONSTANT(kSlice) HETD_CONSTANT(kSums) HETD_CONSTANT(kPartRows)
                 HETD_CONSTANT(kVectors) HETD_VECTORS(HETD_CONSTANT) HETD_UPDATES(HETD_CONSTANT)
                     HETD_NUMBERS(HETD_CONSTANT) HETD_PRODUCTS(HETD_CONSTANT)});
#undef HETD_CONSTANT
  for (const char* file : kFiles) source += file;
  return source;
}

absl::Status ProductOnDevice(const Launch& launch) {
  std::array<int64_t, kScales + 1> before = {};
  before[kOffsets] = launch.scalars[kUnitBase].integer() * Slice::kUnitWords;
  before[kValues] = launch.scalars[kStepBase].integer() * kSlice;
  before[kIn] = launch.scalars[kColumnBase].integer();
  const auto kind = static_cast<int32_t>(launch.scalars[kKind].integer());
  const PlacedTile* const numbers = NumbersOfProduct(launch);
  Arguments arguments;
  const auto add = [&](const PlacedTile* tile, int64_t shift) {
    arguments.insert(arguments.end(), {(tile != nullptr ? *tile : launch.tiles[kIn]).memory,
                                       tile != nullptr ? tile->offset - shift : int64_t{-1}});
  };
  for (size_t i = 0; i <= kAgainst; ++i) {
    add(i < launch.tiles.size() ? &launch.tiles[i] : nullptr, before[i]);
  }
  const int64_t rows = launch.tiles[kOut].rows;
  if (kind >= kRemainder) {
    arguments.emplace_back(kind);
    return Start(launch, "careful_product", rows, std::move(arguments));
  }
  add(kind == kScaled ? &launch.tiles[kScales] : nullptr, 0);
  add(numbers, 0);
  return Start(launch, "product", rows, std::move(arguments));
}

absl::Status UpdateOnDevice(const Launch& launch) {
  const auto which = static_cast<int32_t>(launch.scalars[kWhich].integer());
  const auto present = static_cast<int32_t>(launch.scalars[kPresent].integer());
  const PlacedTile* const sums = launch.tiles.data();
  Arguments arguments = {which, kUses[which].reads & present, kUses[which].writes};
  for (const int at : {kFirst, kSecond}) {
    const double number = launch.scalars[at].real();
    arguments.push_back(sums->type == ElementType::kF64 ? scheduler::LaunchArgument(number)
                                                        : static_cast<float>(number));
  }
  arguments.insert(arguments.end(), {sums->memory, sums->offset});
  const PlacedTile* last = sums;
  for (int vector = 0; vector < kVectors; ++vector) {
    const PlacedTile* const tile = (present >> vector & 1) != 0 ? ++last : sums;
    arguments.insert(arguments.end(), {tile->memory, tile->offset});
  }
  const PlacedTile* const numbers = NumbersOf(launch);
  arguments.insert(arguments.end(), {numbers != nullptr ? numbers->memory : sums->memory,
                                     numbers != nullptr ? numbers->offset : int64_t{-1}});
  return Start(launch, "update", last->rows, std::move(arguments));
}

}  // namespace hetd::sparse
