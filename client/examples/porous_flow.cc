// The built-in lattice step, coupled to a kernel of your own. The kernel takes a part of each
// cell's momentum after each step, as a porous medium would, so a forced flow settles at Darcy's
// speed.

#include <cmath>
#include <cstdint>
#include <iostream>

#include "hetd/hetd.h"

namespace {

// Directions 1, 5 and 7 go up x, and each is followed by its opposite.
constexpr char kKernels[] = R"(
KERNEL void resist(INDEX x, INDEX y, long y_stride, long k_stride, double part, INOUT(double) f) {
  const long at = x + y * y_stride;
  double momentum = 0;
  for (int k = 1; k < 9; k += k == 1 ? 4 : 2) {
    momentum += f[at + k * k_stride] - f[at + (k + 1) * k_stride];
  }
  for (int k = 1; k < 9; k += k == 1 ? 4 : 2) {
    const double change = part * momentum / (k == 1 ? 3 : 12);
    f[at + k * k_stride] -= change;
    f[at + (k + 1) * k_stride] += change;
  }
}
)";

absl::Status RunPorousFlow() {
  constexpr int64_t kSide = 32;
  constexpr double kForce = 1e-4, kPart = 0.05;
  const auto job = hetd::Job::Open();
  if (!job.ok()) return job.status();
  const auto lattice =
      hetd::Lattice::Create(*job, {.size = {kSide, kSide}, .tau = 0.8, .force = {kForce, 0, 0}});
  if (!lattice.ok()) return lattice.status();

  // The whole loop runs in the executor, and the lattice stays on its devices.
  const hetd::LatticeLayout layout = lattice->layout();
  hetd::Graph step, graph;
  step.Add(hetd::ParallelFor(
      {hetd::Source(kKernels), "resist"}, {kSide, kSide},
      {layout.y_stride, layout.k_stride, kPart, hetd::ByTile{lattice->populations()}}));
  step.Add(lattice->Steps(1));
  graph.Repeat(step, 400);
  if (absl::Status status = job->Submit(graph).Wait(); !status.ok()) return status;

  const auto field = lattice->Fields(*job);
  if (!field.ok()) return field.status();
  // The velocity lags half a force behind the momentum that the kernel sees.
  const double speed = (*field)({5, 7, 0}).velocity[0], darcy = kForce / kPart - kForce / 2;
  std::cout << "the flow settles at " << speed << ", and Darcy's law gives " << darcy << '\n';
  return std::abs(speed / darcy - 1) < 1e-6 ? absl::OkStatus() : absl::InternalError("they differ");
}

}  // namespace

int main() {
  const absl::Status status = RunPorousFlow();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
