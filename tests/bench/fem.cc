// Integrating prisms with coefficients of their own: against an equally factorised loop in OpenMP,
// against the floors, and in each memory mode.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/open_mp.h"
#include "tests/support/cells.h"

namespace hetd::bench {
namespace {

using test::Dense;

// A cell's coefficients, matrix, load, volume, nodes' numbers and half a point.
constexpr double kBytesPerPrism = 8 * (20 + 36 + 6 + 1 + 3 + 1.5);
// The arithmetic instructions in the compiled sum factorisation, each as costly as an FMA.
constexpr double kOperations = 1400;

constexpr int kPrismInF64 = 4;  // Among the tunable kernels.

struct Prisms {
  explicit Prisms(const Setup& setup)
      : mesh(test::BoxOfCells(6, {setup.grid_edge, setup.grid_edge, setup.grid_edge / 2})),
        table(Dense::Random(20, std::ssize(mesh.nodes) / 6, 1)) {}

  // A sample of the cells, against the tests' reference.
  absl::Status Check(const char* whose, const double* matrices, const double* loads,
                     const double* volumes) const {
    for (int64_t cell = 0; cell < count; cell += 997) {
      const test::CellIntegrals expected =
          test::IntegratePlainly(mesh, cell, &table.values[20 * cell]);
      for (int k = 0; k < 36; ++k) {
        if (std::abs(matrices[36 * cell + k] - expected.matrix[k]) < 1e-12 &&
            std::abs(loads[6 * cell + k % 6] - expected.load[k % 6]) < 1e-12 &&
            std::abs(volumes[cell] - expected.volume) < 1e-12)
          continue;
        return absl::InternalError(
            absl::StrFormat("%s integrals of cell %d are wrong", whose, cell));
      }
    }
    return absl::OkStatus();
  }

  const test::CellMesh mesh;
  const Dense table;
  const int64_t count = std::ssize(mesh.nodes) / 6;
};

// The prisms in a job's buffers.
struct Resident {
  static absl::StatusOr<Resident> Create(const Job& job, const Prisms& prisms) {
    std::vector<Buffer> buffers;
    for (const int64_t rows : {3, 6, 20, 36, 6, 1}) {
      const int64_t cols = buffers.empty() ? std::ssize(prisms.mesh.points) / 3 : prisms.count;
      HETD_ASSIGN_OR_RETURN(
          const Buffer buffer,
          job.CreateBuffer(
              {buffers.size() == 1 ? ElementType::kI32 : ElementType::kF64, rows, cols}));
      buffers.push_back(buffer);
    }
    Resident resident{job, prisms, buffers, {buffers[3], buffers[4], buffers[5]}};
    HETD_RETURN_IF_ERROR(resident.Write());
    return resident;
  }

  absl::Status Write() const {
    HETD_ASSIGN_OR_RETURN(const auto points, in[0].Overwrite<double>());
    HETD_ASSIGN_OR_RETURN(const auto cells, in[1].Overwrite<int32_t>());
    HETD_ASSIGN_OR_RETURN(const auto table, in[2].Overwrite<double>());
    std::ranges::copy(prisms.mesh.points, points.data());
    std::ranges::copy(prisms.mesh.nodes, cells.data());
    std::ranges::copy(prisms.table.values, table.data());
    return absl::OkStatus();
  }

  // Until the results are readable on the host.
  absl::StatusOr<double> Time() const {
    const Stopwatch watch;
    const Run run = job.Submit(IntegrateCells(in[0], in[1], in[2], out), options);
    HETD_RETURN_IF_ERROR(out.matrices.Read<double>().status());
    HETD_RETURN_IF_ERROR(run.Wait());
    return watch.seconds();
  }

  // The fastest variant on data that lies on the device, by the tuner's own clock.
  absl::StatusOr<double> TimeKernel() const {
    const Run run = job.Submit(Task{"tune", {}, {/*seconds=*/10, /*only=*/kPrismInF64}}, options);
    HETD_RETURN_IF_ERROR(run.Wait());
    for (const auto& [name, seconds] : run.report().results) {
      if (name.ends_with("/chosen")) return seconds * static_cast<double>(prisms.count);
    }
    return absl::InternalError("the tuner chose nothing");
  }

  absl::Status Check() const {
    HETD_ASSIGN_OR_RETURN(const auto matrices, out.matrices.Read<double>());
    HETD_ASSIGN_OR_RETURN(const auto loads, out.loads.Read<double>());
    HETD_ASSIGN_OR_RETURN(const auto volumes, out.volumes.Read<double>());
    return prisms.Check("hetd's", matrices.data(), loads.data(), volumes.data());
  }

