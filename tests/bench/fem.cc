// Integrating prisms with coefficients of their own: against the plain loop nest, against the
// floors, and in each memory mode.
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
constexpr double kBytes = 8 * (20 + 36 + 6 + 1 + 3 + 1.5);
// The arithmetic instructions in the compiled sum factorisation, each as costly as an FMA.
constexpr double kOperations = 1400;

constexpr int kPrismInF64 = 4;  // Among the tunable kernels.

constexpr char kPeer[] = R"(
extern "C" void prisms(long count, const double* points, const int* cells, const double* table,
                       double* matrices, double* loads) {
  double shape[6][4][6];
  for (int q = 0; q < 6; ++q) {
    const double s = q % 3 == 1 ? 2. / 3 : 1. / 6, t = q % 3 == 2 ? 2. / 3 : 1. / 6;
    const double z = (q < 3 ? -1 : 1) / __builtin_sqrt(3.);
    const double flat[3][3] = {{1 - s - t, s, t}, {-1, 1, 0}, {-1, 0, 1}};
    for (int i = 0; i < 6; ++i) {
      const double up = i < 3 ? -.5 : .5;
      for (int a = 0; a < 3; ++a) shape[q][a][i] = flat[a][i % 3] * (.5 + up * z);
      shape[q][3][i] = flat[0][i % 3] * up;
    }
  }
#pragma omp parallel for
  for (long cell = 0; cell < count; ++cell) {
    const double* c = table + 20 * cell;
    double k[6][6] = {}, f[6] = {};
    for (int q = 0; q < 6; ++q) {
      double j[3][3] = {}, inverse[3][3], d[4][6] = {};
      for (int i = 0; i < 6; ++i)
        for (int a = 0; a < 3; ++a)
          for (int m = 0; m < 3; ++m) j[a][m] += shape[q][a + 1][i] * points[3 * cells[6 * cell + i] + m];
      for (int a = 0; a < 3; ++a)
        for (int m = 0; m < 3; ++m)
          inverse[m][a] = j[(a + 1) % 3][(m + 1) % 3] * j[(a + 2) % 3][(m + 2) % 3] -
                          j[(a + 1) % 3][(m + 2) % 3] * j[(a + 2) % 3][(m + 1) % 3];
      const double det = j[0][0] * inverse[0][0] + j[0][1] * inverse[1][0] + j[0][2] * inverse[2][0];
      const double over = 1 / det, weight = det / 6;
      for (int i = 0; i < 6; ++i) {
        d[0][i] = shape[q][0][i];
        for (int m = 0; m < 3; ++m)
          for (int a = 0; a < 3; ++a) d[m + 1][i] += inverse[m][a] * over * shape[q][a + 1][i];
      }
      for (int i = 0; i < 6; ++i) {
        for (int l = 0; l < 6; ++l)
          for (int a = 0; a < 4; ++a)
            for (int b = 0; b < 4; ++b) k[i][l] += weight * c[4 * a + b] * d[a][i] * d[b][l];
        for (int a = 0; a < 4; ++a) f[i] += weight * c[16 + a] * d[a][i];
      }
    }
    memcpy(matrices + 36 * cell, k, sizeof k);
    memcpy(loads + 6 * cell, f, sizeof f);
  }
})";

struct Prisms {
  explicit Prisms(const Setup& setup)
      : mesh(test::BoxOfCells(6, {setup.grid_edge, setup.grid_edge, setup.grid_edge / 2})),
        table(Dense::Random(20, std::ssize(mesh.nodes) / 6, 1)) {}

  // A sample of the cells, against the tests' reference.
  absl::Status Check(const char* whose, const double* matrices, const double* loads) const {
    for (int64_t cell = 0; cell < count; cell += 997) {
      const test::CellIntegrals expected =
          test::IntegratePlainly(mesh, cell, &table.values[20 * cell]);
      for (int k = 0; k < 36; ++k) {
        if (std::abs(matrices[36 * cell + k] - expected.matrix[k]) < 1e-12 &&
            std::abs(loads[6 * cell + k % 6] - expected.load[k % 6]) < 1e-12)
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
    return prisms.Check("hetd's", matrices.data(), loads.data());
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
  Figure("Prisms: to the host, kernel, bandwidth floor",
         absl::StrFormat("%s, %s, %.2f ns a cell", Nanoseconds(Median(seconds.ours), prisms),
                         Nanoseconds(kernel, prisms), 1e9 * kBytes * Median(seconds.theirs)));
  return absl::OkStatus();
}

absl::Status Fem(const Setup& setup) {
  const Prisms prisms(setup);
  Heading(absl::StrFormat("%d prisms in f64, in ns a cell", prisms.count));
  HETD_ASSIGN_OR_RETURN(const OpenMp peer, OpenMp::Build(kPeer));
  void (*plain)(int64_t, const double*, const int32_t*, const double*, double*, double*) = nullptr;
  HETD_RETURN_IF_ERROR(peer.library.Bind("prisms", plain));
  HETD_ASSIGN_OR_RETURN(const HugeArray table, peer.Copy(prisms.table));
  const HugeArray matrices = AllocateHuge(36 * prisms.count),
                  loads = AllocateHuge(6 * prisms.count);
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  HETD_ASSIGN_OR_RETURN(const Resident resident, Resident::Create(job, prisms));

  Samples arithmetic, bandwidth;
  const auto theirs = [&]() -> absl::StatusOr<double> {
    HETD_ASSIGN_OR_RETURN(const double fma, peer.TimeFma());
    arithmetic.push_back(1e9 * kOperations * fma);
    HETD_ASSIGN_OR_RETURN(const double per_byte,
                          peer.TimeCopy(20 * prisms.count, table.get(), matrices.get()));
    bandwidth.push_back(1e9 * kBytes * per_byte);
    return peer.OnItsCore([&] {
      const Stopwatch watch;
      plain(prisms.count, prisms.mesh.points.data(), prisms.mesh.nodes.data(), table.get(),
            matrices.get(), loads.get());
      return watch.seconds();
    });
  };
  HETD_ASSIGN_OR_RETURN(
      const Pairs seconds,
      InTurn(setup.RoundsOr(15), [&] { return Settle(), resident.Time(); }, theirs));
  Figure("hetd, the plain loop nest", Nanoseconds(Median(seconds.ours), prisms) + ", " +
                                          Nanoseconds(Median(seconds.theirs), prisms));
  Figure("floors: arithmetic, bandwidth",
         absl::StrFormat("%.1f, %.1f", Median(arithmetic), Median(bandwidth)));
  Verdict("speed over the plain loop nest's", Ratios(seconds.theirs, seconds.ours), Bound::kAtLeast,
          10);
  HETD_RETURN_IF_ERROR(resident.Check());
  return prisms.Check("the peer's", matrices.get(), loads.get());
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
