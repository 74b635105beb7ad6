// A cycle's product on an accelerator, in one launch.
#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/backends/real_prelude.h"
#include "kernels/sparse/multigrid/product.h"

namespace hetd::sparse::multigrid {
namespace {

using scheduler::ElementType;
using scheduler::LaunchArgument;
using scheduler::PlacedTile;

constexpr int kItems = 256;

constexpr char kProductFile[] =
#include "product.cl.inc"
    ;

// How many work-items share a row: enough to fill a large device, while each has a few steps.
int WaysFor(int64_t rows, int64_t steps_in_row) {
  constexpr int64_t kEnoughItems = 1 << 18, kMinSteps = 2;
  int ways = 1;
  while (ways < kItems / kSlice && rows * ways < kEnoughItems &&
         steps_in_row >= 2 * kMinSteps * ways)
    ways *= 2;
  return ways;
}

LaunchArgument NumberOf(ElementType type, double value) {
  return type == ElementType::kF64 ? LaunchArgument(value) : static_cast<float>(value);
}

}  // namespace

std::string ProductSource(ElementType type, ElementType out) {
  return absl::StrCat(backends::RealPrelude(type, {{"kItems", kItems},
                                                   {"kSlice", kSlice},
                                                   {"kSliceWords", PackedSlice::kWords},
                                                   {"kNarrow", PackedSlice::kNarrow},
                                                   {"kDiagonals", PackedSlice::kDiagonals},
                                                   {"kUnitWords", Slice::kUnitWords}}),
                      "typedef ", out == ElementType::kF32 ? "float" : "double", " result;\n",
                      kProductFile);
}

absl::Status MultiplyOnDevice(const PlacedProduct& product, const scheduler::Launch& launch) {
  using enum ElementType;
  static const auto& sources =
      *new std::array{ProductSource(kF32, kF32), ProductSource(kF32, kF64),
                      ProductSource(kF64, kF32), ProductSource(kF64, kF64)};
  constexpr std::array kNames = {"multigrid.f32.f32", "multigrid.f32.f64", "multigrid.f64.f32",
                                 "multigrid.f64.f64"};
  const PlacedTile &out = *product.out, &values = *product.values;
  const int variant = (values.type == kF64 ? 2 : 0) + (out.type == kF64 ? 1 : 0);
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program,
                        launch.device.Load(kNames[variant], sources[variant]));

  const int32_t height = product.height, width = product.width;
  const int64_t slices = product.slices->cols;
  const int32_t ways = WaysFor(out.rows, values.cols / slices);
  std::vector<LaunchArgument> arguments = {out.rows / height, height, width, ways};
  for (const PlacedTile* tile : {product.out, product.slices, product.offsets, product.values,
                                 product.in, product.u, product.v}) {
    arguments.emplace_back((tile != nullptr ? *tile : values).memory);
    arguments.emplace_back(tile != nullptr ? tile->offset : int64_t{-1});
  }
  for (const double factor : {product.alpha, product.beta, product.gamma})
    arguments.push_back(NumberOf(values.type, factor));
  arguments.push_back(NumberOf(out.type, product.scale));
  const int64_t groups = CeilDiv(slices * height * ways, kItems / kSlice);
  return launch.queue.Launch(*program, "multiply", {{groups, 1, 1}, {kItems, 1, 1}}, arguments);
}

}  // namespace hetd::sparse::multigrid
