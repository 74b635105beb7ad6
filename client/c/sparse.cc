// Sparse matrices and iterative solvers, for C.
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/c/arguments.h"
#include "client/c/boundary.h"
#include "client/c/handles.h"

namespace hetd::c {
namespace {

// The caller's indices, or in `copy` the same counted from 0. The lowest integer wraps round to the
// highest, which is as far out of range.
template <typename T>
absl::Span<const T> FromZero(const void* indices, int64_t count, int base, std::vector<T>& copy) {
  const absl::Span<const T> given(static_cast<const T*>(indices), count);
  if (base == 0) return given;
  copy.assign(given.begin(), given.end());
  for (T& index : copy) index = static_cast<T>(static_cast<std::make_unsigned_t<T>>(index) - 1);
  return copy;
}

template <typename Start, typename Index>
absl::StatusOr<SparseMatrix> PackAs(const Job& job, const hetd_csr& csr) {
  std::vector<Start> starts;
  std::vector<Index> columns;
  const auto pack = [&]<typename Real>(const Real* values) {
    return SparseMatrix::Create(
        job,
        CsrView<Start, Index, Real>{csr.cols, FromZero(csr.starts, csr.rows + 1, csr.base, starts),
                                    FromZero(csr.columns, csr.entries, csr.base, columns),
                                    absl::MakeConstSpan(values, csr.entries)});
  };
  return csr.value_type == HETD_F32 ? pack(static_cast<const float*>(csr.values))
                                    : pack(static_cast<const double*>(csr.values));
}

absl::Status CheckCsr(const hetd_csr& csr) {
  HETD_REQUIRE(csr.starts);
  HETD_RETURN_IF_ERROR(CheckArray("rows", csr.starts, csr.rows));
  if (csr.rows == std::numeric_limits<int64_t>::max())
    return absl::InvalidArgumentError("the count of rows is too large for any array of starts");
  HETD_RETURN_IF_ERROR(CheckArray("csr.columns", csr.columns, csr.entries));
  HETD_RETURN_IF_ERROR(CheckArray("csr.values", csr.values, csr.entries));
  if (csr.start_type != HETD_I32 && csr.start_type != HETD_I64)
    return IsNoChoice("csr.start_type", csr.start_type, "HETD_I32 or HETD_I64");
  if (csr.column_type != HETD_I32 && csr.column_type != HETD_I64)
    return IsNoChoice("csr.column_type", csr.column_type, "HETD_I32 or HETD_I64");
  if (csr.value_type != HETD_F32 && csr.value_type != HETD_F64)
    return IsNoChoice("csr.value_type", csr.value_type, "HETD_F32 or HETD_F64");
  if (csr.base != 0 && csr.base != 1) return IsNoChoice("the base", csr.base, "0 or 1");
  return absl::OkStatus();
}

absl::StatusOr<SparseMatrix> Pack(const Job& job, const hetd_csr& csr) {
  HETD_RETURN_IF_ERROR(CheckCsr(csr));
  const bool narrow = csr.column_type == HETD_I32;
  const auto pack = csr.start_type == HETD_I32
                        ? (narrow ? PackAs<int32_t, int32_t> : PackAs<int32_t, int64_t>)
                        : (narrow ? PackAs<int64_t, int32_t> : PackAs<int64_t, int64_t>);
  absl::StatusOr<SparseMatrix> matrix = pack(job, csr);
  if (csr.base == 0 || !absl::IsInvalidArgument(matrix.status())) return matrix;
  return absl::InvalidArgumentError(absl::StrCat(
      matrix.status().message(), " (positions and indices here count from 0, so add 1 to them)"));
}

absl::StatusOr<IterationOptions> ToIterationOptions(const hetd_solver_options* given,
                                                    int64_t rows) {
  IterationOptions options;
  if (given == nullptr) return options;
  if (given->method < 0 || given->method > HETD_GMRES)
    return IsNoChoice("the method", given->method, "HETD_CG, HETD_BICGSTAB or HETD_GMRES");
  if (given->preconditioner < 0 || given->preconditioner > HETD_AMG) {
    return IsNoChoice("the preconditioner", given->preconditioner,
                      "HETD_NO_PRECONDITIONER, HETD_JACOBI or HETD_AMG");
  }
  HETD_RETURN_IF_ERROR(CheckArray("near_null_space", given->near_null_space, given->modes));
  // Both are in C++'s order, after a 0 for the default.
  if (given->method != 0) options.method = static_cast<IterationOptions::Method>(given->method - 1);
  if (given->preconditioner != 0)
    options.preconditioner = static_cast<Preconditioner>(given->preconditioner - 1);
  options.near_null_space = {
      given->block_size, {given->near_null_space, given->near_null_space + given->modes * rows}};
  if (given->tolerance != 0) options.tolerance = given->tolerance;
  if (given->fixed_iterations) options.tolerance = 0;
  if (given->max_iterations != 0) options.most_iterations = given->max_iterations;
  return options;
}

}  // namespace
}  // namespace hetd::c

