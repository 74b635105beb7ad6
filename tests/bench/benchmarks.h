// The benchmarks. Each prints its figures beside their targets, and fails only if it cannot measure
// or a result is wrong. docs/performance.md gives the method.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hetd/job.h"
#include "tests/bench/dense_problem.h"
#include "tests/bench/measure.h"
#include "tests/support/daemon.h"

namespace hetd::bench {

struct Setup {
  const test::Daemon* daemon = nullptr;
  std::string blas = "libopenblas.so.0";  // The daemon's.
  std::vector<int64_t> sizes = {2000, 8000};
  int64_t tile = 0;
  std::vector<Routine> routines = {Routine::kLu, Routine::kCholesky, Routine::kQr, Routine::kGemm};
  std::vector<std::string> peers = {"libopenblas.so.0"};
  int64_t numpy_order = 6000;
  std::vector<int64_t> loop_sizes = {10'000'000, 64'000'000};
  std::vector<double> call_sizes = {1e2, 3e2, 1e3, 3e3, 1e4, 3e4, 1e5,
                                    3e5, 1e6, 3e6, 1e7, 3e7, 1e8};
  std::string plot;            // Where Calls draws its times, or empty.
  int64_t lattice_edge = 256;  // Of the cube. The square has as many cells.
  int64_t grid_edge = 100;     // Of CG's grid. There are as many prisms as it has points.
  int64_t gpu_elements = int64_t{1} << 27;
  int64_t gpu_order = 32'768;
  int rounds = 0;                     // 0 leaves it to each benchmark.
  std::string skfem;                  // A Python that has scikit-fem, PyAMG and meshio, or empty.
  std::string lbmpy;                  // A Python that has it, or empty.
  std::string numpy;                  // The path of one that has pip's NumPy, or empty.
  std::vector<std::string> parts;     // Of Scaling, Gpu, Lbm, Cg, Calls and NumPy. Empty for all.
  std::vector<int> cores;             // For Scaling. Empty for CoreCounts().
  double scale = 1;                   // Of the problems' edges in Scaling, Tasks, Crowd and NumPy.
  std::vector<std::string> expected;  // Back ends for Devices. Empty to go by `pci_devices`.
  std::string pci_devices = "/sys/bus/pci/devices";

  int RoundsOr(int usual) const { return rounds > 0 ? rounds : usual; }
  bool Wants(const std::string& part) const {
    return parts.empty() || std::ranges::count(parts, part) > 0;
  }
};

absl::Status Lu(const Setup& setup);
absl::Status DenseRoutines(const Setup& setup);
absl::Status Mixed(const Setup& setup);
absl::Status DropIn(const Setup& setup);
absl::Status NumPy(const Setup& setup);
absl::Status Memory(const Setup& setup);
absl::Status Tasks(const Setup& setup);
absl::Status Latency(const Setup& setup);
absl::Status Calls(const Setup& setup);
absl::Status Idle(const Setup& setup);
absl::Status Loops(const Setup& setup);
absl::Status Cached(const Setup& setup);
absl::Status Lbm(const Setup& setup);
absl::Status Fem(const Setup& setup);
absl::Status FemFile(const Setup& setup);
absl::Status Modes(const Setup& setup);
absl::Status Cg(const Setup& setup);
absl::Status Mix(const Setup& setup);
absl::Status Model(const Setup& setup);
absl::Status Tiles(const Setup& setup);
absl::Status Simulated(const Setup& setup);
absl::Status Sharing(const Setup& setup);
absl::Status Crowd(const Setup& setup);
// One of its programs, as a Timekeeper. `solver` is a library, or the daemon's address.
absl::Status ServeInCrowd(const std::string& solver, int64_t n, uint64_t seed);
absl::Status Upload(const Setup& setup);
absl::Status Python(const Setup& setup);
absl::Status Gpu(const Setup& setup);
absl::Status Scaling(const Setup& setup);
absl::Status Devices(const Setup& setup);
absl::Status Matrices(const Setup& setup);

// 1, 2, 4 and so on, and last all the cores that a daemon would use.
absl::StatusOr<std::vector<int>> CoreCounts();

// The cost of a task on a job's cores.
absl::Status EmptyTasks(const Setup& setup, const Job& job);

// The same work on a job's device, against a copy that returns the seconds for each byte moved.
absl::Status PrismsAgainstCopy(const Setup& setup, const Job& job, Side copy);
absl::Status CgAgainstCopy(const Setup& setup, const Job& job, Side copy,
                           std::optional<double> target);

// The peer of Latency, in a process of its own. It serves until it is killed.
void ServeEcho(const std::string& address);
// That of Upload, likewise. It writes its port to its standard input, as a Timekeeper answers.
void ServeSink(const std::string& tls_folder);

}  // namespace hetd::bench
