// What goes round the calls of a vendor's library.

// addresses[i] = first + i * step
KERNEL void list_addresses(INDEX count, INDEX first, INDEX step, GLOBAL INDEX* addresses) {
  const INDEX i = GROUP_ID(0) * kGroupSize + LOCAL_ID(0);
  if (i < count) addresses[i] = first + i * step;
}

// Gives the column y the imaginary parts of beta x, for a real beta.
KERNEL void restore_imaginary(INDEX n, NUMBER(beta), TILE(const element, x), TILE(element, y)) {
  const INDEX i = GROUP_ID(0) * kGroupSize + LOCAL_ID(0);
  if (i < n) AT(y, i, 0) = Make(Re(AT(y, i, 0)), beta_re * Im(AT(x, i, 0)));
}

// Sets `doubtful` unless each element of the column `diagonal` is between the two `limits` in size,
// and is real if it must be.
KERNEL void check_diagonal(INDEX n, TILE(const element, diagonal), NUMBER(limits), int must_be_real,
                           TILE(int, doubtful)) {
  const INDEX k = GROUP_ID(0) * kGroupSize + LOCAL_ID(0);
  if (k >= n) return;
  const element value = AT(diagonal, k, 0);
  if (!(Abs1(value) >= limits_re && Abs1(value) <= limits_im) || (must_be_real && Im(value) != 0))
    AT(doubtful, 0, 0) = 1;  // Several may write, but all write the same.
}

// Numbers the rows that a library has `chosen` from first_row. Sets `doubtful` for one that is not
// among the rows that were left.
KERNEL void adopt_pivots(INDEX rows, INDEX cols, TILE(const int, chosen), INDEX first_row,
                         TILE(int, pivots), TILE(int, doubtful)) {
  const INDEX k = GROUP_ID(0) * kGroupSize + LOCAL_ID(0);
  if (k >= cols) return;
  const INDEX row = AT(chosen, k, 0);
  if (row > k && row <= rows) {
    AT(pivots, k, 0) = (int)(first_row + row);
  } else {
    AT(doubtful, 0, 0) = 1;
  }
}

// y = x within a Shape, in the matrices that are doubtful, or else in those that are not.
KERNEL void adopt(int if_doubtful, TILE(const int, doubtful), int shape, BLOCKING,
                  TILE(const element, x), TILE(element, y)) {
  if ((AT(doubtful, 0, 0) != 0) != (if_doubtful != 0)) return;
  const Share share = MY_SHARE;
  for (INDEX j = share.first_col; j < share.end_col; j += share.col_step) {
    for (INDEX i = share.first_row; i < share.end_row; i += share.row_step) {
      if (IsWithin(shape, i, j)) AT(y, i, j) = AT(x, i, j);
    }
  }
}
