// The first NVIDIA GPU through the daemon, against cuBLAS, copies and cuSOLVER.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/cuda_peer.h"
#include "tests/bench/lattice_race.h"
#include "tests/bench/measure.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

using test::Dense;
using Array = CudaPeer::Array<double>;
using Work = absl::FunctionRef<absl::Status()>;

constexpr int kPassesInTurn = 20;

// Each side moves so many gigabytes in a turn.
absl::Status RaceOnGpu(const char* name, const char* peer, double target, double gigabytes,
                       int rounds, Work ours, Work theirs) {
  HETD_ASSIGN_OR_RETURN(const Pairs seconds,
                        InTurn(rounds, [&] { return Timed(ours); }, [&] { return Timed(theirs); }));
  Compare(name, peer, seconds, Rate(gigabytes, "GB/s"), Bound::kAtLeast, target);
  return absl::OkStatus();
}

// The peer has one GPU, and lattices and CG would spread over all that the daemon sees.
std::string FirstVisibleGpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string list = visible != nullptr ? visible : "0";
  return list.substr(0, list.find(','));
}

// Each comparison has a job of its own, and gives all its memory back.
struct GpuTrial {
  absl::Status Measure(const std::string& part) const;
  absl::Status Vectors() const;
  absl::Status Transfers() const;
  // The parts whose peer is a copy on the device.
  absl::Status AgainstCopies(const std::string& part) const;
  absl::Status Factor(Routine routine, double target) const;

  const Setup& setup;
  const CudaPeer& peer;
  const Job& job;
};

absl::Status GpuTrial::Measure(const std::string& part) const {
  if (part == "vectors") return Vectors();
  if (part == "transfers") return Transfers();
  if (part == "lu") return Factor(Routine::kLu, 1.2);
  if (part == "cholesky") return Factor(Routine::kCholesky, 1.2);
  if (part == "mixed") return Factor(Routine::kMixedSolve, 1);
  if (part == "auto") return Factor(Routine::kAutoSolve, 1.5);
  return AgainstCopies(part);
}

absl::Status GpuTrial::Vectors() const {
  const auto n = static_cast<int>(setup.gpu_elements);
  const Dense x = Dense::Random(n, 1, 1), y = Dense::Random(n, 1, 2);
  HETD_ASSIGN_OR_RETURN(const Buffer our_x, Store(job, x));
  HETD_ASSIGN_OR_RETURN(const Buffer our_y, Store(job, y));
  HETD_ASSIGN_OR_RETURN(const Buffer our_dot, job.CreateVector<double>(1));
  HETD_ASSIGN_OR_RETURN(const Array their_x, peer.OnDevice<double>(n));
  HETD_ASSIGN_OR_RETURN(const Array their_y, peer.OnDevice<double>(n));
  HETD_ASSIGN_OR_RETURN(const Array their_dot, peer.OnDevice<double>(1));
  HETD_RETURN_IF_ERROR(peer.Copy(x.values.data(), their_x.get(), n));
  HETD_RETURN_IF_ERROR(peer.Copy(y.values.data(), their_y.get(), n));

  // Both sides queue all of a turn's passes, and wait once.
  const int rounds = setup.RoundsOr(15);
  const auto race = [&](const char* name, int arrays, const Loop& loop, Work call) {
    Graph pass, turn;
    pass.Add(loop);
    turn.Repeat(pass, kPassesInTurn);
    const auto ours = [&] { return job.Submit(turn, {.on = {"cuda0"}}).Wait(); };
    const auto theirs = [&]() -> absl::Status {
      for (int i = 0; i < kPassesInTurn; ++i) HETD_RETURN_IF_ERROR(call());
      return peer.Finish();
    };
    return RaceOnGpu(name, "cuBLAS", 0.95, 8e-9 * arrays * n * kPassesInTurn, rounds, ours, theirs);
  };
  Dense fetched(n, 1);
  const auto fetch = [&](const Array& array, int count) -> absl::Status {
    HETD_RETURN_IF_ERROR(peer.Copy(array.get(), fetched.values.data(), count));
    return peer.Finish();
  };

  HETD_RETURN_IF_ERROR(
      race("DOT", 2, ParallelReduce({VectorKernels(), "dot"}, n, {our_x, our_y}, our_dot),
           [&] { return peer.Dot(n, their_x.get(), their_y.get(), their_dot.get()); }));
  HETD_ASSIGN_OR_RETURN(const auto dot, our_dot.Read<double>());
  HETD_RETURN_IF_ERROR(CheckDot("hetd's", x, y, dot(0)));
  HETD_RETURN_IF_ERROR(fetch(their_dot, 1));
  HETD_RETURN_IF_ERROR(CheckDot("cuBLAS's", x, y, fetched(0, 0)));

  HETD_RETURN_IF_ERROR(race("AXPY", 3,
                            ParallelFor({VectorKernels(), "axpy"}, n, {kAlpha, our_x, our_y}),
                            [&] { return peer.Axpy(n, kAlpha, their_x.get(), their_y.get()); }));
  const int64_t passes = int64_t{rounds + 1} * kPassesInTurn;
  HETD_ASSIGN_OR_RETURN(const auto sum, our_y.Read<double>());
  HETD_RETURN_IF_ERROR(CheckAxpy("hetd's", x, y, passes, sum.data()));
  HETD_RETURN_IF_ERROR(fetch(their_y, n));
  return CheckAxpy("cuBLAS's", x, y, passes, fetched.values.data());
}

