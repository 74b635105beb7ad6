// Uses each installed library through its public headers alone, in the folder that it is given. It
// prints one line at the end, and the libraries must print nothing.

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <utility>

#include "hetd/diagnostics/doctor.h"
#include "hetd/fem/model.h"
#include "hetd/flow/simulation.h"
#include "hetd/formats/fetch.h"
#include "hetd/formats/matrix.h"
#include "hetd/graphs/kernel_file.h"
#include "hetd/linear/system.h"
#include "hetd/simulate.h"

namespace {

using hetd::Job;

void Expect(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "wrong: " << what << '\n';
  std::exit(1);
}

void Take(const absl::Status& status) { Expect(status.ok(), status.ToString()); }

template <typename T>
T Take(absl::StatusOr<T> result) {
  Take(result.status());
  return *std::move(result);
}

void ExpectRefusal(const absl::Status& status, const std::string& cause) {
  Expect(absl::IsInvalidArgument(status) && status.ToString().find(cause) != std::string::npos,
         cause + ", but " + status.ToString());
}

void ExpectSolution(const Job& job, const std::string& path) {
  const auto x = Take(Take(hetd::formats::ReadMatrix(job, path)).Read<double>());
  Expect(std::abs(x(0) - 1) + std::abs(x(1) - 2) < 1e-12, path);
}

void SolveSystems(const Job& job) {
  std::ofstream("a.csv") << "4,1\n1,3\n";
  std::ofstream("b.csv") << "6\n7\n";
  for (const char* method : {"lu", "cg"}) {
    Take(Take(hetd::linear::System::Open(
                  {.a = "a.csv", .b = "b.csv", .output = "x.npy", .method = method}))
             .Run(job));
    ExpectSolution(job, "x.npy");
    std::filesystem::remove("x.npy");
  }
  ExpectRefusal(hetd::linear::System::Open({.a = "a.csv", .method = "gauss"}).status(), "--method");

  Take(hetd::formats::WriteMatrix("b.mtx", Take(hetd::formats::ReadMatrix(job, "b.csv"))));
  const hetd::Store store = Take(hetd::Store::Connect());
  const hetd::Submitted submitted = Take(
      store.Submit({{"solve", "a.csv", "b.mtx", "-o", "x.npy"}, {"a.csv", "b.mtx"}, {"x.npy"}}));
  const hetd::StoredJob ended = Take(store.Wait(submitted.job.id));
  Take(ended.error);
  ExpectSolution(job, Take(hetd::formats::Fetch(store, ended, {.into = "fetched"})).paths.at(0));
}

// Two cubes in a row conduct from x = 0 to x = 2.
void SolveField(const Job& job) {
  std::ofstream mesh("bar.msh");
  mesh << "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n12\n";
  for (int i = 0; i < 12; ++i)
    mesh << i + 1 << ' ' << i / 4 << ' ' << (i + 1) / 2 % 2 << ' ' << i / 2 % 2 << '\n';
  mesh << "$EndNodes\n$Elements\n2\n1 5 2 7 1 1 2 3 4 5 6 7 8\n2 5 2 7 1 5 6 7 8 9 10 11 "
          "12\n$EndElements\n";
  mesh.close();
  const auto model = Take(
      hetd::fem::Model::Load({.mesh = "bar.msh", .dirichlet = {{"x_low", 1.0}, {"x_high", 5.0}}}));
  Expect(Take(hetd::formats::FindGroup(model.mesh(), "7"))->dimension == 3, "the group");
  Expect(std::abs(Take(model.Run(job)).solution->u.at(5) - 3) < 1e-9, "the field");
  ExpectRefusal(
      hetd::fem::Model::Load({.mesh = "bar.msh", .coefficients = std::vector{1.0, 2.0}}).status(),
      "expected 20 or 40 values, not 2");
}

void RunFlows(const Job& job) {
  using hetd::flow::Simulation;
  hetd::flow::Settings settings = {
      .preset = "taylor-green", .size = {16, 16}, .steps = INT64_MAX / 2};
  int64_t reports = 0;
  const hetd::Control stop_soon = {.on_progress = [&](double, absl::string_view) { ++reports; },
                                   .is_cancelled = [&] { return reports > 0; }};
  const hetd::flow::Options files = {
      .outputs = {"never.npy"}, .every = 10, .checkpoint = "stopped.npy"};
  Expect(absl::IsCancelled(Take(Simulation::Create(job, settings, files)).Run(stop_soon).status()),
         "the cancellation");
  Expect(!std::filesystem::exists("never.npy"), "no final file");

  settings.steps = 30;
  const auto resumed =
      Take(Take(Simulation::Create(job, settings, {.restart = "stopped.npy"})).Run());
  const auto whole = Take(Take(Simulation::Create(job, settings)).Run());
  Expect(resumed.field({3, 5, 0}).velocity == whole.field({3, 5, 0}).velocity, "the restart");

  settings.balls = {{{8, 8}, 2}};
  settings.preset = "channel";
  Expect(Take(Voxelise(settings)).description.fluid_cells == 16 * 16 - 12, "the cylinder's cells");
  settings.tau = 0.4;
  ExpectRefusal(Voxelise(settings).status(), "--tau: expected a tau above 1/2");
}

void RunKernel(const Job& job) {
  std::ofstream("k.cl") << "KERNEL long sum(INDEX i, long a) { return a * i; }";
  const auto file = Take(hetd::graphs::KernelFile::Open({"k.cl", "sum", {10}, {{"a", "2"}}}));
  Expect(Take(file.Run(job)).integer_results.at("result") == 90, "the sum");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) std::filesystem::current_path(argv[1]);
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGXFSZ}) std::signal(number, SIG_DFL);
  const Job job = Take(Job::Open());
  SolveSystems(job);
  SolveField(job);
  RunFlows(job);
  RunKernel(job);
  ExpectRefusal(hetd::diagnostics::Diagnose({}, {.on = {"abacus"}}).status(), "no device abacus");
  Expect(Take(hetd::Simulate({.node = "4xv100", .order = 2048})).run.seconds > 0, "the prediction");
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGXFSZ})
    Expect(std::signal(number, SIG_DFL) == SIG_DFL, "the handlers of signals");
  std::cout << "all is right\n";
}
