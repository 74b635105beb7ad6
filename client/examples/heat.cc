// The steady temperature of a plate, by Jacobi's iteration: users' own kernels in a graph that
// repeats inside the executor, on whatever devices the node has.

#include <cstdint>
#include <iostream>

#include "hetd/hetd.h"

namespace {

// The edges are held at x² − y², which is then the exact solution inside too.
constexpr char kKernels[] = R"(
FUNCTION double exact(long i, long j, long n) { return (double)(i * i - j * j) / (n * n); }

KERNEL double relax(INDEX i, INDEX j, long n, IN(double) t, OUT(double) next) {
  const long at = i + n * j;
  const int is_edge = min(i, j) == 0 || max(i, j) == n - 1;
  next[at] = is_edge ? exact(i, j, n) : 0.25 * (t[at - 1] + t[at + 1] + t[at - n] + t[at + n]);
  return fabs(next[at] - t[at]);
}

KERNEL double error(INDEX i, INDEX j, long n, IN(double) t) {
  return fabs(t[i + n * j] - exact(i, j, n));
}
)";

absl::Status RunHeat() {
  constexpr int64_t kSide = 24;
  constexpr auto kMax = hetd::Reduction::kMax;
  const auto job = hetd::Job::Open();
  if (!job.ok()) return job.status();
  const auto plates = job->CreateBuffers({hetd::ElementType::kF64, kSide, kSide}, 2);
  if (!plates.ok()) return plates.status();
  const auto change = job->CreateVector<double>(1);
  if (!change.ok()) return change.status();

  const hetd::Source source(kKernels);
  // ByTile lets a large plate spread over devices: column j needs only its two neighbours.
  const auto relax = [&](const hetd::Buffer& from, const hetd::Buffer& to) {
    return hetd::ParallelReduce({source, "relax"}, {kSide, kSide},
                                {kSide, hetd::ByTile{from, /*halo=*/1}, hetd::ByTile{to}}, *change,
                                kMax);
  };
  const hetd::Buffer &even = (*plates)[0], &odd = (*plates)[1];
  hetd::Graph sweeps, graph;
  sweeps.Add(relax(even, odd));
  sweeps.Add(relax(odd, even));
  graph.Repeat(sweeps, 100'000, hetd::Until::Below(*change, 1e-10));
  job->Submit(graph);

  // This follows that run, and reports its failure too.
  const auto error =
      hetd::ParallelReduce(*job, {source, "error"}, {kSide, kSide}, {kSide, even}, kMax);
  if (!error.ok()) return error.status();
  std::cout << "the temperature is within " << *error << " of the exact one\n";
  return *error < 1e-7 ? absl::OkStatus() : absl::InternalError("that is too far");
}

}  // namespace

int main() {
  const absl::Status status = RunHeat();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