// There and back: a kernel of one iteration needs the array, and then a view does.
absl::Status GpuTrial::Transfers() const {
  const int64_t n = setup.gpu_elements;
  Dense x = Dense::Random(n, 1, 1);
  HETD_ASSIGN_OR_RETURN(const Buffer buffer, Store(job, x));
  HETD_ASSIGN_OR_RETURN(const Array pinned, peer.Pinned<double>(n));
  HETD_ASSIGN_OR_RETURN(const Array resident, peer.OnDevice<double>(n));
  std::ranges::copy(x.values, pinned.get());

  const auto ours = [&]() -> absl::Status {
    const Run run =
        job.Submit(ParallelFor({VectorKernels(), "touch"}, 1, {buffer}), {.on = {"cuda0"}});
    HETD_ASSIGN_OR_RETURN(const auto view, buffer.Write<double>());
    HETD_RETURN_IF_ERROR(run.Wait());
    if (run.report().bytes_copied + view.bytes_copied() == 16 * n) return absl::OkStatus();
    return absl::InternalError("hetd did not copy the array both ways");
  };
  const auto theirs = [&]() -> absl::Status {
    HETD_RETURN_IF_ERROR(peer.Copy(pinned.get(), resident.get(), n));
    HETD_RETURN_IF_ERROR(peer.Copy(resident.get(), pinned.get(), n));
    return peer.Finish();
  };
  const int rounds = setup.RoundsOr(15);
  HETD_RETURN_IF_ERROR(RaceOnGpu("Transfers", "cuMemcpy", 0.9, 16e-9 * static_cast<double>(n),
                                 rounds, ours, theirs));

  const bool are_theirs_whole = std::equal(x.values.begin(), x.values.end(), pinned.get());
  x(0, 0) += rounds + 1;
  HETD_ASSIGN_OR_RETURN(const auto view, buffer.Read<double>());
  if (are_theirs_whole && std::ranges::equal(x.values, view.flat())) return absl::OkStatus();
  return absl::InternalError("a transfer changed the array");
}

absl::Status GpuTrial::AgainstCopies(const std::string& part) const {
  const int64_t n = setup.gpu_elements;
  HETD_ASSIGN_OR_RETURN(const Array from, peer.OnDevice<double>(n));
  HETD_ASSIGN_OR_RETURN(const Array to, peer.OnDevice<double>(n));
  HETD_RETURN_IF_ERROR(peer.Copy(Dense::Random(n, 1, 1).values.data(), from.get(), n));
  const auto copy = [&]() -> absl::StatusOr<double> {
    const Stopwatch watch;
    for (int i = 0; i < kPassesInTurn; ++i)
      HETD_RETURN_IF_ERROR(peer.Copy(from.get(), to.get(), n));
    HETD_RETURN_IF_ERROR(peer.Finish());
    return watch.seconds() / static_cast<double>(16 * n * kPassesInTurn);
  };
  if (part == "prisms") return PrismsAgainstCopy(setup, job, copy);
  if (part == "cg") return CgAgainstCopy(setup, job, copy, 0.8);
  const LatticeRace race{setup, job, /*steps=*/setup.lattice_edge, copy};
  HETD_RETURN_IF_ERROR(race.Run(3, /*has_walls=*/false, 0.85));
  return race.Run(2, /*has_walls=*/false, 0.85);
}

