// The lattice-Boltzmann step as the textbook has it: two lattices, pull and then collide.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace hetd::test {

struct PlainLattice {
  using Triple = std::array<int64_t, 3>;
  using Vector = std::array<double, 3>;

  // What a population meets that would come from a solid cell or from beyond a closed side.
  struct Wall {
    double distance = 0.5;
    Vector velocity = {};
    double outlet_density = 0;  // Above 0 for an outlet.
  };

  int directions() const { return dimensions == 2 ? 9 : 19; }
  int64_t cells() const { return size[0] * size[1] * size[2]; }
  Triple CellAt(int64_t i) const {
    return {i % size[0], i / size[0] % size[1], i / size[0] / size[1]};
  }
  double& at(int k, int64_t cell) { return f[k * cells() + cell]; }

  // Near equilibrium, and different everywhere. A cell is solid with probability `solid_fraction`.
  void Randomise(uint32_t seed, double solid_fraction);
  void Step();
  double Mass() const;

  int dimensions = 2;
  Triple size = {1, 1, 1};
  double tau = 1;
  bool is_trt = false;
  bool is_cumulant = false;
  // If set, the viscosity's factor at a shear rate.
  std::function<double(double)> thickening;
  Vector force = {};
  std::array<bool, 3> is_closed = {};
  std::array<bool, 6> is_slip = {};  // By closed side.
  // If it is an axis, the cells of a layer across it share the mass that walls at rest make there.
  int leaks_across = -1;
  // Given the cell and where the population would have come from. Null for a plain wall everywhere.
  std::function<Wall(const Triple& cell, const Triple& source)> wall;

  std::vector<uint8_t> solid;
  std::vector<double> f;
  int64_t steps = 0;          // Counting the one in progress.
  Vector momentum_lost = {};  // To all walls, in the latest step.
};

}  // namespace hetd::test
