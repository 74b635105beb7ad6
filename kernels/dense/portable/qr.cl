// The base of the QR recursion.

FUNCTION element Total(element value, LOCAL element* scratch) {
  return ReduceGroup(kSumOfParts, value, scratch);
}

// The calling work-item's part of Σ |scale x[i * stride]|², over [first, end).
FUNCTION element Squares(GLOBAL const element* x, INDEX stride, INDEX first, INDEX end,
                         real scale) {
  real sum = 0;
  for (INDEX i = first + LOCAL_ID(0); i < end; i += kGroupSize)
    sum += Square(Scaled(scale, x[i * stride]));
  return Make(sum, 0);
}

// x = (I - weight v vᴴ)ᴴ x, for columns of `rows` elements, v's first standing for 1. The whole
// group calls it. The first work-item has x[0], and each has every kGroupSize-th of the rest.
FUNCTION void ReflectColumn(GLOBAL const element* v, GLOBAL element* x, INDEX stride, INDEX rows,
                            element weight, LOCAL element* scratch) {
  const int me = LOCAL_ID(0);
  element overlap = me == 0 ? x[0] : Make(0, 0);
  for (INDEX i = 1 + me; i < rows; i += kGroupSize)
    overlap = Add(overlap, Mul(Conj(v[i * stride]), x[i * stride]));
  overlap = Mul(Conj(weight), Total(overlap, scratch));
  if (me == 0 && !IsZero(weight)) x[0] = Sub(x[0], overlap);
  for (INDEX i = 1 + me; i < rows && !IsZero(weight); i += kGroupSize)
    x[i * stride] = Sub(x[i * stride], Mul(v[i * stride], overlap));
}

// Reflects a few columns, one by one. One group. A column whose squares sum to less than
// `limits_re` is multiplied by `boost_re` first, and one above `limits_im` is divided by it.
KERNEL void factor_qr(CONDITION, INDEX rows, int cols, NUMBER(limits), NUMBER(boost),
                      TILE(element, a), TILE(element, tau)) {
  LOCAL_ARRAY element scratch[kGroupSize];
  const int me = LOCAL_ID(0);
  const int steps = IS_WANTED ? cols : 0;
  for (int k = 0; k < steps; ++k) {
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
    for (int j = k + 1; j < cols; ++j)
      ReflectColumn(&AT(a, k, k), &AT(a, k, j), a_row_stride, rows - k, weight, scratch);
    BARRIER();
  }
}

// The next two are factor_qr for columns that are too tall for one group, a launch of each for each
// column. Group g takes `height` of the rows below k. With x for its part of column k, and s for
// the largest of that, it writes to row g + 1 of `sums`: |x / s|² in column k, (x / s)ᴴ a in the
// later columns, and s in column `cols`. Row 0 receives row k of a.
KERNEL void measure_reflector(INDEX rows, int cols, int k, INDEX height, TILE(const element, a),
                              TILE(element, sums)) {
  LOCAL_ARRAY element scratch[kGroupSize];
  const int me = LOCAL_ID(0);
  const INDEX begin = k + 1 + GROUP_ID(0) * height, end = Smaller(begin + height, rows);
  element largest = Make(0, 0);
  for (INDEX i = begin + me; i < end; i += kGroupSize)
    largest = Combine(kLargest, largest, Make(Abs1(AT(a, i, k)), 0));
  largest = ReduceGroup(kLargest, largest, scratch);
  const real scale = IsZero(largest) ? 1 : Re(largest);
  for (int j = k; j < cols; ++j) {
    element sum = Make(0, 0);
    for (INDEX i = begin + me; i < end; i += kGroupSize) {
      const element x = Over(AT(a, i, k), scale);
      sum = Add(sum, Mul(Conj(x), j == k ? x : AT(a, i, j)));
    }
    sum = Total(sum, scratch);
    if (me == 0) AT(sums, GROUP_ID(0) + 1, j) = sum;
  }
  if (me == 0) AT(sums, GROUP_ID(0) + 1, cols) = largest;
  if (GROUP_ID(0) == 0 && me < cols) AT(sums, 0, me) = AT(a, k, me);
}

// Each of the `groups`, at most kGroupSize, finds the reflector from `sums` and applies it to its
// own rows.
KERNEL void apply_reflector(INDEX rows, int cols, int k, INDEX height, INDEX groups,
                            TILE(const element, sums), TILE(element, a), TILE(element, tau)) {
  LOCAL_ARRAY element scratch[kGroupSize];
  LOCAL_ARRAY element overlaps[kLanes];
  const int me = LOCAL_ID(0);
  const element size = me < groups ? AT(sums, me + 1, cols) : Make(0, 0);
  const real below = Re(ReduceGroup(kLargest, size, scratch));
  const real scale = Re(Combine(kLargest, Make(below, 0), Make(Abs1(AT(sums, 0, k)), 0)));
  const real share = Re(size) / scale;
  const element squares = me < groups ? Scaled(share * share, AT(sums, me + 1, k)) : Make(0, 0);
  const real tail = Re(Total(squares, scratch));

  const bool reflects = below != 0 || Im(AT(sums, 0, k)) != 0;
  const element head = Over(AT(sums, 0, k), scale);
  const real beta = -copysign(sqrt(tail + Square(head)), Re(head));
  const element divisor = Sub(head, Make(beta, 0));
  const element weight = reflects ? Over(divisor, -beta) : Make(0, 0);
  if (me > k && me < cols) {
    element sum = Make(0, 0);
    for (INDEX g = 1; g <= groups; ++g)
      sum = Add(sum, Scaled(Re(AT(sums, g, cols)) / scale, AT(sums, g, me)));
    overlaps[me] = Mul(Conj(weight), Add(AT(sums, 0, me), Div(sum, Conj(divisor))));
  }
  BARRIER();

  if (GROUP_ID(0) == 0 && me == k) AT(tau, k, 0) = weight;
  if (!reflects) return;
  if (GROUP_ID(0) == 0 && me >= k && me < cols)
    AT(a, k, me) = me == k ? Make(beta * scale, 0) : Sub(AT(a, k, me), overlaps[me]);
  const INDEX begin = k + 1 + GROUP_ID(0) * height, end = Smaller(begin + height, rows);
  for (INDEX i = begin + me; i < end; i += kGroupSize) {
    const element v = Div(Over(AT(a, i, k), scale), divisor);
    AT(a, i, k) = v;
    for (int j = k + 1; j < cols; ++j) AT(a, i, j) = Sub(AT(a, i, j), Mul(v, overlaps[j]));
  }
}