// Every round starts from memory that no driver has seen, as a program's one factorisation does. So
// each side pays for pinning, and neither for a context, for loading code or for device memory.
absl::Status GpuTrial::Factor(Routine routine, double target) const {
  // The automatic solve races cuSOLVER's LU in f64, which is spared the triangular solves and the
  // copy of the factors back to the host.
  const bool is_auto = routine == Routine::kAutoSolve;
  const Routine their_routine = is_auto ? Routine::kLu : routine;
  // Both sides keep the matrix on the device. cuSOLVER's LU has a workspace as large, and the
  // solves that refine have a copy in f32 each.
  const double copies = is_auto || routine == Routine::kMixedSolve ? 4.5
                        : routine == Routine::kLu                  ? 3.3
                                                                   : 2.3;
  const auto fits = static_cast<int64_t>(
      std::sqrt(static_cast<double>(job.inventory().devices.front().memory_bytes) / 8 / copies));
  const auto n = static_cast<int>(setup.gpu_order <= fits ? setup.gpu_order : fits / 256 * 256);
  const int64_t size = int64_t{n} * n;
  const DenseProblem problem(routine, n);
  const auto ours = [&]() -> absl::StatusOr<double> {
    HETD_ASSIGN_OR_RETURN(InHetd fresh,
                          InHetd::Create(job, problem, setup.tile, {.on = {"cuda0"}}));
    return fresh.Time();
  };

  HETD_ASSIGN_OR_RETURN(const CudaPeer::System system, peer.Prepare(their_routine, n));
  std::vector<double> column(n);
  Samples pinning;
  const auto theirs = [&](bool pins) -> absl::StatusOr<double> {
    const HugeArray host = AllocateHuge(size);
    std::ranges::copy(problem.a.values, host.get());
    const Stopwatch watch;
    std::shared_ptr<void> pin;
    if (pins) {
      HETD_ASSIGN_OR_RETURN(pin, peer.Pin(host.get(), size));
      pinning.push_back(watch.seconds());
    }
    HETD_RETURN_IF_ERROR(peer.Copy(host.get(), system.a.get(), size));
    HETD_RETURN_IF_ERROR(peer.Copy(problem.b.values.data(), system.b.get(), n));
    HETD_RETURN_IF_ERROR(peer.Solve(system));
    if (routine != Routine::kMixedSolve && !is_auto)
      HETD_RETURN_IF_ERROR(peer.Copy(system.a.get(), host.get(), size));
    HETD_RETURN_IF_ERROR(peer.Copy(system.column.get(), column.data(), n));
    HETD_RETURN_IF_ERROR(peer.Finish());
    const double seconds = watch.seconds();
    if (is_auto) {
      HETD_RETURN_IF_ERROR(peer.Copy(system.a.get(), host.get(), size));
      HETD_RETURN_IF_ERROR(peer.Finish());
    }
    HETD_RETURN_IF_ERROR(problem.Check("cuSOLVER's", their_routine, host.get(), column.data()));
    return seconds;
  };
  HETD_ASSIGN_OR_RETURN(Pairs seconds,
                        InTurn(setup.RoundsOr(3), ours, [&] { return theirs(true); }));

  // Where pinning costs more than it saves, a program would go without.
  HETD_ASSIGN_OR_RETURN(const double unpinned, theirs(false));
  Figure("cuSOLVER: in all, of which pinning; unpinned",
         absl::StrFormat("%.3f, %.3f; %.3f s", Median(seconds.theirs), Median(pinning), unpinned));
  for (double& each : seconds.theirs) each = std::min(each, unpinned);
  Compare(absl::StrFormat("%s, n = %d", NameOf(routine), n), is_auto ? "getrf" : "cuSOLVER",
          seconds, InGigaflops(problem.gigaflops()), Bound::kAtLeast, target);
  return absl::OkStatus();
}

}  // namespace

absl::Status Gpu(const Setup& setup) {
  const auto peer = CudaPeer::Open();
  if (absl::IsNotFound(peer.status())) {
    Heading("NVIDIA GPU");
    Figure("not measured", std::string(peer.status().message()));
    return absl::OkStatus();
  }
  HETD_RETURN_IF_ERROR(peer.status());
  // The peer has a context, for which the daemon would otherwise take the GPU out of service.
  HETD_ASSIGN_OR_RETURN(
      const auto daemon,
      test::Daemon::Start({"--devices", "cuda", "--memory-mode", "cuda=copy", "--share-gpus"},
                          {{"CUDA_VISIBLE_DEVICES", FirstVisibleGpu()}}));
  HETD_ASSIGN_OR_RETURN(const Inventory inventory, ListDevices({daemon->address()}));
  Heading(absl::StrFormat("%s, in f64, with vectors of %d", inventory.devices.front().model,
                          setup.gpu_elements));
  for (const char* part :
       {"vectors", "transfers", "lattices", "prisms", "cg", "lu", "cholesky", "mixed", "auto"}) {
    if (!setup.Wants(part)) continue;
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({daemon->address()}));
    HETD_RETURN_IF_ERROR((GpuTrial{setup, **peer, job}.Measure(part)));
  }
  return absl::OkStatus();
}

}  // namespace hetd::bench