  const Job& job;
  const Prisms& prisms;
  std::vector<Buffer> in;
  Elements out;
  RunOptions options;
};

std::string Nanoseconds(double seconds, const Prisms& prisms) {
  return absl::StrFormat("%.1f", 1e9 * seconds / static_cast<double>(prisms.count));
}

// Whole runs start with the host's write, which no device can hide a copy in, and end with its
// read.
absl::StatusOr<double> TimeMode(const Setup& setup, const Prisms& prisms, const DeviceInfo& device,
                                const std::string& mode) {
  HETD_ASSIGN_OR_RETURN(const auto daemon,
                        test::Daemon::Start({"--devices", device.backend, "--memory-mode",
                                             device.name + "=" + mode, "--share-gpus"}));
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({daemon->address()}));
  HETD_ASSIGN_OR_RETURN(Resident resident, Resident::Create(job, prisms));
  resident.options.on = {device.name};
  Samples whole, writing;
  for (int round = 0; round <= setup.RoundsOr(5); ++round) {
    const Stopwatch watch;
    HETD_RETURN_IF_ERROR(resident.Write());
    const double written = watch.seconds();
    HETD_RETURN_IF_ERROR(resident.Time().status());
    if (round == 0) continue;
    whole.push_back(watch.seconds());
    writing.push_back(written);
  }
  HETD_RETURN_IF_ERROR(resident.Check());
  HETD_ASSIGN_OR_RETURN(const double kernel, resident.TimeKernel());
  const double total = Median(whole);
  Figure(absl::StrFormat("%s, %s%s", device.name, mode,
                         mode == device.memory_mode ? " (default)" : ""),
         absl::StrFormat("%s = %s + %s + %s", Nanoseconds(total, prisms),
                         Nanoseconds(Median(writing), prisms), Nanoseconds(kernel, prisms),
                         Nanoseconds(total - Median(writing) - kernel, prisms)));
  return total;
}

}  // namespace

absl::Status PrismsAgainstCopy(const Setup& setup, const Job& job, Side copy) {
  const Prisms prisms(setup);
  HETD_ASSIGN_OR_RETURN(const Resident resident, Resident::Create(job, prisms));
  HETD_ASSIGN_OR_RETURN(const Pairs seconds,
                        InTurn(setup.RoundsOr(5), [&] { return resident.Time(); }, copy));
  HETD_RETURN_IF_ERROR(resident.Check());
  HETD_ASSIGN_OR_RETURN(const double kernel, resident.TimeKernel());
  Figure(
      "Prisms: to the host, kernel, bandwidth floor",
      absl::StrFormat("%s, %s, %.2f ns a cell", Nanoseconds(Median(seconds.ours), prisms),
                      Nanoseconds(kernel, prisms), 1e9 * kBytesPerPrism * Median(seconds.theirs)));
  return absl::OkStatus();
}

absl::Status Fem(const Setup& setup) {
  const Prisms prisms(setup);
  const int64_t count = prisms.count;
  Heading(absl::StrFormat("%d prisms in f64", count));
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  HETD_ASSIGN_OR_RETURN(const Resident resident, Resident::Create(job, prisms));
  std::vector<Runner> runners = {{"hetd", [&] { return Settle(), resident.Time(); }}};

  HETD_ASSIGN_OR_RETURN(const OpenMp peer, OpenMp::BuildPeer("prisms.cc"));
  void (*integrate)(int64_t, const double*, const int32_t*, const double*, bool, double*, double*,
                    double*) = nullptr;
  HETD_RETURN_IF_ERROR(peer.library.Bind("IntegratePrisms", integrate));
  HETD_ASSIGN_OR_RETURN(const HugeArray table, peer.Copy(prisms.table));
  const HugeArray matrices = AllocateHuge(36 * count), loads = AllocateHuge(6 * count),
                  volumes = AllocateHuge(count);
  const auto time_peer = [&](bool streams) -> absl::StatusOr<double> {
    Settle();
    const double seconds = peer.OnItsCore([&] {
      const Stopwatch watch;
      integrate(count, prisms.mesh.points.data(), prisms.mesh.nodes.data(), table.get(), streams,
                matrices.get(), loads.get(), volumes.get());
      return watch.seconds();
    });
    HETD_RETURN_IF_ERROR(prisms.Check("the peer's", matrices.get(), loads.get(), volumes.get()));
    return seconds;
  };
  runners.push_back({"OpenMP, streaming stores", [&] { return time_peer(true); }});
  runners.push_back({"OpenMP, plain stores", [&] { return time_peer(false); }});
  HETD_RETURN_IF_ERROR(InTurn(setup.RoundsOr(21), runners));
  Judge(runners, [&](double seconds) { return Nanoseconds(seconds, prisms) + " ns a cell"; }, 1);

  HETD_ASSIGN_OR_RETURN(
      const Pairs floors,
      InTurn(
          setup.RoundsOr(3), [&] { return peer.TimeFma(); },
          [&] { return peer.TimeCopy(20 * count, table.get(), matrices.get()); }));
  Figure("floors: arithmetic, bandwidth",
         absl::StrFormat("%.1f, %.1f ns a cell", 1e9 * kOperations * Median(floors.ours),
                         1e9 * kBytesPerPrism * Median(floors.theirs)));
  return resident.Check();
}

absl::Status Modes(const Setup& setup) {
  const Prisms prisms(setup);
  Heading("Memory modes on prisms, in ns a cell: whole run = host's write + execution + transfers");
  HETD_ASSIGN_OR_RETURN(const auto daemon,
                        test::Daemon::Start({"--devices", "cpu,cuda,hip,level-zero,opencl"}));
  HETD_ASSIGN_OR_RETURN(const Inventory inventory, ListDevices({daemon->address()}));
  for (const DeviceInfo& device : inventory.devices) {
    if (device.is_host || !device.has_f64) continue;
    double usual = 0, least = HUGE_VAL;
    for (const std::string& mode : device.memory_modes) {
      HETD_ASSIGN_OR_RETURN(const double seconds, TimeMode(setup, prisms, device, mode));
      least = std::min(least, seconds);
      if (mode == device.memory_mode) usual = seconds;
    }
    Verdict(device.name + ": the default's time over the fastest", {usual / least}, Bound::kAtMost,
            1);
  }
  return absl::OkStatus();
}

}  // namespace hetd::bench
