// The base of the LU recursion, and row exchanges.

// Eliminates column k from one row of `cols` elements.
FUNCTION void EliminateInRow(GLOBAL element* row, INDEX stride, int k, int cols,
                             LOCAL const element* pivot_row) {
  // The reciprocal of a tiny pivot overflows.
  const element multiplier = Div(row[k * stride], pivot_row[k]);
  row[k * stride] = multiplier;
  for (int j = k + 1; j < cols; ++j)
    row[j * stride] = Sub(row[j * stride], Mul(multiplier, pivot_row[j]));
}

// Factors up to kGroupSize columns, one by one. One group. A bad pivot makes no index out of range.
KERNEL void factor_lu(CONDITION, INDEX rows, int cols, TILE(element, a), int pivoting,
                      INDEX first_row, TILE(int, pivots)) {
  LOCAL_ARRAY real sizes[kGroupSize];
  LOCAL_ARRAY int places[kGroupSize];
  LOCAL_ARRAY element pivot_row[kGroupSize];
  const int me = LOCAL_ID(0);
  const int steps = IS_WANTED ? cols : 0;

  for (int k = 0; k < steps; ++k) {
    const int chosen =
        FindLargest(&AT(a, 0, k), a_row_stride, k, pivoting ? rows : k + 1, sizes, places);
    if (me < cols) {
      pivot_row[me] = AT(a, chosen, me);
      AT(a, chosen, me) = AT(a, k, me);
      AT(a, k, me) = pivot_row[me];
    }
    BARRIER();

    if (me == 0 && pivoting) AT(pivots, k, 0) = (int)(first_row + chosen + 1);
    for (INDEX i = k + 1 + me; i < rows && !IsZero(pivot_row[k]); i += kGroupSize)
      EliminateInRow(&AT(a, i, 0), a_col_stride, k, cols, pivot_row);
    BARRIER();
  }
}

// The next two are factor_lu for columns that are too tall for one group, a launch of each for each
// column. Here a group takes `height` of the rows below k. It eliminates column k from them, unless
// k is -1, and then names its candidate for the next pivot.
KERNEL void eliminate(INDEX rows, int cols, int k, INDEX height, TILE(element, a),
                      TILE(int, candidates)) {
  LOCAL_ARRAY real sizes[kGroupSize];
  LOCAL_ARRAY int places[kGroupSize];
  LOCAL_ARRAY element pivot_row[kLanes];
  const int me = LOCAL_ID(0);
  const INDEX begin = k + 1 + GROUP_ID(0) * height, end = Smaller(begin + height, rows);
  if (k >= 0 && me < cols) pivot_row[me] = AT(a, k, me);
  BARRIER();
  for (INDEX i = begin + me; i < end && k >= 0 && !IsZero(pivot_row[k]); i += kGroupSize)
    EliminateInRow(&AT(a, i, 0), a_col_stride, k, cols, pivot_row);
  // A work-item searches the rows that it has written. After the last column, nobody asks.
  const int chosen = FindLargest(&AT(a, 0, k + 1 < cols ? k + 1 : k), a_row_stride, (int)begin, end,
                                 sizes, places);
  if (me == 0) AT(candidates, GROUP_ID(0), 0) = chosen;
}

// Brings the best of up to kGroupSize candidates to row k. One group.
KERNEL void choose_pivot(int cols, int k, TILE(element, a), INDEX count,
                         TILE(const int, candidates), INDEX first_row, TILE(int, pivots)) {
  LOCAL_ARRAY real sizes[kGroupSize];
  LOCAL_ARRAY int places[kGroupSize];
  const int me = LOCAL_ID(0);
  const int row = AT(candidates, me < count ? me : 0, 0);
  const int chosen = FirstOfLargest(PivotSize(AT(a, row, k)), row, sizes, places);
  if (me < cols) {
    const element lower = AT(a, chosen, me);
    AT(a, chosen, me) = AT(a, k, me);
    AT(a, k, me) = lower;
  }
  if (me == 0) AT(pivots, k, 0) = (int)(first_row + chosen + 1);
}

// Makes `count` exchanges in kExchangeColumns columns a group. An exchange that names a row outside
// a is left out, and sets `fault`.
//
// Exchanges depend on each other, so making them in turn would leave one work-item to a column.
// Instead each work-item takes one of the rows that a batch names, follows the batch backwards to
// find where that row's contents come from, and all rows move at once.
KERNEL void exchange_rows(INDEX rows, INDEX cols, TILE(element, a), INDEX count, INDEX first_row,
                          int reverse, TILE(const int, pivots), TILE(int, fault)) {
  enum { kBatch = kGroupSize / 2, kNoRow = -1 };
  LOCAL_ARRAY INDEX named[kGroupSize];  // Exchange e is of the rows named[2e] and named[2e + 1].
  const int me = LOCAL_ID(0);
  const INDEX left = GROUP_ID(0) * kExchangeColumns;

  for (INDEX done = 0; done < count; done += kBatch) {
    const int batch = (int)Smaller(count - done, kBatch);
    INDEX target = kNoRow;
    if (me / 2 < batch) {
      const INDEX row = reverse ? count - 1 - (done + me / 2) : done + me / 2;
      const INDEX other = (INDEX)AT(pivots, row, 0) - 1 - first_row;
      if (row < rows && other >= 0 && other < rows) {
        target = me % 2 == 0 ? row : other;
      } else if (GROUP_ID(0) == 0) {
        AT(fault, 0, 0) = 1;  // Several may write, but all write the same.
      }
    }
    named[me] = target;
    BARRIER();

    INDEX source = target;
    bool moves = target != kNoRow;
    if (moves) {
      for (int e = batch - 1; e >= 0; --e) {
        const INDEX one = named[2 * e];
        const INDEX two = named[2 * e + 1];
        source = source == one ? two : source == two ? one : source;
        // Of the work-items that have the same row, the first moves it.
        if (e < me / 2 && (one == target || two == target)) moves = false;
      }
      if (source == target || (me % 2 == 1 && named[me - 1] == target)) moves = false;
    }
    element moving[kExchangeColumns];
    if (moves) {
#pragma unroll
      for (int j = 0; j < kExchangeColumns; ++j) {
        if (left + j < cols) moving[j] = AT(a, source, left + j);
      }
    }
    BARRIER();
    if (moves) {
#pragma unroll
      for (int j = 0; j < kExchangeColumns; ++j) {
        if (left + j < cols) AT(a, target, left + j) = moving[j];
      }
    }
    BARRIER();
  }
}
