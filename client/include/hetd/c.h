// hetd for C99 and later, on opaque handles. docs/c-and-fortran.md has examples.
//
// A call that can fail returns a hetd_code, and a handle that it would have made is then NULL.
// Options and reports may be NULL, and a zero in an option is its default. Strings and arrays are
// not used after the call returns. Handles may be freed in any order, and freeing NULL does
// nothing. Threads may share a handle, while none frees it or passes it without `const`.
#ifndef HETD_C_H
#define HETD_C_H

// NOLINTBEGIN(readability-identifier-naming, modernize-deprecated-headers): this is C.
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors

// The numbers are those of gRPC and Abseil.
typedef int hetd_code;
enum {
  HETD_OK = 0,
  HETD_CANCELLED = 1,
  HETD_UNKNOWN = 2,
  HETD_INVALID_ARGUMENT = 3,
  HETD_DEADLINE_EXCEEDED = 4,
  HETD_NOT_FOUND = 5,
  HETD_ALREADY_EXISTS = 6,
  HETD_PERMISSION_DENIED = 7,
  HETD_RESOURCE_EXHAUSTED = 8,
  HETD_FAILED_PRECONDITION = 9,  // Such as a zero pivot, or a conflict with an open view.
  HETD_ABORTED = 10,             // The job's executor died.
  HETD_OUT_OF_RANGE = 11,
  HETD_UNIMPLEMENTED = 12,
  HETD_INTERNAL = 13,
  HETD_UNAVAILABLE = 14,
  HETD_DATA_LOSS = 15,
  HETD_UNAUTHENTICATED = 16
};

// The cause of this thread's latest failure, or "". It is valid until the thread's next failure.
const char* hetd_last_error(void);
// The warnings of this thread's latest call that takes a report, one on each line, or "".
const char* hetd_last_warnings(void);

// ---- Jobs

typedef struct hetd_job hetd_job;

enum { HETD_NORMAL = 0, HETD_INTERACTIVE = 1, HETD_BACKGROUND = 2 };

typedef struct hetd_job_options {
  const char* address;  // By default the daemon is found as `het` finds it.
  const char* name;     // For lists of jobs.
  const char* policy;   // How tasks are given to devices.
  int job_class;        // HETD_NORMAL, HETD_INTERACTIVE or HETD_BACKGROUND.
  int never_start_daemon;
} hetd_job_options;

hetd_code hetd_job_open(const hetd_job_options* options, hetd_job** job);
// Ends the job, with whatever it is running. Its other handles must still be freed.
void hetd_job_close(hetd_job* job);
// As `het jobs` shows it. It is valid until the job is closed.
const char* hetd_job_id(const hetd_job* job);

// ---- Buffers, tiles and views

typedef struct hetd_buffer hetd_buffer;

// float, double, int32_t, int64_t, float _Complex and double _Complex.
typedef int hetd_type;
enum { HETD_F32 = 1, HETD_F64 = 2, HETD_I32 = 3, HETD_I64 = 4, HETD_CF32 = 5, HETD_CF64 = 6 };

typedef struct hetd_buffer_options {
  const char* name;  // For messages.
  int64_t stride;    // Elements from one column to the next, or one row to the next if row-major.
  int row_major;
  int scratch;  // Tasks can use it, and views cannot.
} hetd_buffer_options;

// A matrix of zeros. A vector has one column.
hetd_code hetd_buffer_create(const hetd_job* job, hetd_type type, int64_t rows, int64_t cols,
                             const hetd_buffer_options* options, hetd_buffer** buffer);
// The memory stays until open views and the runs already submitted have finished with it.
void hetd_buffer_free(hetd_buffer* buffer);

// A rectangle of a buffer. It is a value that needs no freeing, and is valid while the buffer's
// handle is. Make one with the functions below. Its bounds are checked where it is used.
typedef struct hetd_tile {
  const hetd_buffer* buffer;
  int64_t row, col, rows, cols;  // In the buffer, before any transposition.
  int transposed, conjugated;
} hetd_tile;

