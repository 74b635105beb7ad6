/* The C interface of a function that hetd runs as a task. Build such functions into a shared
 * library, which needs no part of hetd but this header:
 *
 *   HETD_TASK(scale) {
 *     const hetd_tile* a = &call->tiles[0];
 *     for (int64_t j = 0; j < a->cols; ++j)
 *       for (int64_t i = 0; i < a->rows; ++i)
 *         ((double*)a->data)[i * a->row_stride + j * a->col_stride] *= call->scalars[0].real;
 *     return 0;
 *   }
 *
 * The function NAME runs on the CPU. NAME_cuda, NAME_hip, NAME_opencl and NAME_level_zero, where
 * they exist, run on those devices. Any of them may be called from several threads at once. */
#ifndef HETD_TASK_FUNCTION_H
#define HETD_TASK_FUNCTION_H

/* NOLINTBEGIN(readability-identifier-naming,modernize-deprecated-headers): this is C. */
#include <stdint.h>

/* A complex element is its real part and then its imaginary part. */
enum { HETD_F32 = 1, HETD_F64 = 2, HETD_I32 = 3, HETD_I64 = 4, HETD_CF32 = 5, HETD_CF64 = 6 };

/* Element (i, j) lies offset + i * row_stride + j * col_stride elements past `data`. */
typedef struct hetd_tile {
  void* data;     /* A host pointer on the CPU, a cl_mem on OpenCL, else a device pointer. */
  int64_t offset; /* 0 unless `data` is a cl_mem. */
  int64_t rows, cols;
  int64_t row_stride, col_stride; /* One of them is 1. */
  int64_t origin_row, origin_col; /* The place of element (0, 0) in its buffer. */
  int32_t type;                   /* HETD_F32, ... */
} hetd_tile;

typedef struct hetd_scalar {
  double real;     /* Set for an integer too. */
  int64_t integer; /* 0 for a real. */
  int32_t is_integer;
} hetd_scalar;

/* Later versions add fields only at the end. All of it is valid until the function returns. */
typedef struct hetd_call {
  int64_t size; /* sizeof(hetd_call) in the executor. */
  const hetd_tile* tiles;
  int64_t tile_count;
  const hetd_scalar* scalars;
  int64_t scalar_count;
  const char* device; /* Such as "cpu0". */
  /* Null on the CPU. Else a CUstream, hipStream_t, cl_command_queue or immediate
   * ze_command_list_handle_t. The task ends when the work that is queued on it has. */
  void* stream;
  /* Room for the reason for a failure, as a string. */
  char* error;
  int64_t error_size;
} hetd_call;

/* Returns 0, or anything else to fail the task. */
typedef int hetd_task_function(const hetd_call* call);

#ifdef __cplusplus
#define HETD_TASK(name) \
  extern "C" __attribute__((visibility("default"))) int name(const hetd_call* call)
#else
#define HETD_TASK(name) __attribute__((visibility("default"))) int name(const hetd_call* call)
#endif
/* NOLINTEND(readability-identifier-naming,modernize-deprecated-headers) */

#endif /* HETD_TASK_FUNCTION_H */
