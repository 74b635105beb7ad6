#include "client/cli/sparse_solve.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "client/cli/matrix_files.h"
#include "client/formats/sparse_rows.h"

namespace hetd::cli {
namespace {

using formats::SparseRows;

bool IsSymmetric(const SparseRows& a) {
  const int32_t* const columns = a.columns.data();
  for (size_t row = 0; row + 1 < a.starts.size(); ++row) {
    for (int64_t at = a.starts[row]; at < a.starts[row + 1]; ++at) {
      const int32_t* const end = columns + a.starts[columns[at] + 1];
      const auto* const image = std::lower_bound(columns + a.starts[columns[at]], end, row,
                                                 std::cmp_less<int32_t, size_t>);
      const double value =
          image != end && std::cmp_equal(*image, row) ? a.values[image - columns] : 0;
      if (std::abs(value - a.values[at]) > 1e-6 * std::abs(a.values[at])) return false;
    }
  }
  return true;
}

struct Loaded {
  SparseMatrix a;
  bool is_symmetric;
};

// Sets b too.
template <typename T>
absl::StatusOr<Loaded> Load(const Job& job, SystemSource& source, const Buffer& b) {
  SparseRows stored;
  if (!source.generator) {
    HETD_ASSIGN_OR_RETURN(stored, source.a_file->ReadSparse());
  }
  HETD_ASSIGN_OR_RETURN(const View<T> rhs, b.Overwrite<T>());
  const auto row_of = [&](int64_t row, std::vector<SparseEntry>& entries) {
    if (source.generator) {
      source.generator->ForEachInRow(
          row, [&](int64_t column, double value) { entries.push_back({column, value}); });
    } else {
      for (int64_t at = stored.starts[row]; at < stored.starts[row + 1]; ++at) {
        entries.push_back({stored.columns[at], stored.values[at]});
      }
    }
    double sum = 0;
    for (const SparseEntry& entry : entries) sum += static_cast<T>(entry.value);
    rhs(row) = static_cast<T>(sum);
  };
  absl::StatusOr<SparseMatrix> a =
      SparseMatrix::Create(job, ElementTypeOf<T>(), source.n, source.n, row_of);
  if (!a.ok()) return At(source.a_name, a.status());
  if (source.b_file)
    HETD_RETURN_IF_ERROR(source.b_file->Read(AsMatrix(rhs), {.require_finite = true}));
  return Loaded{*std::move(a),
                source.generator ? source.generator->is_symmetric() : IsSymmetric(stored)};
}

template <typename T>
absl::StatusOr<Report> RunIn(const SparseSolve& solve, const Job& job, SystemSource source) {
  // Whatever its entries, a row takes a place in the matrix and in each vector.
  const double least =
      static_cast<double>(source.n) * (sizeof(T) * (5.0 + 2.0 * source.right_hand_sides) + 3);
  if (least > static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))) {
    return absl::OutOfRangeError(
        absl::StrFormat("%s: %d rows need at least %s, more than this machine has", source.a_name,
                        source.n, ByteCount(least)));
  }
  const auto vectors =
      job.CreateBuffers({ElementTypeOf<T>(), source.n, source.right_hand_sides}, 2);
  if (!vectors.ok()) return At(source.a_name, vectors.status());
  const Buffer &b = (*vectors)[0], &x = (*vectors)[1];
  HETD_ASSIGN_OR_RETURN(const Loaded loaded, Load<T>(job, source, b));

  Work work;
  const absl::StatusOr<Convergence> convergence =
      solve.flags.Iterate(job, loaded.a, b, x, solve.method, 1e-8, solve.compute, work);
  if (const absl::Status& status = convergence.status(); absl::IsFailedPrecondition(status)) {
    const bool is_misused = solve.method == "cg" && !loaded.is_symmetric;
    return absl::FailedPreconditionError(absl::StrFormat(
        "%s: %s%s", source.a_name, status.message(),
        is_misused ? "; the matrix is not symmetric, so use --method bicgstab or lu" : ""));
  }
  HETD_RETURN_IF_ERROR(convergence.status());
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(View<const T> solution, x.Read<T>());
  work.Add({.bytes_copied = solution.bytes_copied()}, absl::Now() - start);
  if (!solve.output.empty()) {
    HETD_RETURN_IF_ERROR(
        WriteOutputs({MatrixOutput(solve.output, std::move(solution), source.b_rank)}));
  }

  Report report;
  report.json.SetInteger("n", source.n);
  report.json.SetText("method", solve.method);
  report.json.SetText("precision", solve.precision);
  report.json.SetInteger("entries", loaded.a.entries());
  report.AddLine("system",
                 absl::StrFormat("%s: n = %d with %d entries, %s in %s", source.a_name, source.n,
                                 loaded.a.entries(), solve.method, solve.precision));
  convergence->AddTo(report);
  report.AddWork(work);
  return report;
}

}  // namespace

absl::StatusOr<Report> SparseSolve::Run(const Job& job, SystemSource source) const {
  return (precision == "f32" ? RunIn<float> : RunIn<double>)(*this, job, std::move(source));
}

}  // namespace hetd::cli
