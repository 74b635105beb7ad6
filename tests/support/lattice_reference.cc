#include "tests/support/lattice_reference.h"

#include <optional>
#include <random>

namespace hetd::test {
namespace {

using Triple = PlainLattice::Triple;
using Vector = PlainLattice::Vector;

constexpr int kX[2][19] = {{0, 1, -1, 0, 0, 1, -1, 1, -1},
                           {0, 1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 0, 0, 1, -1, 1, -1, 0, 0}};
constexpr int kY[2][19] = {{0, 0, 0, 1, -1, 1, -1, -1, 1},
                           {0, 0, 0, 1, -1, 0, 0, 1, -1, 0, 0, 1, -1, -1, 1, 0, 0, 1, -1}};
constexpr int kZ[2][19] = {{}, {0, 0, 0, 0, 0, 1, -1, 0, 0, 1, -1, 1, -1, 0, 0, -1, 1, -1, 1}};

double Dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
int Opposite(int k) { return k == 0 ? 0 : k % 2 == 1 ? k + 1 : k - 1; }

struct Model {
  Vector c(int k) const { return {1.0 * kX[set][k], 1.0 * kY[set][k], 1.0 * kZ[set][k]}; }
  double w(int k) const {
    constexpr double kByLength[2][3] = {{4.0 / 9, 1.0 / 9, 1.0 / 36},
                                        {1.0 / 3, 1.0 / 18, 1.0 / 36}};
    return kByLength[set][static_cast<int>(Dot(c(k), c(k)))];
  }
  double Equilibrium(int k, double density, const Vector& u) const {
    const double cu = Dot(c(k), u);
    return w(k) * density * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * Dot(u, u));
  }
  // With `extra` added to the momentum.
  std::pair<double, Vector> Moments(const double* g, Vector extra) const {
    double density = 0;
    for (int k = 0; k < count; ++k) {
      density += g[k];
      for (int axis = 0; axis < 3; ++axis) extra[axis] += g[k] * c(k)[axis];
    }
    return {density, {extra[0] / density, extra[1] / density, extra[2] / density}};
  }

  int set;
  int count;
};

Triple Moved(Triple cell, const Vector& by, int sign) {
  for (int axis = 0; axis < 3; ++axis) cell[axis] += sign * static_cast<int>(by[axis]);
  return cell;
}

std::optional<int64_t> FluidAt(const PlainLattice& lattice, const Triple& cell) {
  int64_t index = 0;
  for (int axis = 2; axis >= 0; --axis) {
    const int64_t n = lattice.size[axis];
    if (lattice.is_closed[axis] && (cell[axis] < 0 || cell[axis] >= n)) return std::nullopt;
    index = index * n + (cell[axis] + n) % n;
  }
  return lattice.solid[index] != 0 ? std::nullopt : std::optional(index);
}

// Adds to `leak` the mass that interpolation makes.
double Pull(PlainLattice& lattice, const Model& model, int64_t i, int k, double& leak) {
  const Triple cell = lattice.CellAt(i), source = Moved(cell, model.c(k), -1);
  if (const auto from = FluidAt(lattice, source)) return lattice.at(k, *from);

  const PlainLattice::Wall wall = lattice.wall ? lattice.wall(cell, source) : PlainLattice::Wall();
  const auto behind = FluidAt(lattice, Moved(cell, model.c(k), 1));
  const double q = behind ? wall.distance : 0.5, out = lattice.at(Opposite(k), i);
  const double push = 6 * model.w(k) * Dot(model.c(k), wall.velocity);
  double in = 0;
  if (wall.outlet_density > 0) {
    double own[19];
    for (int j = 0; j < model.count; ++j) own[j] = lattice.at(j, i);
    const Vector u = model.Moments(own, {}).second;
    in = model.Equilibrium(k, wall.outlet_density, u) +
         model.Equilibrium(Opposite(k), wall.outlet_density, u) - out;
  } else if (q < 0.5) {
    in = 2 * q * out + (1 - 2 * q) * lattice.at(Opposite(k), *behind) + push;
  } else {
    in = out / (2 * q) + (2 * q - 1) / (2 * q) * lattice.at(k, i) + push / (2 * q);
  }
  if (q != 0.5) leak += in - out - push;
  for (int axis = 0; axis < 3; ++axis) {
    lattice.momentum_lost[axis] -= (in + out - 2 * model.w(k)) * model.c(k)[axis];
  }
  return in;
}

}  // namespace

void PlainLattice::Randomise(uint32_t seed, double solid_fraction) {
  const Model model{dimensions - 2, directions()};
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> noise(0.9, 1.1);
  std::bernoulli_distribution is_solid(solid_fraction);
  solid.resize(cells());
  f.resize(directions() * cells());
  for (int64_t i = 0; i < cells(); ++i) {
    solid[i] = i > 0 && is_solid(random);
    for (int k = 0; k < directions(); ++k) at(k, i) = model.w(k) * noise(random);
  }
}

void PlainLattice::Step() {
  const Model model{dimensions - 2, directions()};
  const double even = 1 / tau, odd = is_trt ? 1 / (0.5 + 3.0 / 16 / (tau - 0.5)) : even;
  std::vector<double> next = f;
  ++steps;
  momentum_lost = {};
  for (int64_t i = 0; i < cells(); ++i) {
    if (solid[i] != 0) continue;
    double g[19], change[19], source[19], leak = 0;
    for (int k = 0; k < directions(); ++k) g[k] = Pull(*this, model, i, k, leak);
    g[0] -= leak;
    const auto [density, u] = model.Moments(g, {force[0] / 2, force[1] / 2, force[2] / 2});
    for (int k = 0; k < directions(); ++k) {
      const Vector c = model.c(k);
      change[k] = model.Equilibrium(k, density, u) - g[k];
      source[k] =
          model.w(k) * (3 * (Dot(c, force) - Dot(u, force)) + 9 * Dot(c, u) * Dot(c, force));
    }
    for (int k = 0; k < directions(); ++k) {
      const int o = Opposite(k);
      next[k * cells() + i] = g[k] + even * (change[k] + change[o]) / 2 +
                              odd * (change[k] - change[o]) / 2 +
                              (1 - even / 2) * (source[k] + source[o]) / 2 +
                              (1 - odd / 2) * (source[k] - source[o]) / 2;
    }
  }
  f = std::move(next);
}

double PlainLattice::Mass() const {
  long double mass = 0;
  for (size_t i = 0; i < f.size(); ++i) mass += solid[i % cells()] == 0 ? f[i] : 0;
  return static_cast<double>(mass);
}

}  // namespace hetd::test
