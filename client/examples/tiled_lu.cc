// LU without pivoting, written by hand from tile tasks. The loop is sequential: hetd infers what
// may run at once from the tiles that each task reads and writes.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>

#include "hetd/hetd.h"

namespace {

constexpr int64_t kSize = 500;
constexpr int64_t kTile = 64;

hetd::Graph Factor(const hetd::TileGrid& a) {
  const int64_t n = a.rows();
  hetd::Graph lu;
  for (int64_t k = 0; k < n; ++k) {
    lu.Add(Getrf(a(k, k)));
    for (int64_t i = k + 1; i < n; ++i) {
      lu.Add(SolveLower(a(k, k), a(k, i)));
      lu.Add(SolveUpper(a(k, k), a(i, k)));
    }
    for (int64_t i = k + 1; i < n; ++i) {
      for (int64_t j = k + 1; j < n; ++j) lu.Add(Gemm(-1.0, a(i, k), a(k, j), 1.0, a(i, j)));
    }
  }
  return lu;
}

// Diagonally dominant, so that it needs no pivoting.
double Entry(int64_t i, int64_t j) { return i == j ? kSize : std::sin(i + 2 * j); }

// Whether L U gives the matrix back.
bool AreFactors(const hetd::View<const double>& lu) {
  for (int64_t j = 0; j < kSize; ++j) {
    for (int64_t i = 0; i < kSize; ++i) {
      double sum = 0;
      for (int64_t k = 0; k <= std::min(i, j); ++k) sum += (k == i ? 1 : lu(i, k)) * lu(k, j);
      if (!(std::abs(sum - Entry(i, j)) < 1e-10)) return false;
    }
  }
  return true;
}

absl::Status RunTiledLu() {
  const auto job = hetd::Job::Open();
  if (!job.ok()) return job.status();
  const auto a = job->CreateMatrix<double>(kSize, kSize);
  if (!a.ok()) return a.status();
  {
    const auto values = a->Overwrite<double>();
    if (!values.ok()) return values.status();
    for (int64_t j = 0; j < kSize; ++j) {
      for (int64_t i = 0; i < kSize; ++i) (*values)(i, j) = Entry(i, j);
    }
  }

  const hetd::Run run = job->Submit(Factor(a->Tiles(kTile)));
  if (absl::Status status = run.Wait(); !status.ok()) return status;

  const auto lu = a->Read<double>();
  if (!lu.ok()) return lu.status();
  if (!AreFactors(*lu)) return absl::InternalError("the factors are wrong");
  std::cout << "A = L U after " << run.report().tasks << " tasks\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = RunTiledLu();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
