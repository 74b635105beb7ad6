// Eight programs that each factor matrices: through the daemon, and each with a threaded library.
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/shared_library.h"
#include "base/status_macros.h"
#include "kernels/backends/cpu/blas.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

using test::Dense;

constexpr int kCrowd = 8;
constexpr int kMatrices = 2;
constexpr int kOrder = 3000;
constexpr char kLibrary[] = "library";  // In place of an address.

absl::Status FactorWithLibrary(const std::string& blas, const Dense& a) {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(blas));
  cpu::MendOpenBlas(library);
  void (*dgetrf)(const int*, const int*, double*, const int*, int*, int*) = nullptr;
  HETD_RETURN_IF_ERROR(library.Bind("dgetrf_", dgetrf));
  const HugeArray matrices = AllocateHuge(kMatrices * std::ssize(a.values));
  for (int i = 0; i < kMatrices; ++i) std::ranges::copy(a.values, &matrices[i * a.values.size()]);
  std::vector<int32_t> pivots(kOrder);
  int info = 0;
  raise(SIGSTOP);
  for (int i = 0; i < kMatrices; ++i)
    dgetrf(&kOrder, &kOrder, &matrices[i * a.values.size()], &kOrder, pivots.data(), &info);
  raise(SIGSTOP);
  return CheckFactors("the library's", a, matrices.get(), pivots);
}

absl::Status FactorWithDaemon(const std::string& address, const Dense& a) {
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({address}));
  HETD_ASSIGN_OR_RETURN(const Buffer pivots, job.CreateVector<int32_t>(kOrder));
  std::vector<Buffer> matrices;
  for (int i = 0; i < kMatrices; ++i) {
    HETD_ASSIGN_OR_RETURN(Buffer matrix, Store(job, a));
    matrices.push_back(std::move(matrix));
  }
  raise(SIGSTOP);
  for (const Buffer& matrix : matrices)
    HETD_RETURN_IF_ERROR(job.Submit(TiledLu(matrix, pivots)).Wait());
  raise(SIGSTOP);
  HETD_ASSIGN_OR_RETURN(const auto factors, matrices.back().Read<double>());
  HETD_ASSIGN_OR_RETURN(const auto rows, pivots.Read<int32_t>());
  return CheckFactors("hetd's", a, factors.data(), {rows.flat().begin(), rows.flat().end()});
}

// Each process stops itself when its matrices are filled, and again before it checks one.
absl::StatusOr<double> TimeCrowd(const std::string& blas, const std::string& address,
                                 bool at_once) {
  const auto argument = [&](int job) -> std::vector<std::string> {
    return {test::ProgramPath("hetd-bench"),
            "--blas",
            blas,
            "--factor-for",
            address,
            "--seed",
            absl::StrCat(job)};
  };
  std::vector<std::unique_ptr<test::Process>> crowd;
  const auto await_stop = [](const test::Process& process) {
    siginfo_t ignored{};
    waitid(P_PID, process.pid(), &ignored, WSTOPPED | WEXITED | WNOWAIT);
  };
  for (int job = 0; job < kCrowd; ++job) {
    HETD_ASSIGN_OR_RETURN(crowd.emplace_back(), test::Process::Spawn(argument(job)));
    await_stop(*crowd.back());
  }
  Settle();
  const Stopwatch watch;
  for (const auto& process : crowd) {
    process->Signal(SIGCONT);
    if (!at_once) await_stop(*process);
  }
  for (const auto& process : crowd) await_stop(*process);
  const double seconds = watch.seconds();
  for (const auto& process : crowd) {
    process->Signal(SIGCONT);
    if (process->Wait() != 0) return absl::InternalError(process->err());
  }
  return seconds;
}

}  // namespace

absl::Status FactorInCrowd(const std::string& blas, const std::string& address, uint64_t seed) {
  const Dense a = Dense::Random(kOrder, kOrder, seed);
  return address == kLibrary ? FactorWithLibrary(blas, a) : FactorWithDaemon(address, a);
}

absl::Status Crowd(const Setup& setup) {
  Heading("Eight programs on one node");
  const std::string address = setup.daemon->address();
  const auto together = [&] { return TimeCrowd(setup.blas, address, true); };
  HETD_ASSIGN_OR_RETURN(const Pairs apart, InTurn(setup.RoundsOr(9), together, [&] {
                          return TimeCrowd(setup.blas, kLibrary, true);
                        }));
  HETD_ASSIGN_OR_RETURN(const Pairs serial, InTurn(setup.RoundsOr(9), together, [&] {
                          return TimeCrowd(setup.blas, address, false);
                        }));
  Figure("eight jobs of two LUs of 3000, at once", absl::StrFormat("%.2f s", Median(apart.ours)));
  Verdict("speed over processes with threaded dgetrf", Ratios(apart.theirs, apart.ours),
          Bound::kAtLeast, 1.15);
  Verdict("time over one job after another", Ratios(serial.ours, serial.theirs), Bound::kAtMost,
          1.05);
  return absl::OkStatus();
}

}  // namespace hetd::bench
