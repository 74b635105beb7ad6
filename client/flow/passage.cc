#include "client/flow/passage.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <utility>

#include "hetd/lattice.h"

namespace hetd::flow {

// A front moves through the fluid a layer at a time. Where it lies askew it has fewer cells than
// the cross-section, by at most √3, which errs on the safe side.
int64_t NarrowestSection(const Mask& mask, const std::vector<Opening>& openings, int64_t from) {
  enum State : uint8_t { kAhead, kBehind, kEnd };
  std::vector<State> states(mask.fluid->size());
  for (const Opening& opening : openings) {
    for (const Cell& cell : opening.cells) {
      states[mask.fluid->IndexOf(cell)] = &opening == &openings[from] ? kBehind
                                          : opening.is_inlet          ? kAhead
                                                                      : kEnd;
    }
  }
  int64_t least = std::llround(openings[from].area);
  for (std::vector<Cell> front = openings[from].cells; !front.empty();) {
    least = std::min(least, std::ssize(front));
    for (const Cell& cell : std::exchange(front, {})) {
      for (int side = 0; side < 6; ++side) {
        const Cell next = Moved(cell, Outward(side), 1);
        if (!mask.IsOpen(cell, Outward(side))) continue;
        const State state = std::exchange(states[mask.fluid->IndexOf(next)], kBehind);
        if (state == kEnd) return least;
        if (state == kAhead) front.push_back(next);
      }
    }
  }
  return least;
}

std::vector<int64_t> StrandedOpenings(const Mask& mask, const std::vector<Opening>& openings) {
  std::vector<bool> is_reached(mask.fluid->size());
  std::vector<Cell> front;
  const auto reach = [&](const Cell& cell) {
    const int64_t index = mask.fluid->IndexOf(cell);
    if (!is_reached[index]) front.push_back(cell);
    is_reached[index] = true;
  };
  const auto is_stranded = [&](const Opening& opening) {
    return std::ranges::none_of(
        opening.cells, [&](const Cell& cell) { return is_reached[mask.fluid->IndexOf(cell)]; });
  };
  // The links along the axes almost always suffice.
  for (const size_t directions : {6, 18}) {
    if (std::ranges::none_of(openings, is_stranded)) break;
    is_reached.assign(is_reached.size(), false);
    for (const Opening& opening : openings) {
      if (opening.is_inlet) std::ranges::for_each(opening.cells, reach);
    }
    while (!front.empty()) {
      for (const Cell& cell : std::exchange(front, {})) {
        for (const Cell& step : LatticeDirections(3).subspan(1, directions)) {
          if (mask.IsOpen(cell, step)) reach(Moved(cell, step, 1));
        }
      }
    }
  }
  std::vector<int64_t> stranded;
  for (int64_t i = 0; i < std::ssize(openings); ++i) {
    if (is_stranded(openings[i])) stranded.push_back(i);
  }
  return stranded;
}

// A front moves in from the outlets, and its areas A make the vessel a chain of masses and springs.
// By Dunkerley's bound, its lowest note has c²/ω² ≤ ∫ A(s) ∫₀ˢ dt/A(t) ds, which is L²/2 in a pipe.
Passage MeasurePassage(const Mask& mask, const std::vector<Opening>& openings, int64_t inlet) {
  constexpr int32_t kStraight = 5, kDiagonal = 7;  // The lengths of links, in fifths.
  std::vector<int32_t> distances(mask.fluid->size(), std::numeric_limits<int32_t>::max());
  std::map<int32_t, std::vector<Cell>> fronts;
  const auto reach = [&](const Cell& cell, int32_t distance) {
    int32_t& known = distances[mask.fluid->IndexOf(cell)];
    if (distance < known) fronts[known = distance].push_back(cell);
  };
  for (const Opening& opening : openings) {
    if (opening.is_inlet) continue;
    for (const Cell& cell : opening.cells) reach(cell, 0);
  }
  std::vector<double> areas;
  while (!fronts.empty()) {
    const auto front = fronts.extract(fronts.begin());
    for (const Cell& cell : front.mapped()) {
      if (distances[mask.fluid->IndexOf(cell)] < front.key()) continue;
      areas.resize(front.key() / kStraight + 1);
      ++areas.back();
      for (const Cell& step : LatticeDirections(3).subspan(1)) {
        if (!mask.IsOpen(cell, step)) continue;
        reach(Moved(cell, step, 1), front.key() + (Dot(step, step) == 1 ? kStraight : kDiagonal));
      }
    }
  }
  // Fronts that have passed the inlet's nearest cell are in side branches, or only graze it.
  int32_t to_inlet = std::numeric_limits<int32_t>::max();
  for (const Cell& cell : openings[inlet].cells)
    to_inlet = std::min(to_inlet, distances[mask.fluid->IndexOf(cell)]);
  double inertance = 0, integral = 0, resistance = 0;
  for (int64_t front = 0; const double area : areas) {
    if (front++ <= to_inlet / kStraight)
      resistance += 8 * std::numbers::pi / std::pow(std::max(area, 1.0), 2);
    inertance += 1 / std::max(area, 1.0);
    integral += area * inertance;
  }
  const auto length = static_cast<double>(areas.size());
  return {length, std::max(length, std::sqrt(2 * integral)), resistance};
}

}  // namespace hetd::flow
