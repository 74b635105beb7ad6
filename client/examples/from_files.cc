// What `het solve` and `het lbm` do, from a program: a system by the name of its file or generator,
// and a flow that runs until it is steady. Give it a matrix file to solve that.

#include <iostream>
#include <utility>

#include "hetd/flow/simulation.h"
#include "hetd/linear/system.h"

namespace {

absl::Status SolveSystem(const hetd::Job& job, const std::string& matrix) {
  auto system = hetd::linear::System::Open({.a = matrix});
  if (!system.ok()) return system.status();
  const auto solution = std::move(*system).Run(job);
  if (!solution.ok()) return solution.status();
  for (const std::string& warning : solution->warnings) std::cerr << warning << '\n';
  std::cout << solution->cols << " unknowns, with a scaled residual of "
            << solution->residual->scaled << '\n';
  return absl::OkStatus();
}

absl::Status RunCavity(const hetd::Job& job) {
  // A third argument would name files to write, such as {.outputs = {"cavity.vti"}}.
  auto simulation = hetd::flow::Simulation::Create(
      job, {.preset = "cavity", .size = {32, 32}, .re = 100, .steady = 1e-4});
  if (!simulation.ok()) return simulation.status();
  const auto result = std::move(*simulation).Run({.timeout = absl::Minutes(10)});
  if (!result.ok()) return result.status();
  if (!result->steadiness->is_steady) return absl::InternalError("the flow has not settled");
  std::cout << "the cavity is steady after " << result->steps << " steps, and its centre moves at "
            << result->field({16, 16, 0}).velocity[0] / result->description.speed
            << " of the lid's speed\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const auto job = hetd::Job::Open();
  absl::Status status = job.status();
  if (status.ok()) status = SolveSystem(*job, argc > 1 ? argv[1] : "random:200");
  if (status.ok()) status = RunCavity(*job);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
