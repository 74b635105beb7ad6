// Tiles as arguments, the division of a tile among work-items, and reductions within a group.

// The parameters that Launcher::Run passes for one Block; an element of it as it is stored, in the
// matrix of the batch that the group's second index names; and that element as it is meant.
#define TILE(type, t)                                                                           \
  GLOBAL type *t, INDEX t##_offset, INDEX t##_row_stride, INDEX t##_col_stride, INDEX t##_next, \
      int t##_conjugated
#define AT(t, i, j) \
  t[t##_offset + GROUP_ID(1) * t##_next + (i) * t##_row_stride + (j) * t##_col_stride]
#define GET(t, i, j) ConjIf(t##_conjugated, AT(t, i, j))

// Likewise for a complex number.
#define NUMBER(x) real x##_re, real x##_im
#define VALUE(x) Make(x##_re, x##_im)

// And for a Condition: whether the kernel is to work on the group's matrix.
#define CONDITION int conditional, TILE(const int, doubtful)
#define IS_WANTED (!conditional || AT(doubtful, 0, 0) != 0)

FUNCTION INDEX Smaller(INDEX a, INDEX b) { return a < b ? a : b; }

// The parameters that Launcher::Run passes for a Blocking, and the calling work-item's share of it.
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

// Joins two parts of a Measure. kSumOfParts adds any elements.
FUNCTION element Combine(int measure, element a, element b) {
  if (measure == kLength) return Make(Hypotenuse(Re(a), Re(b)), 0);
  if (measure != kLargest) return Add(a, b);
  return Re(a) > Re(b) || isnan(Re(a)) ? a : b;
}

// Combines `value` over each run of `width` work-items, a power of two, and returns the result to
// the first of the run. The whole group calls it, with kGroupSize elements of `scratch`.
FUNCTION element ReduceLanes(int measure, element value, int width, LOCAL element* scratch) {
  const int me = LOCAL_ID(0);
  scratch[me] = value;
  for (int distance = width / 2; distance > 0; distance /= 2) {
    BARRIER();
    if ((me & (width - 1)) < distance) {
      scratch[me] = Combine(measure, scratch[me], scratch[me + distance]);
    }
  }
  return scratch[me];
}

// The sum of `value` over the group, or its largest, which all get.
FUNCTION element ReduceGroup(int measure, element value, LOCAL element* scratch) {
  ReduceLanes(measure, value, kGroupSize, scratch);
  BARRIER();
  const element total = scratch[0];
  BARRIER();
  return total;
}

// The size by which pivots are chosen: a NaN counts as infinite.
FUNCTION real PivotSize(element x) {
  const real size = Abs1(x);
  return isnan(size) ? (real)INFINITY : size;
}

// The least `place` among the work-items with the largest `size`. The whole group calls it, with
// kGroupSize elements of both arrays, and all get the result. The arrays are free again after the
// next barrier.
FUNCTION int FirstOfLargest(real size, int place, LOCAL real* sizes, LOCAL int* places) {
  const int me = LOCAL_ID(0);
  sizes[me] = size;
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

// Likewise the first i in [first, end) with the largest PivotSize(x[i * stride]). The range must
// not be empty.
FUNCTION int FindLargest(GLOBAL const element* x, INDEX stride, int first, INDEX end,
                         LOCAL real* sizes, LOCAL int* places) {
  real largest = -1;
  int place = first;
  for (INDEX i = (INDEX)first + LOCAL_ID(0); i < end; i += kGroupSize) {
    const real size = PivotSize(x[i * stride]);
    if (size > largest) {
      largest = size;
      place = (int)i;
    }
  }
  return FirstOfLargest(largest, place, sizes, places);
}
