#include "tests/bench/dense_problem.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "tests/bench/measure.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

using enum Routine;
using test::Dense;

enum class Part : uint8_t { kWhole, kLower, kLowerTransposed, kUpper };

Dense Times(const double* matrix, Part part, const Dense& x) {
  const int64_t n = x.rows;
  Dense y(n, 1);
  for (int64_t j = 0; j < n; ++j) {
    const int64_t first = part == Part::kWhole || part == Part::kUpper ? 0 : j;
    for (int64_t i = first; i < (part == Part::kUpper ? j + 1 : n); ++i) {
      const auto [to, from] = part == Part::kLowerTransposed ? std::pair(j, i) : std::pair(i, j);
      y(to, 0) += matrix[i + j * n] * x(from, 0);
    }
  }
  return y;
}

Dense TimesQ(const double* v, const double* tau, Dense x) {
  const int64_t n = x.rows;
  for (int64_t j = n - 1; j >= 0; --j) {
    double along = x(j, 0);
    for (int64_t i = j + 1; i < n; ++i) along += v[i + j * n] * x(i, 0);
    x(j, 0) -= tau[j] * along;
    for (int64_t i = j + 1; i < n; ++i) x(i, 0) -= tau[j] * along * v[i + j * n];
  }
  return x;
}

}  // namespace

const char* NameOf(Routine routine) {
  constexpr std::array kNames = {"LU",    "Cholesky",    "QR",        "GEMM",
                                 "Solve", "Mixed solve", "Auto solve"};
  return kNames.at(static_cast<size_t>(routine));
}

DenseProblem::DenseProblem(Routine of, int64_t n)
    : routine(of),
      a(Dense::Random(n, n, 1, of == kCholesky ? static_cast<double>(n) : 0)),
      b(Dense::Random(n, 1, 2)) {
  constexpr int64_t kBand = 64;  // Columns whose mirror images share cache lines and pages.
  for (int64_t first = 0; of == kCholesky && first < n; first += kBand) {
    const int64_t last = std::min(first + kBand, n);
    for (int64_t i = 0; i < last; ++i) {
      for (int64_t j = std::max(first, i + 1); j < last; ++j) a(i, j) = a(j, i);
    }
  }
}

double DenseProblem::gigaflops() const {
  constexpr std::array kThirds = {2, 1, 4, 6, 2, 2, 2};
  return kThirds.at(static_cast<size_t>(routine)) * std::pow(static_cast<double>(a.rows), 3) / 3e9;
}

absl::Status DenseProblem::Check(const std::string& whose, Routine used, const double* matrix,
                                 const void* column) const {
  const auto* const numbers = static_cast<const double*>(column);
  if (used == kLu) {
    const auto* const pivots = static_cast<const int32_t*>(column);
    return CheckFactors(whose.c_str(), a, matrix, {pivots, pivots + a.rows});
  }
  // The residual is that of a x = y.
  Dense x = b, y = b;
  if (used == kCholesky) {
    y = Times(matrix, Part::kLower, Times(matrix, Part::kLowerTransposed, x));
  } else if (used == kQr) {
    y = TimesQ(matrix, numbers, Times(matrix, Part::kUpper, x));
  } else if (used == kGemm) {
    x = Multiply(a, b);
    y = Times(matrix, Part::kWhole, b);
  } else {
    x.values.assign(numbers, numbers + a.rows);
  }
  const double residual = SolveResidual(a, x, y, test::kRoundoff<double>);
  if (residual < 16) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(whose, " ", NameOf(used), " gives a residual of ", residual));
}

absl::StatusOr<InHetd> InHetd::Create(const Job& job, const DenseProblem& problem, int64_t tile,
                                      const RunOptions& options) {
  const bool is_low = problem.routine == kMixedSolve;
  const int64_t n = problem.a.rows, second = problem.routine == kGemm || is_low ? n : 1;
  const BufferSpec second_matrix{
      is_low ? ElementType::kF32 : ElementType::kF64, second, second, {.scratch = is_low}};
  InHetd side(job, problem);
  HETD_ASSIGN_OR_RETURN(side.buffers_, job.CreateBuffers({{ElementType::kF64, n, n},
                                                          {ElementType::kI32, n},
                                                          {ElementType::kF64, n},
                                                          second_matrix}));
  const Tile a = side.buffers_[0], pivots = side.buffers_[1], column = side.buffers_[2],
             other = side.buffers_[3];
  const std::array tasks = {
      TiledLu(a, pivots, tile),       TiledCholesky(a, tile),
      TiledQr(a, column, tile),       TiledGemm(1, a, a, 0, other, tile),
      TiledLu(a, pivots, tile),       TiledMixedSolve(a, other, pivots, column, tile),
      TiledAutoSolve(a, column, tile)};
  side.graph_.Add(tasks.at(static_cast<size_t>(problem.routine)));
  if (problem.routine == kSolve) side.graph_.Add(TiledLuSolve(a, pivots, column, tile));
  side.options_ = options;
  return side;
}

absl::StatusOr<double> InHetd::Time() {
  const Routine routine = problem_->routine;
  HETD_RETURN_IF_ERROR(Overwrite(buffers_[0], problem_->a.values));
  HETD_RETURN_IF_ERROR(Overwrite(buffers_[2], problem_->b.values));
  Settle();
  const Stopwatch watch;
  const Run run = job_->Submit(graph_, options_);
  HETD_RETURN_IF_ERROR(run.Wait());
  const Buffer& result = routine == kSolve || routine == kMixedSolve || routine == kAutoSolve
                             ? buffers_[2]
                             : buffers_[routine == kGemm ? 3 : 0];
  HETD_ASSIGN_OR_RETURN(const auto values, result.Read<double>());
  const double seconds = watch.seconds();

  last_ = run.report();
  HETD_ASSIGN_OR_RETURN(const auto pivots, buffers_[1].Read<int32_t>());
  HETD_ASSIGN_OR_RETURN(const auto column, buffers_[2].Read<double>());
  HETD_RETURN_IF_ERROR(
      problem_->Check("hetd's", values.data(),
                      routine == kLu ? static_cast<const void*>(pivots.data()) : column.data()));
  return seconds;
}

}  // namespace hetd::bench
