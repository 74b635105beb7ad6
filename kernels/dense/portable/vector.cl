// Element-wise operations and reductions.

// y = f(x, y, alpha), for the f that `operation` names. Only kCopy and kAxpy read x.
KERNEL void map(int operation, BLOCKING, real alpha, TILE(const real, x), TILE(real, y)) {
  const Share share = MY_SHARE;
  for (INDEX j = share.first_col; j < share.end_col; j += share.col_step) {
    for (INDEX i = share.first_row; i < share.end_row; i += share.row_step) {
      GLOBAL real* out = &AT(y, i, j);
      switch (operation) {
        case kFill:
          *out = alpha;
          break;
        case kCopy:
          *out = AT(x, i, j);
          break;
        case kAxpy:
          *out += alpha * AT(x, i, j);
          break;
        case kSign:
          *out = *out < 0 ? -alpha : alpha;
          break;
        case kAlternate:
          *out = (1 + (real)i / (real)(rows > 1 ? rows - 1 : 1)) * (i % 2 == 0 ? alpha : -alpha);
          break;
      }
    }
  }
}

// Reduces each block of x to a row of `out`. Only kDot reads y, and kMax needs x ≥ 0.
KERNEL void reduce(int reduction, BLOCKING, TILE(const real, x), TILE(const real, y),
                   TILE(real, out)) {
  LOCAL_ARRAY real scratch[kGroupSize];
  const Share share = MY_SHARE;
  real total = 0;
  for (INDEX j = share.first_col; j < share.end_col; j += share.col_step) {
    for (INDEX i = share.first_row; i < share.end_row; i += share.row_step) {
      const real term = reduction == kDot ? AT(x, i, j) * AT(y, i, j) : AT(x, i, j);
      total = Combine(reduction, total, term);
    }
  }
  total = ReduceLanes(reduction, total, kGroupSize, scratch);
  if (LOCAL_ID(0) == 0) AT(out, GROUP_ID(0), 0) = total;
}

// out(b, j) = the sum of |a(i, j)| over the b-th block of rows. A work-item has one column.
KERNEL void sum_columns(BLOCKING, TILE(const real, a), TILE(real, out)) {
  LOCAL_ARRAY real scratch[kGroupSize];
  const Share share = MY_SHARE;
  const INDEX j = share.first_col;
  real total = 0;
  if (j < cols) {
    for (INDEX i = share.first_row; i < share.end_row; i += share.row_step) {
      total += fabs(AT(a, i, j));
    }
  }
  total = ReduceLanes(kSum, total, lanes_down, scratch);
  if (j < cols && share.first_row % block_rows == 0) {
    AT(out, share.first_row / block_rows, j) = total;
  }
}

// The row of the column x's first largest magnitude. One group.
KERNEL void argmax(INDEX rows, TILE(const real, x), TILE(int, out)) {
  LOCAL_ARRAY real sizes[kGroupSize];
  LOCAL_ARRAY int places[kGroupSize];
  const int row = FindLargest(&AT(x, 0, 0), x_row_stride, 0, rows, sizes, places);
  if (LOCAL_ID(0) == 0) AT(out, 0, 0) = row;
}
