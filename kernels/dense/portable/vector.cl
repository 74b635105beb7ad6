// Element-wise operations and reductions.

// The operations of Mapping.
KERNEL void map(int mapping, BLOCKING, NUMBER(alpha), NUMBER(beta), TILE(element, x),
                TILE(element, y)) {
  const Share share = MY_SHARE;
  const element alpha = VALUE(alpha), beta = VALUE(beta);
  for (INDEX j = share.first_col; j < share.end_col; j += share.col_step) {
    for (INDEX i = share.first_row; i < share.end_row; i += share.row_step) {
      element out = alpha;
      switch (mapping) {
        case kCopy:
          out = GET(x, i, j);
          break;
        case kAxpy:
          out = Add(AT(y, i, j), Mul(alpha, GET(x, i, j)));
          break;
        case kScale:
          out = Times(alpha, AT(y, i, j));
          break;
        case kSwap:
          out = AT(x, i, j);
          AT(x, i, j) = AT(y, i, j);
          break;
        case kRotate:
          out = Sub(Mul(alpha, AT(y, i, j)), Mul(Conj(beta), AT(x, i, j)));
          AT(x, i, j) = Add(Mul(alpha, AT(x, i, j)), Mul(beta, AT(y, i, j)));
          break;
        case kTimes:
          out = Mul(GET(x, i, j), AT(y, i, j));
          break;
        case kRealPart:
          out = Make(Re(AT(y, i, j)), 0);
          break;
        case kUnitLower:
          out = i > j ? GET(x, i, j) : Make(i == j ? 1 : 0, 0);
          break;
        case kSign:
          if (IS_COMPLEX ? Modulus(AT(y, i, j)) > 0 : Re(AT(y, i, j)) < 0) {
            out = IS_COMPLEX ? Mul(alpha, Over(AT(y, i, j), Modulus(AT(y, i, j))))
                             : Scaled(-1, alpha);
          }
          break;
        case kAlternate:
          out = Scaled((1 + (real)i / (real)(rows > 1 ? rows - 1 : 1)) * (i % 2 == 0 ? 1 : -1),
                       alpha);
          break;
        case kHead:
        case kTail:
          // Veltkamp's split. The products are exact, so it holds whether or not they are fused.
          out = Scaled(8192, GET(x, i, j));
          out = Sub(Add(out, GET(x, i, j)), out);
          if (mapping == kTail) out = Sub(GET(x, i, j), out);
          break;
      }
      AT(y, i, j) = out;
    }
  }
}

// wide = narrow, or the reverse. Both are taken as their parts.
KERNEL void convert(int widens, BLOCKING, TILE(float, narrow), TILE(real, wide)) {
  enum { kParts = IS_COMPLEX + 1 };
  const Share share = MY_SHARE;
  for (INDEX j = share.first_col; j < share.end_col; j += share.col_step) {
    for (INDEX i = share.first_row; i < share.end_row; i += share.row_step) {
      GLOBAL float* low = narrow + kParts * (&AT(narrow, i, j) - narrow);
      GLOBAL real* high = wide + kParts * (&AT(wide, i, j) - wide);
      for (int part = 0; part < kParts; ++part) {
        const bool flips = part == 1 && (narrow_conjugated || wide_conjugated);
        if (widens) {
          high[part] = flips ? -low[part] : low[part];
        } else {
          low[part] = (float)(flips ? -high[part] : high[part]);
        }
      }
    }
  }
}

// Sums each block of x, or of x times y, into a row of `out`.
KERNEL void sum(int has_y, BLOCKING, TILE(const element, x), TILE(const element, y),
                TILE(element, out)) {
  LOCAL_ARRAY element scratch[kGroupSize];
  const Share share = MY_SHARE;
  element total = Make(0, 0);
  for (INDEX j = share.first_col; j < share.end_col; j += share.col_step) {
    for (INDEX i = share.first_row; i < share.end_row; i += share.row_step) {
      total = Add(total, has_y ? Mul(GET(x, i, j), GET(y, i, j)) : GET(x, i, j));
    }
  }
  total = ReduceLanes(kSumOfParts, total, kGroupSize, scratch);
  if (LOCAL_ID(0) == 0) AT(out, GROUP_ID(0), 0) = total;
}

// out(b, j) = the measure of column j over the b-th block of rows. A work-item has one column.
KERNEL void measure_columns(int measure, BLOCKING, TILE(const element, a), TILE(real, out)) {
  LOCAL_ARRAY element scratch[kGroupSize];
  const Share share = MY_SHARE;
  const INDEX j = share.first_col;
  const bool takes_modulus = measure == kSumOfModuli || measure == kLength;
  element total = Make(0, 0);
  if (j < cols) {
    for (INDEX i = share.first_row; i < share.end_row; i += share.row_step) {
      total = Combine(measure, total,
                      Make(takes_modulus ? Modulus(AT(a, i, j)) : Abs1(AT(a, i, j)), 0));
    }
  }
  total = ReduceLanes(measure, total, lanes_down, scratch);
  if (j < cols && share.first_row % block_rows == 0) {
    AT(out, share.first_row / block_rows, j) = Re(total);
  }
}

FUNCTION bool IsFinite(element x) { return isfinite(Re(x)) && isfinite(Im(x)); }

// How much `search` wants an element.
FUNCTION real Rank(int goal, element x) {
  if (goal == kArgmax) return PivotSize(x);
  return !IsFinite(x) || (goal == kNonzero ? IsZero(x) : Re(x) <= 0) ? 1 : 0;
}

// One round of Primitives::Argmax or FindBadPivot, among the first `count` rows of the column x, or
// among the ascending `candidates` of an earlier round. Each group takes kSearchLength of them, and
// names the first of the highest rank in its row of `out`. The last round writes the result.
KERNEL void search(int goal, TILE(const element, x), INDEX count, int has_candidates,
                   TILE(const int, candidates), int is_last, INDEX first, TILE(int, out)) {
  LOCAL_ARRAY real ranks[kGroupSize];
  LOCAL_ARRAY int places[kGroupSize];
  const INDEX begin = GROUP_ID(0) * kSearchLength, end = Smaller(begin + kSearchLength, count);
  real highest = -1;
  int place = 0;
  for (INDEX e = begin + LOCAL_ID(0); e < end; e += kGroupSize) {
    const int row = has_candidates ? AT(candidates, e, 0) : (int)e;
    const real rank = Rank(goal, AT(x, row, 0));
    if (rank > highest) {
      highest = rank;
      place = row;
    }
  }
  int result = FirstOfLargest(highest, place, ranks, places);
  if (LOCAL_ID(0) != 0) return;
  if (is_last && goal == kArgmax) {
    result = (int)(first + result);
  } else if (is_last) {
    result = ranks[0] == 0 ? 0 : IsFinite(AT(x, result, 0)) ? result + 1 : -result - 1;
  }
  AT(out, GROUP_ID(0), 0) = result;
}
