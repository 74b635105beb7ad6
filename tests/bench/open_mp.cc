#include "tests/bench/open_mp.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/status_macros.h"
#include "tests/bench/measure.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hetd::bench {
namespace {

// `stream` leaves a copy to the C library, which stores past the cache. Without `simd`, the
// compiler may not vectorise a sum. Each side touches its own pages first.
constexpr char kPeer[] = R"(
#include <omp.h>
#include <string.h>
extern "C" {
void stream(long n, const double* x, double* y) {
#pragma omp parallel
  {
    const long first = n * omp_get_thread_num() / omp_get_num_threads();
    const long end = n * (omp_get_thread_num() + 1) / omp_get_num_threads();
    memcpy(y + first, x + first, 8 * (end - first));
  }
}
void copy(long n, const double* x, double* y) {
#pragma omp parallel for
  for (long i = 0; i < n; ++i) y[i] = x[i];
}
void axpy(long n, long, double alpha, const double* __restrict x, double* __restrict y) {
#pragma omp parallel for simd
  for (long i = 0; i < n; ++i) y[i] += alpha * x[i];
}
double dot(long n, long, const double* x, const double* y) {
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (long i = 0; i < n; ++i) sum += x[i] * y[i];
  return sum;
}
void axpy2(long n, long m, double alpha, const double* __restrict x, double* __restrict y) {
#pragma omp parallel for
  for (long j = 0; j < m; ++j)
#pragma omp simd
    for (long i = 0; i < n; ++i) y[i + n * j] += alpha * x[i + n * j];
}
double dot2(long n, long m, const double* x, const double* y) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (long j = 0; j < m; ++j)
#pragma omp simd reduction(+ : sum)
    for (long i = 0; i < n; ++i) sum += x[i + n * j] * y[i + n * j];
  return sum;
}
// Returns how many FMAs it made.
double fmas(int rounds, double x, double* sink) {
  typedef double Vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
  constexpr int kLanes = sizeof(Vector) / 8;
#pragma omp parallel
  {
    Vector v[12];
    for (int i = 0; i < 12; ++i) v[i] = Vector{} + i * x;
    for (int round = 0; round < rounds; ++round)
#pragma GCC unroll 12
      for (int i = 0; i < 12; ++i) v[i] = v[i] * x + x;
    for (int i = 0; i < 12 * kLanes; ++i)
#pragma omp atomic
      *sink += v[i / kLanes][i % kLanes];
  }
  return 12. * kLanes * rounds * omp_get_max_threads();
}
})";

cpu_set_t Affinity() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof(cores), &cores);
  return cores;
}

}  // namespace

absl::StatusOr<OpenMp> OpenMp::Build(const std::string& more) {
  const test::TemporaryDirectory folder;
  test::WriteFile(folder / "peer.cc", kPeer + more);
  const test::ProgramResult built = test::RunProgram(
      {"c++", "-std=c++20", "-O3", "-march=native", "-fopenmp", "-DNDEBUG", "-I/usr/include/eigen3",
       "-fPIC", "-shared", folder / "peer.cc", "-o", folder / "peer.so"});
  if (built.exit_code != 0) return absl::InternalError("c++ -fopenmp failed: " + built.err);
  setenv("OMP_PLACES", "cores", /*replace=*/0);
  setenv("OMP_PROC_BIND", "close", /*replace=*/0);
  // The runtime binds the thread that loads it, which is also hetd's client.
  const cpu_set_t free = Affinity();
  HETD_ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::Open(folder / "peer.so"));
  static const cpu_set_t bound = Affinity();  // A later load finds the runtime started.
  sched_setaffinity(0, sizeof(free), &free);
  return OpenMp{std::move(library), free, bound};
}

absl::StatusOr<OpenMp> OpenMp::BuildPeer(const std::string& file) {
  return Build("\n#include \"" + PeerSource(file) + "\"\n");
}

absl::StatusOr<HugeArray> OpenMp::Copy(const test::Dense& values) const {
  void (*copy)(int64_t, const double*, double*) = nullptr;
  HETD_RETURN_IF_ERROR(library.Bind("copy", copy));
  return OnItsCore([&] {
    HugeArray array = AllocateHuge(std::ssize(values.values));
    copy(std::ssize(values.values), values.values.data(), array.get());
    return array;
  });
}

absl::StatusOr<double> OpenMp::TimeFma(int attempts) const {
  double (*fmas)(int, double, double*) = nullptr;
  HETD_RETURN_IF_ERROR(library.Bind("fmas", fmas));
  return OnItsCore([&] {
    double least = HUGE_VAL, sink = 0;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const Stopwatch watch;
      const double made = fmas(60'000'000 / attempts, 0.5, &sink);
      least = std::min(least, watch.seconds() / made);
    }
    return least;
  });
}

absl::StatusOr<double> OpenMp::TimeCopy(int64_t n, const double* from, double* to) const {
  void (*ways[2])(int64_t, const double*, double*) = {};
  HETD_RETURN_IF_ERROR(library.Bind("copy", ways[0]));
  HETD_RETURN_IF_ERROR(library.Bind("stream", ways[1]));
  Settle();
  return OnItsCore([&] {
    double least = HUGE_VAL;
    for (const auto way : ways) {
      const Stopwatch watch;
      for (int i = 0; i < 2; ++i) way(n, from, to);
      least = std::min(least, watch.seconds() / 2);
    }
    return least / 16 / static_cast<double>(n);
  });
}

}  // namespace hetd::bench