hetd_tile hetd_whole(const hetd_buffer* buffer);
hetd_tile hetd_block(hetd_tile tile, int64_t row, int64_t col, int64_t rows, int64_t cols);
hetd_tile hetd_transposed(hetd_tile tile);
hetd_tile hetd_conjugated(hetd_tile tile);  // For a built-in operation to read.

typedef struct hetd_shape {
  int64_t rows, cols;
  hetd_type type;
  int row_major;  // A view's rows, and not its columns, would be contiguous.
} hetd_shape;

hetd_code hetd_tile_shape(hetd_tile tile, hetd_shape* shape);

// HETD_WRITE is for reading and writing. HETD_OVERWRITE promises to set every element.
enum { HETD_READ = 1, HETD_OVERWRITE = 2, HETD_WRITE = 3 };

// Element (i, j) is ((T*)data)[i * row_stride + j * col_stride].
typedef struct hetd_view {
  void* data;
  int64_t rows, cols, row_stride, col_stride;
  struct hetd_hold* hold;  // Private.
} hetd_view;

// Waits for the tasks that use the tile. Until the view is closed, runs and views that conflict
// with it are refused. `type` is what you will read `data` as, and must be the buffer's.
hetd_code hetd_view_open(hetd_tile tile, hetd_type type, int access, hetd_view* view);
// Sets the view to zeros, so that closing it again does nothing.
void hetd_view_close(hetd_view* view);

// ---- Arguments of kernels and operations

// A value that needs no freeing. Its members are private: make one with the functions below.
typedef struct hetd_arg {
  int64_t kind;
  union {
    int64_t integer;
    double parts[2];
    char name[64];
    struct {
      hetd_tile tile;
      int64_t halo, elements;
    } array;
  } as;
} hetd_arg;

hetd_arg hetd_integer(int64_t value);
hetd_arg hetd_real(double value);
hetd_arg hetd_complex(double real, double imaginary);  // Only for built-in operations.
hetd_arg hetd_array(const hetd_buffer* buffer);
hetd_arg hetd_part(hetd_tile tile);
// An array that a loop may divide among devices along its last index: see docs/kernels.md.
hetd_arg hetd_by_tile(hetd_tile tile, int64_t halo, int64_t elements);
// In place of an operation's optional tile.
hetd_arg hetd_omitted(void);
// A number that comes with each run. The name has at most 63 bytes.
hetd_arg hetd_parameter(const char* name);

typedef struct hetd_binding {
  hetd_arg parameter, value;
} hetd_binding;

typedef struct hetd_run_options {
  const char* on;  // The devices or back ends that may be used, such as "cpu,cuda0".
  double timeout;  // Seconds, after which the work is cancelled.
  const hetd_binding* parameters;
  int parameter_count;
} hetd_run_options;

// Runs a built-in operation of docs/operation-reference.md, and waits for it.
hetd_code hetd_call(const hetd_job* job, const char* operation, int count, const hetd_arg* args,
                    const hetd_run_options* options);

// ---- Your own kernels

typedef struct hetd_kernel hetd_kernel;

enum { HETD_SUM = 1, HETD_MIN = 2, HETD_MAX = 3 };

// Compiles text in the dialect of docs/kernels.md. `name` is NULL for its only kernel, and is
// looked up when the kernel runs. Other jobs may use the handle too.
hetd_code hetd_kernel_compile(const hetd_job* job, const char* source, const char* name,
                              hetd_kernel** kernel);
void hetd_kernel_free(hetd_kernel* kernel);

// These return when the loop has run. There is an extent for each of the kernel's indices.
hetd_code hetd_parallel_for(const hetd_job* job, const hetd_kernel* kernel, int dimensions,
                            const int64_t* extents, int count, const hetd_arg* args,
                            const hetd_run_options* options);
hetd_code hetd_parallel_reduce(const hetd_job* job, const hetd_kernel* kernel, int dimensions,
                               const int64_t* extents, int count, const hetd_arg* args,
                               int reduction, const hetd_run_options* options, double* result);
// Exact, for a kernel that returns an integer.
hetd_code hetd_parallel_reduce_i64(const hetd_job* job, const hetd_kernel* kernel, int dimensions,
                                   const int64_t* extents, int count, const hetd_arg* args,
                                   int reduction, const hetd_run_options* options, int64_t* result);

// ---- Graphs and runs

