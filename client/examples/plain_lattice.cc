// The lattice-Boltzmann step as a plain ParallelFor, with no help from hetd::Lattice. A shear wave
// decays at the rate that the viscosity sets.

#include <cmath>
#include <cstdint>
#include <iostream>
#include <numbers>

#include "d2q9_kernel.h"
#include "hetd/hetd.h"

namespace {

constexpr int64_t kWidth = 16, kHeight = 64, kSteps = 500;
constexpr double kTau = 0.8, kSpeed = 1e-3, kWaveNumber = 2 * std::numbers::pi / kHeight;

absl::Status StartWave(const hetd::Buffer& populations) {
  const auto f = populations.Overwrite<double>();
  if (!f.ok()) return f.status();
  for (int64_t j = 0; j < kHeight; ++j) {
    for (int64_t at = 0; at < 9 * kWidth; ++at) {
      const auto k = static_cast<int>(at / kWidth);
      const double cu = hetd::LatticeDirections(2)[k][0] * kSpeed * std::cos(kWaveNumber * j);
      (*f)(at, j) = hetd::LatticeWeight(2, k) * (1 + 3 * cu);
    }
  }
  return absl::OkStatus();
}

absl::Status RunWave() {
  const auto job = hetd::Job::Open();
  if (!job.ok()) return job.status();
  const auto lattices = job->CreateBuffers({hetd::ElementType::kF64, 9 * kWidth, kHeight}, 2);
  if (!lattices.ok()) return lattices.status();
  const hetd::Buffer &even = (*lattices)[0], &odd = (*lattices)[1];
  if (absl::Status status = StartWave(even); !status.ok()) return status;

  const hetd::Kernel step = {hetd::Source(kD2Q9Kernel), "d2q9"};
  hetd::Graph pair, graph;
  pair.Add(hetd::ParallelFor(step, {kWidth, kHeight}, {kWidth, kHeight, kTau, even, odd}));
  pair.Add(hetd::ParallelFor(step, {kWidth, kHeight}, {kWidth, kHeight, kTau, odd, even}));
  graph.Repeat(pair, kSteps / 2);
  if (absl::Status status = job->Submit(graph).Wait(); !status.ok()) return status;

  const auto f = even.Read<double>();
  if (!f.ok()) return f.status();
  double speed = 0;
  for (int k = 0; k < 9; ++k) speed += hetd::LatticeDirections(2)[k][0] * (*f)(k * kWidth, 0);
  const double viscosity = std::log(kSpeed / speed) / (kWaveNumber * kWaveNumber * kSteps);
  std::cout << "the wave decays as with viscosity " << viscosity << '\n';
  if (std::abs(viscosity / ((kTau - 0.5) / 3) - 1) < 0.01) return absl::OkStatus();
  return absl::InternalError("that is not (tau - 1/2) / 3");
}

}  // namespace

int main() {
  const absl::Status status = RunWave();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
