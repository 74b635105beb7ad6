// Tiles as arguments, the division of a tile among work-items, and reductions within a group.
// Ahead of this file come the back end's prelude, `real`, and the names of constants.h.

// The four parameters that Program::Run passes for one tile, and an element of that tile.
#define TILE(type, t) GLOBAL type *t, INDEX t##_offset, INDEX t##_row_stride, INDEX t##_col_stride
#define AT(t, i, j) t[t##_offset + (i) * t##_row_stride + (j) * t##_col_stride]

FUNCTION INDEX Smaller(INDEX a, INDEX b) { return a < b ? a : b; }

// The parameters that Program::Run passes for a Blocking, and the calling work-item's share of it.
#define BLOCKING INDEX rows, INDEX cols, int lanes_down, INDEX block_rows, INDEX block_cols
#define MY_SHARE ShareOf(rows, cols, lanes_down, block_rows, block_cols)

typedef struct {
  INDEX first_row, end_row, row_step;
  INDEX first_col, end_col, col_step;
} Share;

FUNCTION Share ShareOf(BLOCKING) {
  const INDEX blocks_down = (rows + block_rows - 1) / block_rows;
  const INDEX row = GROUP_ID(0) % blocks_down * block_rows;
  const INDEX col = GROUP_ID(0) / blocks_down * block_cols;
  Share share;
  share.first_row = row + LOCAL_ID(0) % lanes_down;
  share.end_row = Smaller(row + block_rows, rows);
  share.row_step = lanes_down;
  share.first_col = col + LOCAL_ID(0) / lanes_down;
  share.end_col = Smaller(col + block_cols, cols);
  share.col_step = kGroupSize / lanes_down;
  return share;
}

// Unlike fmax, kMax keeps a NaN.
FUNCTION real Combine(int reduction, real a, real b) {
  if (reduction != kMax) return a + b;
  return a > b || isnan(a) ? a : b;
}

// Combines `value` over each run of `width` work-items, a power of two, and returns the result to
// the first of the run. The whole group calls it, with kGroupSize elements of `scratch`.
FUNCTION real ReduceLanes(int reduction, real value, int width, LOCAL real* scratch) {
  const int me = LOCAL_ID(0);
  scratch[me] = value;
  for (int distance = width / 2; distance > 0; distance /= 2) {
    BARRIER();
    if ((me & (width - 1)) < distance) {
      scratch[me] = Combine(reduction, scratch[me], scratch[me + distance]);
    }
  }
  return scratch[me];
}

// The first i in [first, end) with the largest |x[i * stride]|, a NaN counting as infinite. The
// range must not be empty. The whole group calls it, with kGroupSize elements of both arrays, and
// all get the result. The arrays are free again after the next barrier.
FUNCTION int FindLargest(GLOBAL const real* x, INDEX stride, int first, INDEX end,
                         LOCAL real* sizes, LOCAL int* places) {
  const int me = LOCAL_ID(0);
  real largest = -1;
  int place = first;
  for (INDEX i = (INDEX)first + me; i < end; i += kGroupSize) {
    const real value = x[i * stride];
    const real size = isnan(value) ? (real)INFINITY : fabs(value);
    if (size > largest) {
      largest = size;
      place = (int)i;
    }
  }
  sizes[me] = largest;
  places[me] = place;
  BARRIER();
  for (int distance = kGroupSize / 2; distance > 0; distance /= 2) {
    const int rival = me + distance;
    if (me < distance &&
        (sizes[rival] > sizes[me] || (sizes[rival] == sizes[me] && places[rival] < places[me]))) {
      sizes[me] = sizes[rival];
      places[me] = places[rival];
    }
    BARRIER();
  }
  return places[0];
}
