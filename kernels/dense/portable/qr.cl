// The base of the QR recursion.

// The sum of `value` over the group, which all get.
FUNCTION element Total(element value, LOCAL element* scratch) {
  ReduceLanes(kSumOfParts, value, kGroupSize, scratch);
  BARRIER();
  const element total = scratch[0];
  BARRIER();
  return total;
}

// The calling work-item's part of Σ |scale x[i * stride]|², over [first, end).
FUNCTION element Squares(GLOBAL const element* x, INDEX stride, INDEX first, INDEX end,
                         real scale) {
  real sum = 0;
  for (INDEX i = first + LOCAL_ID(0); i < end; i += kGroupSize)
    sum += Square(Scaled(scale, x[i * stride]));
  return Make(sum, 0);
}

// Reflects a few columns, one by one. One group. A column whose squares sum to less than
// `limits_re` is multiplied by `boost_re` first, and one above `limits_im` is divided by it.
KERNEL void factor_qr(INDEX rows, int cols, NUMBER(limits), NUMBER(boost), TILE(element, a),
                      TILE(element, tau)) {
  LOCAL_ARRAY element scratch[kGroupSize];
  const int me = LOCAL_ID(0);
  for (int k = 0; k < cols; ++k) {
    const real rough = Re(Total(Squares(&AT(a, 0, k), a_row_stride, k, rows, 1), scratch));
    const real scale = rough < limits_re ? boost_re : rough > limits_im ? 1 / boost_re : 1;
    const element head = Scaled(scale, AT(a, k, k));
    const real tail = Re(Total(Squares(&AT(a, 0, k), a_row_stride, k + 1, rows, scale), scratch));
    const bool reflects = tail != 0 || Im(head) != 0;
    const real beta = -copysign(sqrt(tail + Square(head)), Re(head));
    const element weight = reflects ? Over(Sub(Make(beta, 0), head), beta) : Make(0, 0);
    if (me == 0) AT(tau, k, 0) = weight;
    if (me == 0 && reflects) AT(a, k, k) = Make(beta / scale, 0);
    for (INDEX i = k + 1 + me; i < rows && reflects; i += kGroupSize) {
      AT(a, i, k) = Div(Scaled(scale, AT(a, i, k)), Sub(head, Make(beta, 0)));
    }
    // Within this loop, each row has one work-item.
    for (int j = k + 1; j < cols; ++j) {
      element overlap = me == 0 ? AT(a, k, j) : Make(0, 0);
      for (INDEX i = k + 1 + me; i < rows; i += kGroupSize) {
        overlap = Add(overlap, Mul(Conj(AT(a, i, k)), AT(a, i, j)));
      }
      overlap = Mul(Conj(weight), Total(overlap, scratch));
      if (me == 0 && reflects) AT(a, k, j) = Sub(AT(a, k, j), overlap);
      for (INDEX i = k + 1 + me; i < rows && reflects; i += kGroupSize) {
        AT(a, i, j) = Sub(AT(a, i, j), Mul(AT(a, i, k), overlap));
      }
    }
    BARRIER();
  }
}
