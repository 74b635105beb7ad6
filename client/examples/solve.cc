// Solves a dense system in one call, in the program's own row-major layout.

#include <cmath>
#include <cstdint>
#include <iostream>

#include "hetd/hetd.h"

namespace {

constexpr int64_t kSize = 500;

// The largest entries lie off the diagonal, so rows must be exchanged. The solution is all ones.
absl::Status SetUpSystem(const hetd::Buffer& a, const hetd::Buffer& b) {
  const auto matrix = a.Overwrite<double>();
  if (!matrix.ok()) return matrix.status();
  const auto rhs = b.Overwrite<double>();
  if (!rhs.ok()) return rhs.status();
  for (int64_t i = 0; i < kSize; ++i) {
    (*rhs)(i) = 0;
    for (int64_t j = 0; j < kSize; ++j) {
      (*matrix)(i, j) = i + j == kSize - 1 ? kSize : std::sin(i * j);
      (*rhs)(i) += (*matrix)(i, j);
    }
  }
  return absl::OkStatus();
}

absl::Status RunSolve() {
  const auto job = hetd::Job::Open();
  if (!job.ok()) return job.status();
  const auto a = job->CreateMatrix<double>(kSize, kSize, {.layout = hetd::Layout::kRowMajor});
  if (!a.ok()) return a.status();
  const auto b = job->CreateVector<double>(kSize);
  if (!b.ok()) return b.status();
  if (absl::Status status = SetUpSystem(*a, *b); !status.ok()) return status;

  const auto report = hetd::Solve(*job, *a, *b);
  if (!report.ok()) return report.status();

  const auto x = b->Read<double>();
  if (!x.ok()) return x.status();
  for (const double value : x->flat()) {
    if (!(std::abs(value - 1) < 1e-10)) return absl::InternalError("x is wrong");
  }
  std::cout << "solved " << kSize << " equations in " << report->tasks << " tasks, rcond "
            << report->rcond << '\n';
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = RunSolve();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
