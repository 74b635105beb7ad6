// The kernels of redo.h, besides factor_lu and factor_qr. Each returns at once unless its matrix is
// doubtful. All but factor_cholesky_panel take kRedoColumns columns a group, one after the other.

#define FOR_MY_COLUMNS(j, first, end)                  \
  for (INDEX j = (first) + GROUP_ID(0) * kRedoColumns; \
       j < Smaller((first) + (GROUP_ID(0) + 1) * kRedoColumns, end); ++j)

// x = t⁻¹ b by substitution.
KERNEL void substitute(CONDITION, INDEX n, INDEX cols, int upper, TILE(const element, t),
                       TILE(const element, b), TILE(element, x)) {
  if (!IS_WANTED) return;
  const int me = LOCAL_ID(0);
  FOR_MY_COLUMNS(j, 0, cols) {
    for (INDEX i = me; i < n; i += kGroupSize) AT(x, i, j) = AT(b, i, j);
    for (INDEX step = 0; step < n; ++step) {
      const INDEX k = upper ? n - 1 - step : step;
      BARRIER();
      if (me == 0) AT(x, k, j) = Div(AT(x, k, j), GET(t, k, k));
      BARRIER();
      for (INDEX i = (upper ? 0 : k + 1) + me; i < (upper ? k : n); i += kGroupSize)
        AT(x, i, j) = Sub(AT(x, i, j), Mul(GET(t, i, k), AT(x, k, j)));
    }
  }
}

// Follows factor_lu on the columns [first, end) of a: makes its exchanges in all the others, and
// eliminates it from those to its right.
KERNEL void update_lu(CONDITION, INDEX rows, INDEX cols, INDEX first, INDEX end, TILE(element, a),
                      int pivoting, INDEX first_row, TILE(const int, pivots)) {
  if (!IS_WANTED) return;
  const int me = LOCAL_ID(0);
  FOR_MY_COLUMNS(j, 0, cols) {
    for (INDEX k = first; k < end && me == 0 && pivoting && (j < first || j >= end); ++k) {
      const INDEX other = AT(pivots, k, 0) - 1 - first_row;
      const element lower = AT(a, other, j);
      AT(a, other, j) = AT(a, k, j);
      AT(a, k, j) = lower;
    }
    for (INDEX k = first; k < end && j >= end; ++k) {
      BARRIER();
      for (INDEX i = k + 1 + me; i < rows; i += kGroupSize)
        AT(a, i, j) = Sub(AT(a, i, j), Mul(AT(a, i, k), AT(a, k, j)));
    }
  }
}

// Subtracts the factored columns [first, end) from the lower part of column j.
FUNCTION void SubtractColumns(GLOBAL element* a, INDEX row_stride, INDEX col_stride, INDEX n,
                              INDEX first, INDEX end, INDEX j) {
  for (INDEX i = j + LOCAL_ID(0); i < n; i += kGroupSize) {
    element sum = Make(0, 0);
    for (INDEX k = first; k < end; ++k) {
      GLOBAL const element* column = a + k * col_stride;
      sum = Add(sum, Mul(column[i * row_stride], Conj(column[j * row_stride])));
    }
    a[i * row_stride + j * col_stride] = Sub(a[i * row_stride + j * col_stride], sum);
  }
}

// Factors the columns [first, end) of the square a, from which all earlier ones have been
// subtracted. One group.
KERNEL void factor_cholesky_panel(CONDITION, INDEX n, INDEX first, INDEX end, TILE(element, a)) {
  if (!IS_WANTED) return;
  for (INDEX j = first; j < end; ++j) {
    SubtractColumns(&AT(a, 0, 0), a_row_stride, a_col_stride, n, first, j, j);
    BARRIER();
    const real pivot = Re(AT(a, j, j));
    BARRIER();
    for (INDEX i = j + LOCAL_ID(0); i < n && pivot > 0; i += kGroupSize)
      AT(a, i, j) = i == j ? Make(sqrt(pivot), 0) : Over(AT(a, i, j), sqrt(pivot));
    BARRIER();
  }
}

// Subtracts them from the columns to their right.
KERNEL void update_cholesky(CONDITION, INDEX n, INDEX first, INDEX end, TILE(element, a)) {
  if (!IS_WANTED) return;
  FOR_MY_COLUMNS(j, end, n) {
    SubtractColumns(&AT(a, 0, 0), a_row_stride, a_col_stride, n, first, end, j);
  }
}

// Follows factor_qr on the columns [first, end) of a, and reflects those to their right.
KERNEL void update_qr(CONDITION, INDEX rows, INDEX cols, INDEX first, INDEX end, TILE(element, a),
                      TILE(const element, tau)) {
  LOCAL_ARRAY element scratch[kGroupSize];
  if (!IS_WANTED) return;
  FOR_MY_COLUMNS(j, end, cols) {
    for (INDEX k = first; k < end; ++k) {
      ReflectColumn(&AT(a, k, k), &AT(a, k, j), a_row_stride, rows - k, AT(tau, k, 0), scratch);
      BARRIER();
    }
  }
}