namespace c = hetd::c;

hetd_code hetd_sparse_create(const hetd_job* job, const hetd_csr* csr, hetd_sparse** matrix) {
  return c::Make(__func__, matrix, [&]() -> absl::StatusOr<hetd_sparse> {
    HETD_REQUIRE(job);
    HETD_REQUIRE(csr);
    HETD_ASSIGN_OR_RETURN(const hetd::SparseMatrix packed, c::Pack(*job->job, *csr));
    return hetd_sparse{job->job, packed, {packed.handle()}};
  });
}

hetd_arg hetd_sparse_arg(const hetd_sparse* matrix) {
  return hetd_array(matrix != nullptr ? &matrix->handle : nullptr);
}

void hetd_sparse_free(hetd_sparse* matrix) { delete matrix; }

hetd_code hetd_solver_create(const hetd_sparse* matrix, const hetd_solver_options* options,
                             hetd_solver** solver) {
  return c::Make(__func__, solver, [&]() -> absl::StatusOr<hetd_solver> {
    HETD_REQUIRE(matrix);
    HETD_ASSIGN_OR_RETURN(const hetd::IterationOptions how,
                          c::ToIterationOptions(options, matrix->matrix.rows()));
    HETD_ASSIGN_OR_RETURN(const auto job, c::JobOf(*matrix));
    HETD_ASSIGN_OR_RETURN(auto made, hetd::IterativeSolver::Create(*job, matrix->matrix, how));
    return hetd_solver{job, std::move(made)};
  });
}

hetd_code hetd_solver_solve(const hetd_solver* solver, hetd_tile b, hetd_tile x,
                            const hetd_run_options* options, hetd_solver_report* report) {
  return c::Guard(__func__, [&]() -> absl::Status {
    c::Clear(report);
    HETD_REQUIRE(solver);
    HETD_ASSIGN_OR_RETURN(const hetd::Tile side, c::ToTile("b", b));
    HETD_ASSIGN_OR_RETURN(const hetd::Tile iterate, c::ToTile("x", x));
    hetd::RunOptions run;
    HETD_RETURN_IF_ERROR(c::Apply(options, run));
    HETD_ASSIGN_OR_RETURN(const auto job, c::JobOf(*solver));
    // Only this tells how far a solve came that finds no answer.
    hetd::IterativeSolver::Progress note;
    if (report != nullptr)
      note = [&](int64_t iterations, double residual) { *report = {iterations, residual, -1, 0}; };
    HETD_ASSIGN_OR_RETURN(const hetd::IterationReport solved,
                          solver->solver.Solve(*job, side, iterate, run, note));
    c::SetWarnings(solved.warnings);
    if (report != nullptr) {
      *report = {solved.iterations, solved.relative_residual, solved.error_estimate.value_or(-1),
                 static_cast<int>(solved.preconditioning.used) + 1};
    }
    return absl::OkStatus();
  });
}

void hetd_solver_free(hetd_solver* solver) { delete solver; }
