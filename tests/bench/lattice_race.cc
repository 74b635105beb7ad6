#include "tests/bench/lattice_race.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "tests/support/lattices.h"

namespace hetd::bench {
namespace {

// In the middle of the box, and a quarter as wide.
struct Ball {
  // |p + t step|² − r² as a t² + 2 b t + c.
  std::array<double, 3> Quadratic(const Cell& cell, const Cell& step) const {
    double a = 0, b = 0, c = -edge * edge / 64;
    for (int axis = 0; axis < dimensions; ++axis) {
      const double p = static_cast<double>(cell[axis]) + 0.5 - edge / 2;
      a += static_cast<double>(step[axis] * step[axis]);
      b += p * static_cast<double>(step[axis]);
      c += p * p;
    }
    return {a, b, c};
  }
  bool Covers(const Cell& cell) const { return Quadratic(cell, {})[2] < 0; }
  double Distance(const Cell& cell, const Cell& step) const {
    const auto [a, b, c] = Quadratic(cell, step);
    return (-b - std::sqrt(b * b - a * c)) / a;
  }

  int dimensions;
  double edge;
};

Geometry DuctRound(const Ball& ball, const Cell& extent) {
  Geometry geometry;
  geometry.surfaces[0].is_measured = true;
  std::fill_n(geometry.sides.begin() + 2, 2 * ball.dimensions - 2, geometry.Add({}));
  for (int64_t row = 0; row < extent[1] * extent[2]; ++row) {
    for (int64_t x = 0; x < extent[0]; ++x) {
      geometry.solid.push_back(ball.Covers({x, row % extent[1], row / extent[1]}));
    }
  }
  geometry.refine = [ball](Crossing& crossing) {
    if (crossing.side < 0) crossing.distance = ball.Distance(crossing.cell, crossing.step);
  };
  return geometry;
}

// Takes two more steps, and repeats them with the plain reference in a window. That lies across the
// ball's wall and the middle of the last axis, where slabs meet.
template <typename T>
absl::Status CheckWindow(const Job& job, const Lattice& lattice, const Ball* ball) {
  constexpr int64_t kEdge = 12, kSteps = 2;
  const LatticeSpec& spec = lattice.spec();
  test::PlainLattice plain{.dimensions = spec.dimensions(), .tau = spec.tau, .force = spec.force};
  Cell corner = {};
  for (int axis = 0; axis < spec.dimensions(); ++axis) {
    plain.size[axis] = kEdge;
    corner[axis] = spec.size[axis] * (axis == 0 ? 3 : 4) / 8 - kEdge / 2;
  }
  const auto whole = [&](const Cell& at) {
    return Cell{corner[0] + at[0], corner[1] + at[1], corner[2] + at[2]};
  };
  plain.Randomise(1, 0);
  for (int64_t i = 0; i < plain.cells() && ball != nullptr; ++i) {
    plain.solid[i] = ball->Covers(whole(plain.CellAt(i)));
  }
  plain.wall = [&](const Cell& at, const Cell& from) {
    const Cell step = {from[0] - at[0], from[1] - at[1], from[2] - at[2]};
    return test::PlainLattice::Wall{ball->Distance(whole(at), step)};
  };
  const auto for_each = [&](int64_t margin, const auto& visit) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const View<const T> view, lattice.populations().Read<T>());
    for (int64_t i = 0; i < plain.cells(); ++i) {
      const Cell cell = plain.CellAt(i);
      const auto [least, most] =
          std::minmax_element(cell.begin(), cell.begin() + spec.dimensions());
      if (plain.solid[i] != 0 || *least < margin || *most >= kEdge - margin) continue;
      for (int k = 0; k < plain.directions(); ++k) {
        visit(view.data()[lattice.layout()(whole(cell), k)], plain.at(k, i));
      }
    }
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(for_each(0, [](T ours, double& theirs) { theirs = ours; }));
  job.Submit(lattice.Steps(kSteps));
  for (int64_t i = 0; i < kSteps; ++i) plain.Step();
  bool agrees = true;
  HETD_RETURN_IF_ERROR(for_each(kSteps, [&](T ours, double theirs) {
    agrees &= std::abs(ours - theirs) < (sizeof(T) == 8 ? 1e-12 : 1e-6);
  }));
  return agrees ? absl::OkStatus() : absl::InternalError("the lattice differs from the reference");
}

}  // namespace

int64_t LatticeRace::Edge(int dimensions) const {
  return std::llround(std::pow(setup.lattice_edge, 3.0 / dimensions));
}

absl::Status LatticeRace::Time(int dimensions, int64_t updates, std::vector<Runner> runners,
                               std::optional<double> target) const {
  runners.push_back({"copy", copy});
  HETD_RETURN_IF_ERROR(InTurn(setup.RoundsOr(11), runners));
  const auto speed = [&](double seconds) {
    return absl::StrFormat("%.0f MLUP/s", 1e-6 * static_cast<double>(updates) / seconds);
  };
  Judge(absl::MakeSpan(runners).first(runners.size() - 1), speed, 1);
  const Samples& per_byte = runners.back().seconds;
  Samples fractions = Ratios(per_byte, runners[0].seconds);
  const int64_t bytes = updates * (dimensions == 3 ? 2 * 19 * 4 : 2 * 9 * 8);
  for (double& fraction : fractions) fraction *= static_cast<double>(bytes);
  Verdict(
      absl::StrFormat("  over the roofline of one step a pass, %.1f GB/s", 1e-9 / Median(per_byte)),
      fractions, Bound::kAtLeast, target);
  return absl::OkStatus();
}

absl::Status LatticeRace::Run(int dimensions, bool has_walls, std::optional<double> target,
                              const std::vector<Runner>& peers) const {
  const LatticeSpec spec{.size = std::vector(dimensions, Edge(dimensions)),
                         .type = dimensions == 3 ? ElementType::kF32 : ElementType::kF64,
                         .tau = 0.6,
                         .force = {has_walls ? 1e-6 : 0}};
  const Ball ball{dimensions, static_cast<double>(Edge(dimensions))};
  HETD_ASSIGN_OR_RETURN(
      const Lattice lattice,
      Lattice::Create(job, spec, has_walls ? DuctRound(ball, spec.extent()) : Geometry()));
  std::minstd_rand random(dimensions);
  const auto noise = [&] { return std::uniform_real_distribution(-0.02F, 0.02F)(random); };
  HETD_RETURN_IF_ERROR(lattice.Initialise([&](const Cell&) {
    return Flow{1 + noise(), {noise(), noise(), dimensions == 3 ? noise() : 0}};
  }));

  const std::string name =
      absl::StrFormat("%s, %s%s", dimensions == 3 ? "D3Q19 f32" : "D2Q9 f64",
                      absl::StrJoin(spec.size, "x"), has_walls ? ", walls" : "");
  const auto ours = [&] {
    Settle();
    return Timed([&] { return job.Submit(lattice.Steps(steps)).Wait(); });
  };
  std::vector<Runner> runners = {{name, ours}};
  runners.insert(runners.end(), peers.begin(), peers.end());
  HETD_RETURN_IF_ERROR(Time(dimensions, steps * lattice.fluid_cells(), runners, target));
  return (dimensions == 3 ? CheckWindow<float> : CheckWindow<double>)(job, lattice,
                                                                      has_walls ? &ball : nullptr);
}

}  // namespace hetd::bench
