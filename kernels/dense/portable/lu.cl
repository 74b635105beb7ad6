// The base of the LU recursion, row exchanges, and the search for a bad pivot.

// Factors a few columns, one by one. One group. A bad pivot makes no index out of range.
KERNEL void factor_lu(INDEX rows, int cols, TILE(element, a), int pivoting, INDEX first_row,
                      TILE(int, pivots)) {
  LOCAL_ARRAY real sizes[kGroupSize];
  LOCAL_ARRAY int places[kGroupSize];
  LOCAL_ARRAY element pivot_row[kGroupSize];
  const int me = LOCAL_ID(0);

  for (int k = 0; k < cols; ++k) {
    const int chosen =
        FindLargest(&AT(a, 0, k), a_row_stride, k, pivoting ? rows : k + 1, sizes, places);
    if (me < cols) {
      pivot_row[me] = AT(a, chosen, me);
      AT(a, chosen, me) = AT(a, k, me);
      AT(a, k, me) = pivot_row[me];
    }
    BARRIER();

    const element pivot = pivot_row[k];
    if (me == 0 && pivoting) AT(pivots, k, 0) = (int)(first_row + chosen + 1);
    for (INDEX i = k + 1 + me; i < rows && !IsZero(pivot); i += kGroupSize) {
      const element multiplier =
          Div(AT(a, i, k), pivot);  // The reciprocal of a tiny one overflows.
      AT(a, i, k) = multiplier;
      for (int j = k + 1; j < cols; ++j)
        AT(a, i, j) = Sub(AT(a, i, j), Mul(multiplier, pivot_row[j]));
    }
    BARRIER();
  }
}

// Primitives::FindBadPivot. One group.
KERNEL void find_bad_pivot(INDEX n, int rule, TILE(const element, diagonal), TILE(int, info)) {
  LOCAL_ARRAY int firsts[kGroupSize];
  int first = 0;
  for (INDEX j = LOCAL_ID(0); j < n && first == 0; j += kGroupSize) {
    const element pivot = AT(diagonal, j, 0);
    if (rule == kNonzero ? IsZero(pivot) : Re(pivot) <= 0) first = (int)j + 1;
    if (!isfinite(Re(pivot)) || !isfinite(Im(pivot))) first = -(int)j - 1;
  }
  firsts[LOCAL_ID(0)] = first;
  BARRIER();
  if (LOCAL_ID(0) != 0) return;
  for (int i = 1; i < kGroupSize; ++i) {
    if (first == 0 || (firsts[i] != 0 && abs(firsts[i]) < abs(first))) first = firsts[i];
  }
  AT(info, 0, 0) = first;
}

// Follows a library's factorisation `lu`, and numbers the rows that it has `chosen` from first_row.
// Sets `fault` unless every pivot and its reciprocal are at least `least` in size, and every row is
// one of lu's.
KERNEL void adopt_pivots(INDEX rows, INDEX cols, TILE(const element, lu), NUMBER(least),
                         int pivoting, TILE(const int, chosen), INDEX first_row, TILE(int, pivots),
                         TILE(int, fault)) {
  const INDEX k = GROUP_ID(0) * kGroupSize + LOCAL_ID(0);
  if (k >= cols) return;
  const real size = Abs1(AT(lu, k, k));
  const INDEX row = pivoting ? AT(chosen, k, 0) : k + 1;
  if (!(size >= least_re && size * least_re <= 1 && row > k && row <= rows)) {
    AT(fault, 0, 0) = 1;
  } else if (pivoting) {
    AT(pivots, k, 0) = (int)(first_row + row);
  }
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
