// CG as a user would first write it, from blocking loops with the scalars on the client, against
// the same loops in OpenMP. The matrix is small, so the cost of a call shows.
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "scheduler/placement/explanation.h"
#include "tests/bench/calls.h"
#include "tests/bench/open_mp.h"
#include "tests/bench/short_turns.h"
#include "tests/bench/stencil.h"

namespace hetd::bench {
namespace {

constexpr int64_t kCgEdge = 30;

constexpr char kCgKernels[] = R"(
KERNEL void start(INDEX i, IN(double) b, OUT(double) x, OUT(double) r, OUT(double) p) {
  x[i] = 0;
  r[i] = b[i];
  p[i] = b[i];
}
KERNEL void multiply(INDEX i, IN(int) starts, IN(int) columns, IN(double) values, IN(double) x,
                     OUT(double) y) {
  double sum = 0;
  for (int k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * x[columns[k]];
  y[i] = sum;
}
KERNEL double dot(INDEX i, IN(double) x, IN(double) y) { return x[i] * y[i]; }
KERNEL void axpy(INDEX i, double alpha, IN(double) x, INOUT(double) y) { y[i] += alpha * x[i]; }
KERNEL void xpby(INDEX i, IN(double) x, double beta, INOUT(double) y) { y[i] = x[i] + beta * y[i]; }
)";

struct BlockingCg {
  static absl::StatusOr<BlockingCg> Create(const Job& job, const Stencil& system) {
    const std::vector<int32_t> narrow(system.starts.begin(),
                                      system.starts.end());  // As the peer's.
    HETD_ASSIGN_OR_RETURN(const Buffer starts, Store(job, narrow));
    HETD_ASSIGN_OR_RETURN(const Buffer columns, Store(job, system.columns));
    HETD_ASSIGN_OR_RETURN(const Buffer values, Store(job, system.values));
    HETD_ASSIGN_OR_RETURN(const Buffer b, Store(job, system.rhs));
    HETD_ASSIGN_OR_RETURN(const std::vector<Buffer> v, job.CreateBuffers(b.spec(), 4));
    return BlockingCg{job, Source(kCgKernels), starts, columns, values, b, v[0], v[1], v[2], v[3]};
  }

  absl::Status Solve() const {
    const int64_t n = b.rows();
    HETD_RETURN_IF_ERROR(ParallelFor(job, {source, "start"}, n, {b, x, r, p}));
    HETD_ASSIGN_OR_RETURN(double rr, ParallelReduce(job, {source, "dot"}, n, {r, r}));
    for (int iteration = 0; iteration < kCgIterations; ++iteration) {
      HETD_RETURN_IF_ERROR(
          ParallelFor(job, {source, "multiply"}, n, {starts, columns, values, p, q}));
      HETD_ASSIGN_OR_RETURN(const double pq, ParallelReduce(job, {source, "dot"}, n, {p, q}));
      const double alpha = rr / pq, previous = rr;
      HETD_RETURN_IF_ERROR(ParallelFor(job, {source, "axpy"}, n, {alpha, p, x}));
      HETD_RETURN_IF_ERROR(ParallelFor(job, {source, "axpy"}, n, {-alpha, q, r}));
      HETD_ASSIGN_OR_RETURN(rr, ParallelReduce(job, {source, "dot"}, n, {r, r}));
      HETD_RETURN_IF_ERROR(ParallelFor(job, {source, "xpby"}, n, {r, rr / previous, p}));
    }
    return absl::OkStatus();
  }

  const Job& job;
  Source source;
  Buffer starts, columns, values, b, x, r, p, q;
};

// One solve, after another that wakes the side's threads and fills its caches.
absl::StatusOr<double> TimeWarmSolve(const Job& job, absl::FunctionRef<absl::Status()> solve) {
  HETD_RETURN_IF_ERROR(AwaitSleep({job.executor_pid()}));
  HETD_RETURN_IF_ERROR(solve());
  return Timed(solve);
}

std::string TimeOfIteration(double seconds) {
  return scheduler::ShortTime(seconds / kCgIterations) + " an iteration";
}

}  // namespace

absl::Status CgFromBlockingLoops(const Setup& setup, const Job& job) {
  Heading(absl::StrFormat("CG from blocking loops, on hpccg:%1$d,%1$d,%1$d with perturbed values",
                          kCgEdge));
  const Stencil system(kCgEdge);
  HETD_ASSIGN_OR_RETURN(const BlockingCg cg, BlockingCg::Create(job, system));
  const auto ours = [&]() -> absl::StatusOr<double> {
    HETD_ASSIGN_OR_RETURN(const double seconds, TimeWarmSolve(job, [&] { return cg.Solve(); }));
    HETD_ASSIGN_OR_RETURN(const auto x, cg.x.Read<double>());
    HETD_RETURN_IF_ERROR(system.Check("hetd's", x.data()));
    return seconds;
  };

  HETD_ASSIGN_OR_RETURN(const OpenMp peer, OpenMp::BuildPeer("textbook_cg.cc"));
  void (*solve)(int64_t, const int*, const int*, const double*, const double*, double*, double*,
                int, bool) = nullptr;
  HETD_RETURN_IF_ERROR(peer.library.Bind("TextbookCg", solve));
  const PeerMatrix a(system, /*only_upper_triangle=*/false);
  const HugeArray vectors = AllocateHuge(int64_t{4} * a.rows);  // x, and then the work.
  const auto theirs = [&](bool gathers) -> absl::StatusOr<double> {
    const auto call = [&] {
      solve(a.rows, a.starts.data(), a.columns(), a.values.get(), system.rhs.data(), vectors.get(),
            vectors.get() + a.rows, kCgIterations, gathers);
      return absl::OkStatus();
    };
    HETD_ASSIGN_OR_RETURN(const double seconds,
                          peer.OnItsCore([&] { return TimeWarmSolve(job, call); }));
    HETD_RETURN_IF_ERROR(system.Check("OpenMP's", vectors.get()));
    return seconds;
  };

  const std::vector<Runner> ways = {{"OpenMP", [&] { return theirs(false); }},
                                    {"OpenMP with simd rows", [&] { return theirs(true); }}};
  HETD_ASSIGN_OR_RETURN(const size_t fastest, FindFastest(ways, setup.RoundsOr(5)));
  std::vector<Runner> runners = {{"hetd", ours}, ways[fastest]};
  HETD_RETURN_IF_ERROR(InTurn(setup.RoundsOr(21), runners));
  Judge(runners, TimeOfIteration, 0.8);
  return absl::OkStatus();
}

}  // namespace hetd::bench
