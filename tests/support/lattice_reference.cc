#include "tests/support/lattice_reference.h"

#include <algorithm>
#include <cmath>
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

// The population that arrives in direction k, unless a wall is in the way. A slip wall mirrors it.
std::optional<double> Arriving(PlainLattice& lattice, const Model& model, const Triple& cell,
                               int k) {
  Vector c = model.c(k);
  Triple source = Moved(cell, c, -1);
  for (int axis = 0; axis < 3; ++axis) {
    if ((source[axis] < 0 && lattice.is_slip[2 * axis]) ||
        (source[axis] >= lattice.size[axis] && lattice.is_slip[2 * axis + 1])) {
      source[axis] = cell[axis];
      c[axis] = -c[axis];
    }
  }
  int sent = 0;
  while (model.c(sent) != c) ++sent;
  const auto from = FluidAt(lattice, source);
  return from ? std::optional(lattice.at(sent, *from)) : std::nullopt;
}

using Matrix = std::array<Vector, 3>;

// The covariance of the velocities about `u`, less its trace.
Matrix DeviatorOf(const Model& model, const double* g, double density, const Vector& u) {
  const int dimensions = model.set + 2;
  Matrix deviator = {};
  double trace = 0;
  for (int a = 0; a < dimensions; ++a) {
    for (int b = 0; b < dimensions; ++b) {
      for (int k = 0; k < model.count; ++k)
        deviator[a][b] += g[k] * model.c(k)[a] * model.c(k)[b] / density;
      deviator[a][b] -= u[a] * u[b];
    }
    trace += deviator[a][a];
  }
  for (int a = 0; a < dimensions; ++a) deviator[a][a] -= trace / dimensions;
  return deviator;
}

// A cell's own relaxation time. The deviator is −2τ/3 times the rate of strain.
double LocalTau(const PlainLattice& lattice, const Matrix& deviator) {
  double squares = 0;
  for (const Vector& row : deviator) squares += Dot(row, row);
  const double rate_times_tau = std::sqrt(2 * squares) * 1.5;
  double tau = lattice.tau;
  for (int i = 0; i < 200 && lattice.thickening; ++i)
    tau = 0.5 + (lattice.tau - 0.5) * lattice.thickening(rate_times_tau / tau);
  const double subgrid = 0.12 * 0.12 * rate_times_tau / lattice.tau;
  return lattice.is_cumulant ? 0.5 + std::hypot(tau - 0.5, 3 * subgrid) : tau;
}

// Of a Gaussian, by Stein's recursion: the mean of the product of the velocity along these axes.
double GaussianMoment(std::vector<int> axes, const Vector& mean, const Matrix& covariance) {
  if (axes.empty()) return 1;
  const int axis = axes.back();
  axes.pop_back();
  double moment = mean[axis] * GaussianMoment(axes, mean, covariance);
  for (size_t i = 0; i < axes.size(); ++i) {
    std::vector<int> others = axes;
    others.erase(others.begin() + static_cast<int>(i));
    moment += covariance[axis][axes[i]] * GaussianMoment(others, mean, covariance);
  }
  return moment;
}

// Solves for the populations that have a Gaussian's moments, one moment for each direction.
std::vector<double> WithGaussianMoments(const Model& model, const Vector& mean,
                                        const Matrix& covariance) {
  const int n = model.count;
  std::vector<std::vector<double>> rows;
  for (int moment = 0; moment < n; ++moment) {
    std::vector<int> axes;  // A component of 1 stands for c, and one of −1 for c².
    for (int axis = 0; axis < 3; ++axis)
      axes.insert(axes.end(), (static_cast<int>(model.c(moment)[axis]) + 3) % 3, axis);
    std::vector<double>& row = rows.emplace_back(n, 1);
    for (int k = 0; k < n; ++k) {
      for (const int axis : axes) row[k] *= model.c(k)[axis];
    }
    row.push_back(GaussianMoment(axes, mean, covariance));
  }
  for (int k = 0; k < n; ++k) {
    const auto size = [k](const std::vector<double>& row) { return std::abs(row[k]); };
    std::swap(rows[k], *std::ranges::max_element(rows.begin() + k, rows.end(), {}, size));
    for (int i = 0; i < n; ++i) {
      const double factor = i == k ? 0 : rows[i][k] / rows[k][k];
      for (int j = k; j <= n && factor != 0; ++j) rows[i][j] -= factor * rows[k][j];
    }
  }
  std::vector<double> f(n);
  for (int k = 0; k < n; ++k) f[k] = rows[k][n] / rows[k][k];
  return f;
}

// Adds the mass that interpolation makes to the cell's own leak, or to the one that it shares.
double Pull(PlainLattice& lattice, const Model& model, int64_t i, int k, double& leak,
            double& shared) {
  const Triple cell = lattice.CellAt(i), source = Moved(cell, model.c(k), -1);
  if (const auto arriving = Arriving(lattice, model, cell, k)) return *arriving;

  const PlainLattice::Wall wall = lattice.wall ? lattice.wall(cell, source) : PlainLattice::Wall();
  const auto behind = Arriving(lattice, model, cell, Opposite(k));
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
    in = 2 * q * out + (1 - 2 * q) * *behind + push;
  } else {
    in = out / (2 * q) + (2 * q - 1) / (2 * q) * lattice.at(k, i) + push / (2 * q);
  }
  if (q != 0.5)
    (lattice.leaks_across >= 0 && wall.velocity == Vector() ? shared : leak) += in - out - push;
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
  std::vector<double> next = f;
  ++steps;
  const int axis = std::max(leaks_across, 0);
  std::vector<double> shared(size[axis]), sharers(size[axis]);
  for (int64_t i = 0; i < cells() && leaks_across >= 0; ++i) {
    if (solid[i] != 0) continue;
    double own = 0;
    for (int k = 0; k < directions(); ++k) Pull(*this, model, i, k, own, shared[CellAt(i)[axis]]);
    ++sharers[CellAt(i)[axis]];
  }
  momentum_lost = {};
  for (int64_t i = 0; i < cells(); ++i) {
    if (solid[i] != 0) continue;
    double g[19], change[19], source[19], leak = 0, counted = 0;
    for (int k = 0; k < directions(); ++k) g[k] = Pull(*this, model, i, k, leak, counted);
    g[0] -= leak + (leaks_across >= 0 ? shared[CellAt(i)[axis]] / sharers[CellAt(i)[axis]] : 0);
    const auto [density, u] = model.Moments(g, {force[0] / 2, force[1] / 2, force[2] / 2});
    Matrix deviator = is_cumulant || thickening ? DeviatorOf(model, g, density, u) : Matrix();
    const double own_tau = LocalTau(*this, deviator);
    const double even = 1 / own_tau, odd = is_trt ? 1 / (0.5 + 3.0 / 16 / (own_tau - 0.5)) : even;
    if (is_cumulant) {
      for (int a = 0; a < 3; ++a) {
        for (int b = 0; b < 3; ++b) deviator[a][b] = (1 - even) * deviator[a][b] + (a == b) / 3.0;
      }
      const auto after = WithGaussianMoments(model, model.Moments(g, force).second, deviator);
      for (int k = 0; k < directions(); ++k) next[k * cells() + i] = density * after[k];
      continue;
    }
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