// Steps in program order. It can be submitted many times, while its buffers exist.
typedef struct hetd_graph hetd_graph;
typedef struct hetd_run hetd_run;

typedef struct hetd_step_options {
  const char* on;  // Pins the step to these of the run's devices or back ends.
  int priority;    // Among tasks that are ready, the higher goes first.
} hetd_step_options;

enum { HETD_BELOW = 1, HETD_ABOVE = 2 };

// Ends a repetition after the first pass that leaves a tile of one element beyond the threshold.
typedef struct hetd_until {
  hetd_tile tile;
  int comparison;  // HETD_BELOW or HETD_ABOVE.
  hetd_arg threshold;
} hetd_until;

hetd_code hetd_graph_create(hetd_graph** graph);
void hetd_graph_free(hetd_graph* graph);

// Each adds a step. Mistakes in names, types and shapes are found when the graph is submitted.
hetd_code hetd_graph_call(hetd_graph* graph, const char* operation, int count, const hetd_arg* args,
                          const hetd_step_options* options);
hetd_code hetd_graph_for(hetd_graph* graph, const hetd_kernel* kernel, int dimensions,
                         const hetd_arg* extents, int count, const hetd_arg* args,
                         const hetd_step_options* options);
// Into a result of the run, or into a tile of one element that later steps can read.
hetd_code hetd_graph_reduce(hetd_graph* graph, const hetd_kernel* kernel, int dimensions,
                            const hetd_arg* extents, int count, const hetd_arg* args, int reduction,
                            const char* result, const hetd_step_options* options);
hetd_code hetd_graph_reduce_into(hetd_graph* graph, const hetd_kernel* kernel, int dimensions,
                                 const hetd_arg* extents, int count, const hetd_arg* args,
                                 int reduction, hetd_tile result, const hetd_step_options* options);
// Runs a copy of `body` so many times, or fewer if `until` is not NULL.
hetd_code hetd_graph_repeat(hetd_graph* graph, const hetd_graph* body, int64_t times,
                            const hetd_until* until, const hetd_step_options* options);
// Makes the value that a tile of one element has at this point a result of the run.
hetd_code hetd_graph_result(hetd_graph* graph, const char* name, hetd_tile tile);

// Returns without waiting. If the graph is refused, waiting for the run says why.
hetd_code hetd_submit(const hetd_job* job, const hetd_graph* graph, const hetd_run_options* options,
                      hetd_run** run);
// This does not stop the run.
void hetd_run_free(hetd_run* run);

// Returns how the run ended.
hetd_code hetd_run_wait(const hetd_run* run);
// The same, or HETD_DEADLINE_EXCEEDED while the run goes on.
hetd_code hetd_run_wait_for(const hetd_run* run, double seconds);
// Tasks that have not started never will.
hetd_code hetd_run_cancel(const hetd_run* run);
// These wait for the run, and fail if it has. The first also takes an integer result.
hetd_code hetd_run_result(const hetd_run* run, const char* name, double* value);
hetd_code hetd_run_result_i64(const hetd_run* run, const char* name, int64_t* value);

typedef struct hetd_run_report {
  int64_t tasks, tasks_skipped, bytes_copied;
  double flops_done, flops_expected;
  double seconds;  // Set at the end.
  int done;
} hetd_run_report;

// The figures so far, or the final ones.
hetd_code hetd_run_progress(const hetd_run* run, hetd_run_report* report);

// ---- Dense systems: see docs/dense.md

typedef struct hetd_factorization hetd_factorization;

enum {
  HETD_LU = 1,
  HETD_LU_NOPIVOT = 2,
  HETD_CHOLESKY = 3,
  HETD_QR = 4,
  HETD_MIXED = 5,
  HETD_AUTO = 6
};

typedef struct hetd_solve_options {
  const char* on;  // These two are as in hetd_run_options.
  double timeout;
  int64_t tile;  // An edge length.
  int method;    // HETD_LU by default.
} hetd_solve_options;

// If either flag is set, x may be wrong, and hetd_last_warnings says so.
typedef struct hetd_solve_report {
  double rcond;     // An estimate of the reciprocal of the condition number.
  double residual;  // HPL's scaled residual, which is below 16 after a stable solve.
  int singular_to_working_precision, unstable;
} hetd_solve_report;

