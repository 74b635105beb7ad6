#include "client/flow/picture.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/types/span.h"

namespace hetd::flow {
namespace {

using Colour = std::array<double, 3>;

constexpr Colour kSolid = {110, 110, 110};
// From rest to the fastest, ever lighter.
constexpr Colour kSpeeds[] = {{12, 14, 52}, {28, 84, 148}, {40, 168, 160}, {252, 240, 140}};
// From clockwise to anticlockwise.
constexpr Colour kSpins[] = {
    {16, 48, 124}, {96, 160, 216}, {252, 252, 252}, {236, 136, 96}, {140, 16, 32}};

Colour Blend(absl::Span<const Colour> colours, double fraction) {
  const double place = std::clamp(fraction, 0.0, 1.0) * static_cast<double>(colours.size() - 1);
  const size_t low = std::min(static_cast<size_t>(place), colours.size() - 2);
  return Moved(colours[low], Moved(colours[low + 1], colours[low], -1.0), place - low);
}

double Derivative(const Mask& mask, const FlowField& field, const Cell& cell, int component,
                  int axis) {
  Cell low = cell, high = cell;
  low[axis] = std::max<int64_t>(cell[axis] - 1, 0);
  high[axis] = std::min(cell[axis] + 1, mask.extent[axis] - 1);
  return (field(high).velocity[component] - field(low).velocity[component]) /
         static_cast<double>(std::max<int64_t>(high[axis] - low[axis], 1));
}

}  // namespace

formats::Picture RenderSlice(Quantity quantity, const Mask& mask, const FlowField& field) {
  const auto shortest = std::min_element(mask.extent.rbegin(), mask.extent.rend());
  const auto normal = static_cast<int>(mask.extent.rend() - shortest - 1);
  const int right = normal == 0 ? 1 : 0, up = normal == 2 ? 1 : 2;
  Block layer = mask;
  layer.extent[normal] = 1;
  const auto for_each_pixel = [&](const auto& visit) {
    layer.ForEach([&](Cell cell) {
      cell[normal] = mask.extent[normal] / 2;
      visit(cell);
    });
  };
  const auto value = [&](const Cell& cell) {
    return quantity == Quantity::kSpeed ? Length(field(cell).velocity)
                                        : Derivative(mask, field, cell, up, right) -
                                              Derivative(mask, field, cell, right, up);
  };

  // Vorticity peaks in a few cells at the walls, which would leave the rest pale.
  std::vector<double> sizes = {0};
  for_each_pixel([&](const Cell& cell) {
    if (mask.IsFluid(cell)) sizes.push_back(std::abs(value(cell)));
  });
  const auto top = sizes.end() - 1 - (quantity == Quantity::kSpeed ? 0 : std::ssize(sizes) / 50);
  std::ranges::nth_element(sizes, top);
  const double scale = *top > 0 ? *top : 1;

  formats::Picture picture{mask.extent[right], mask.extent[up]};
  for_each_pixel([&](const Cell& cell) {
    const Colour colour = !mask.IsFluid(cell) ? kSolid
                          : quantity == Quantity::kSpeed
                              ? Blend(kSpeeds, value(cell) / scale)
                              : Blend(kSpins, (value(cell) / scale + 1) / 2);
    for (const double sample : colour) picture.samples.push_back(std::lround(sample));
  });
  return picture;
}

}  // namespace hetd::flow
