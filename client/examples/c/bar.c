// A heated bar with cold ends: -u'' = 2, whose solution is x (1 - x). Central differences are exact
// for it. This solves them as a sparse system and as a dense one, and measures each error.
#include <hetd/c.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 200 };
static const double h = 1.0 / (N + 1);

static const char source[] =
    "KERNEL double error(INDEX i, double h, IN(double) u) {"
    "  double x = (i + 1) * h;"
    "  return fabs(u[i] - x * (1 - x));"
    "}";

static void check(hetd_code code) {
  if (code == HETD_OK) return;
  fprintf(stderr, "%s\n", hetd_last_error());
  exit(1);
}

static double error_of(const hetd_job* job, const hetd_kernel* kernel, const hetd_buffer* u) {
  const int64_t extent = N;
  const hetd_arg args[] = {hetd_real(h), hetd_array(u)};
  double error;
  check(hetd_parallel_reduce(job, kernel, 1, &extent, 2, args, HETD_MAX, NULL, &error));
  return error;
}

int main(void) {
  int32_t starts[N + 1] = {0}, columns[3 * N], entries = 0;
  double values[3 * N];
  for (int i = 0; i < N; ++i) {
    for (int j = i > 0 ? i - 1 : 0; j <= i + 1 && j < N; ++j) {
      columns[entries] = j;
      values[entries++] = i == j ? 2 : -1;
    }
    starts[i + 1] = entries;
  }

  hetd_job* job;
  hetd_kernel* kernel;
  hetd_buffer *a, *b, *u;
  check(hetd_job_open(NULL, &job));
  check(hetd_kernel_compile(job, source, NULL, &kernel));
  check(hetd_buffer_create(job, HETD_F64, N, N, NULL, &a));
  check(hetd_buffer_create(job, HETD_F64, N, 1, NULL, &b));
  check(hetd_buffer_create(job, HETD_F64, N, 1, NULL, &u));
  check(hetd_call(job, "fill", 2, (hetd_arg[]){hetd_array(b), hetd_real(2 * h * h)}, NULL));

  const hetd_csr csr = {N, N, entries, starts, columns, values, HETD_I32, HETD_I32, HETD_F64, 0};
  hetd_sparse* matrix;
  hetd_solver* solver;
  hetd_solver_report report;
  check(hetd_sparse_create(job, &csr, &matrix));
  check(hetd_solver_create(matrix, &(hetd_solver_options){.tolerance = 1e-10}, &solver));
  check(hetd_solver_solve(solver, hetd_whole(b), hetd_whole(u), NULL, &report));
  const double sparse_error = error_of(job, kernel, u);
  printf("CG is within %.1e after %d iterations\n", sparse_error, (int)report.iterations);

  hetd_view view;
  check(hetd_view_open(hetd_whole(a), HETD_F64, HETD_WRITE, &view));
  double* dense = view.data;
  for (int i = 0; i < N; ++i) {
    for (int k = starts[i]; k < starts[i + 1]; ++k)
      dense[i * view.row_stride + columns[k] * view.col_stride] = values[k];
  }
  hetd_view_close(&view);
  check(hetd_solve(job, hetd_whole(a), hetd_whole(b), NULL, NULL));
  const double dense_error = error_of(job, kernel, b);
  printf("LU is within %.1e\n", dense_error);

  hetd_solver_free(solver);
  hetd_sparse_free(matrix);
  hetd_buffer_free(u);
  hetd_buffer_free(b);
  hetd_buffer_free(a);
  hetd_kernel_free(kernel);
  hetd_job_close(job);
  return sparse_error < 1e-9 && dense_error < 1e-12 ? 0 : 1;
}