// `a` becomes its factors, and `b`, which has a right-hand side in each column, becomes x. For
// HETD_QR, b has max(rows, cols) rows, and the right-hand sides and x each lie at its top.
// HETD_AUTO is the fastest, and leaves no factors.
hetd_code hetd_solve(const hetd_job* job, hetd_tile a, hetd_tile b,
                     const hetd_solve_options* options, hetd_solve_report* report);

// `a` becomes the factors. It may be freed afterwards, but not written.
hetd_code hetd_factorization_create(const hetd_job* job, const hetd_buffer* a,
                                    const hetd_solve_options* options, hetd_solve_report* report,
                                    hetd_factorization** factors);
// `b` becomes x. The options' method is not used.
hetd_code hetd_factorization_solve(const hetd_factorization* factors, hetd_tile b,
                                   const hetd_solve_options* options, hetd_solve_report* report);
// Keeps the factors for later jobs, for so many seconds or else an hour: see docs/names.md.
hetd_code hetd_factorization_keep(hetd_factorization* factors, const char* name, double lifetime);
hetd_code hetd_factorization_open(const hetd_job* job, const char* name,
                                  hetd_factorization** factors);
void hetd_factorization_free(hetd_factorization* factors);

// ---- Sparse systems: see docs/sparse.md

typedef struct hetd_sparse hetd_sparse;
typedef struct hetd_solver hetd_solver;

// Compressed sparse rows. A row's entries may be in any order, and those in one place add up.
typedef struct hetd_csr {
  int64_t rows, cols, entries;
  const void* starts;                 // rows + 1 of them.
  const void *columns, *values;       // One of each for an entry.
  hetd_type start_type, column_type;  // HETD_I32 or HETD_I64.
  hetd_type value_type;               // HETD_F32 or HETD_F64, which the matrix then has.
  int base;                           // What `starts` and `columns` count from: 0 or 1.
} hetd_csr;

hetd_code hetd_sparse_create(const hetd_job* job, const hetd_csr* csr, hetd_sparse** matrix);
// What stands for the matrix in a built-in operation, such as "spmv".
hetd_arg hetd_sparse_arg(const hetd_sparse* matrix);
void hetd_sparse_free(hetd_sparse* matrix);

enum { HETD_CG = 1, HETD_BICGSTAB = 2, HETD_GMRES = 3 };
enum { HETD_NO_PRECONDITIONER = 1, HETD_JACOBI = 2, HETD_AMG = 3 };

typedef struct hetd_solver_options {
  int method;              // HETD_CG by default.
  int preconditioner;      // By default HETD_AMG wherever that pays, and otherwise HETD_JACOBI.
  double tolerance;        // On the relative residual: 1e-8 by default, and 1e-5 in f32.
  int64_t max_iterations;  // By default ten a row and at least 10,000, or 1,000 with multigrid.
  int fixed_iterations;    // Takes every iteration allowed, and does not use the tolerance.
  // For multigrid: the unknowns at each node, which by default the entries decide, and `modes`
  // vectors, one after another, that the matrix nearly annihilates.
  int block_size, modes;
  const double* near_null_space;
} hetd_solver_options;

typedef struct hetd_solver_report {
  int64_t iterations;
  double relative_residual;
  double error_estimate;  // Relative to x's largest element, or -1 if none was needed.
  int preconditioner;     // The one that was used, or 0 if there is no answer.
} hetd_solver_report;

hetd_code hetd_solver_create(const hetd_sparse* matrix, const hetd_solver_options* options,
                             hetd_solver** solver);
// Improves `x`, starting from what it holds. Finding no answer is HETD_FAILED_PRECONDITION, and
// leaves the last iterate in x and its figures in the report.
hetd_code hetd_solver_solve(const hetd_solver* solver, hetd_tile b, hetd_tile x,
                            const hetd_run_options* options, hetd_solver_report* report);
void hetd_solver_free(hetd_solver* solver);

#ifdef __cplusplus
}
#endif
// NOLINTEND(readability-identifier-naming, modernize-deprecated-headers)

#endif  // HETD_C_H
