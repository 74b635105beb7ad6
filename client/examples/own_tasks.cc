// Existing code behind hetd's C interface, for own_code.cc to run as tasks.

#include <algorithm>
#include <cstdint>
#include <cstdio>

#include "hetd/task_function.h"

// NOLINTNEXTLINE(readability-identifier-naming): the name that clients call it by.
HETD_TASK(sort_columns) {
  const hetd_tile& a = call->tiles[0];
  if (a.type != HETD_F64 || a.row_stride != 1) {
    std::snprintf(call->error, call->error_size, "expected doubles, stored by columns");
    return 1;
  }
  for (int64_t j = 0; j < a.cols; ++j) {
    double* column = static_cast<double*>(a.data) + j * a.col_stride;
    std::sort(column, column + a.rows);
  }
  if (a.origin_col == 0) std::printf("sorting on %s\n", call->device);
  return 0;
}
