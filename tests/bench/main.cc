// hetd-bench: times a private daemon of this build against its peers, in turn.
#include <algorithm>
#include <iostream>
#include <limits>
#include <map>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "base/status_macros.h"
#include "hetd/node.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/mkl_cg.h"
#include "tests/bench/peer.h"

namespace hetd::bench {
namespace {

// Memory comes first, while this process holds nothing of the other benchmarks'.
constexpr std::pair<const char*, absl::Status (*)(const Setup&)> kBenchmarks[] = {
    {"memory", Memory},   {"lu", Lu},           {"dense", DenseRoutines},
    {"mixed", Mixed},     {"drop-in", DropIn},  {"numpy", NumPy},
    {"tasks", Tasks},     {"latency", Latency}, {"calls", Calls},
    {"idle", Idle},       {"loops", Loops},     {"cached", Cached},
    {"lbm", Lbm},         {"fem", Fem},         {"fem-file", FemFile},
    {"modes", Modes},     {"cg", Cg},           {"mix", Mix},
    {"model", Model},     {"tiles", Tiles},     {"simulated", Simulated},
    {"sharing", Sharing}, {"crowd", Crowd},     {"upload", Upload},
    {"python", Python},   {"devices", Devices}, {"matrices", Matrices},
    {"scaling", Scaling}, {"gpu", Gpu}};

absl::Status RunBenchmarks(Setup setup, const std::vector<std::string>& chosen) {
  HETD_ASSIGN_OR_RETURN(const auto daemon,
                        test::Daemon::Start({"--devices", "cpu", "--blas-library", setup.blas}));
  setup.daemon = daemon.get();
  HETD_ASSIGN_OR_RETURN(const Inventory inventory, ListDevices({daemon->address()}));
  const DeviceInfo& cpu = inventory.devices.front();
  std::cout << cpu.model << ", " << cpu.workers << " cores\n";
  for (const auto& [name, run] : kBenchmarks) {
    if (chosen.empty() || std::ranges::count(chosen, name) > 0) HETD_RETURN_IF_ERROR(run(setup));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace hetd::bench

int main(int argc, char** argv) {
  hetd::bench::Setup setup;
  std::vector<std::string> names, chosen;
  for (const auto& benchmark : hetd::bench::kBenchmarks) names.emplace_back(benchmark.first);
  std::string echo_address, sink_folder, crowd_solver, peer, mkl;
  std::vector<std::string> more_peers;
  uint64_t seed = 0;

  CLI::App app("Times hetd against its peers. Run it on a quiet machine.", "hetd-bench");
  app.add_option("benchmarks", chosen, "Which to run (default: all)")->check(CLI::IsMember(names));
  app.add_option("--blas", setup.blas, "The daemon's BLAS");
  app.add_option("--sizes", setup.sizes, "The orders of dense matrices")
      ->delimiter(',')
      ->check(CLI::PositiveNumber);
  app.add_option("--tile", setup.tile, "Their tile, in place of the default");
  std::map<std::string, hetd::bench::Routine> routines;
  for (const auto routine : setup.routines) routines[NameOf(routine)] = routine;
  app.add_option("--routines", setup.routines, "Which of dense's to run")
      ->delimiter(',')
      ->transform(CLI::CheckedTransformer(routines, CLI::ignore_case));
  app.add_option("--peer", more_peers,
                 "One more BLAS and LAPACK to race. MKL also races in cg and numpy")
      ->allow_extra_args(false);
  app.add_option("--skfem", setup.skfem, "A Python that has scikit-fem and PyAMG, for fem-file")
      ->check(CLI::ExistingFile);
  app.add_option("--lbmpy", setup.lbmpy, "A Python that has lbmpy, for lbm")
      ->check(CLI::ExistingFile);
  app.add_option("--numpy", setup.numpy, "A Python that has pip's NumPy and SciPy, for numpy")
      ->check(CLI::ExistingFile);
  app.add_option("--numpy-order", setup.numpy_order, "The order of NumPy's solve in drop-in")
      ->check(CLI::PositiveNumber);
  app.add_option("--loop-sizes", setup.loop_sizes, "The elements in AXPY and DOT on the CPU")
      ->delimiter(',')
      ->check(CLI::Range(int64_t{1000}, int64_t{1} << 40));
  app.add_option("--call-sizes", setup.call_sizes,
                 "The elements in calls' AXPY and DOT, as 1e3,1e5")
      ->delimiter(',')
      ->check(CLI::Range(1.0, 1e12));
  app.add_option("--plot", setup.plot, "An SVG file for calls to draw those times in");
  app.add_option("--lattice-edge", setup.lattice_edge, "The edge of the D3Q19 lattice")
      ->check(CLI::Range(16, 1024));
  app.add_option("--grid-edge", setup.grid_edge, "The edge of CG's grid, and of the mesh of prisms")
      ->check(CLI::Range(10, 400));
  app.add_option("--gpu-elements", setup.gpu_elements, "The elements in AXPY, DOT and transfers")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()));
  app.add_option("--gpu-order", setup.gpu_order, "LU's order on the GPU")
      ->check(CLI::Range(1, 46'340));  // cuSOLVER counts its workspace in an int.
  app.add_option("--parts", setup.parts,
                 "Which parts of scaling, gpu, lbm, cg, calls and numpy to run")
      ->delimiter(',')
      ->check(CLI::IsMember({"lu",        "cholesky",  "mixed",      "tasks",       "lattices",
                             "cg",        "prisms",    "vectors",    "transfers",   "memory",
                             "d3q19",     "d2q9",      "walls",      "vessel",      "loop",
                             "axpy",      "dot",       "round-trip", "submissions", "views",
                             "buffers",   "python",    "auto",       "solve-6000",  "solve-2000",
                             "solve-500", "solve-100", "definite",   "dominant",    "fallback",
                             "eigvalsh",  "svdvals",   "eigh",       "svd"}));
  app.add_option("--cores", setup.cores, "For scaling (default: 1, 2, 4 and so on, and all)")
      ->delimiter(',')
      ->check(CLI::PositiveNumber);
  app.add_option("--scale", setup.scale,
                 "A factor for the problems' edges in scaling, tasks, crowd and numpy, and for the "
                 "number of submissions in calls")
      ->check(CLI::Range(0.01, 2.0));
  bool lists_cores = false;
  app.add_flag("--list-cores", lists_cores, "Print the default of --cores, and exit");
  app.add_option("--expect", setup.expected,
                 "The back ends that must work for devices (default: by the GPUs on the PCI bus)")
      ->delimiter(',')
      ->check(CLI::IsMember({"cpu", "opencl", "cuda", "hip", "level-zero"}));
  app.add_option("--pci-devices", setup.pci_devices)->group("");
  app.add_option("--rounds", setup.rounds, "How many pairs to time");
  app.add_option("--serve-echo", echo_address)->group("");
  app.add_option("--serve-sink", sink_folder)->group("");
  app.add_option("--serve-crowd", crowd_solver)->group("");
  app.add_option("--serve-mkl-cg", mkl)->group("");
  app.add_option("--serve-peer", peer)->group("");
  app.add_option("--seed", seed)->group("");
  CLI11_PARSE(app, argc, argv);

  // The bare gRPC peers get the setting that hetd and het choose.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (!echo_address.empty()) hetd::bench::ServeEcho(echo_address);
  if (!sink_folder.empty()) hetd::bench::ServeSink(sink_folder);
  setup.peers.insert(setup.peers.end(), more_peers.begin(), more_peers.end());
  absl::Status status;
  if (!peer.empty()) {
    status = hetd::bench::ServePeer(peer);
  } else if (lists_cores) {
    const auto counts = hetd::bench::CoreCounts();
    status = counts.status();
    if (counts.ok()) std::cout << absl::StrJoin(*counts, "\n") << '\n';
  } else if (!crowd_solver.empty()) {
    status = hetd::bench::ServeInCrowd(crowd_solver, setup.sizes.front(), seed);
  } else if (!mkl.empty()) {
    status = hetd::bench::ServeMklCg(mkl, setup.grid_edge);
  } else {
    status = hetd::bench::RunBenchmarks(setup, chosen);
  }
  if (!status.ok()) std::cerr << "hetd-bench: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
