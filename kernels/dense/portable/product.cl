// c = alpha a b + beta c, for an m × k matrix a and a k × n matrix b, within a Shape.

enum {
  kPatch = kGemmBlock / kLanes,  // A work-item keeps kPatch × kPatch sums in registers.
  kDepth = kLanes,               // The terms that are staged in local memory at a time.
  // Padded against bank conflicts, unless two stages would then pass the 32 KiB that all have.
  kStagePitch = kGemmBlock + (sizeof(element) < 16 ? 4 : 0),
};

FUNCTION bool IsWithin(int shape, INDEX i, INDEX j) {
  return (shape != kLowerPart || i >= j) && (shape != kUpperPart || i <= j);
}

FUNCTION void Accumulate(element alpha, element sum, element beta, GLOBAL element* c) {
  *c = IsZero(beta) ? Times(alpha, sum) : Add(Times(alpha, sum), Times(beta, *c));
}

// stage(i, p) = x(i, p) for a kGemmBlock × kDepth block, with zeros beyond `rows` and `cols`.
// Neighbouring work-items read along whichever axis is contiguous.
FUNCTION void Stage(GLOBAL const element* x, int conjugated, INDEX row_stride, INDEX col_stride,
                    INDEX rows, INDEX cols, LOCAL element* stage) {
  const int fast = LOCAL_ID(0) % kLanes;
  const int slow = LOCAL_ID(0) / kLanes;
  const int lane = row_stride == 1 ? fast : slow;
  const int p = row_stride == 1 ? slow : fast;
#pragma unroll
  for (int part = 0; part < kPatch; ++part) {
    const int i = lane + part * kLanes;
    stage[p * kStagePitch + i] =
        i < rows && p < cols ? ConjIf(conjugated, x[i * row_stride + p * col_stride]) : Make(0, 0);
  }
}

// A group computes a square block of c.
KERNEL void gemm(INDEX m, INDEX n, INDEX k, int shape, NUMBER(alpha), TILE(const element, a),
                 TILE(const element, b), NUMBER(beta), TILE(element, c)) {
  LOCAL_ARRAY element a_stage[kDepth * kStagePitch];
  LOCAL_ARRAY element b_stage[kDepth * kStagePitch];
  const INDEX blocks_down = (m + kGemmBlock - 1) / kGemmBlock;
  const INDEX top = GROUP_ID(0) % blocks_down * kGemmBlock;
  const INDEX left = GROUP_ID(0) / blocks_down * kGemmBlock;
  const int row = LOCAL_ID(0) % kLanes * kPatch;
  const int col = LOCAL_ID(0) / kLanes * kPatch;
  if ((shape == kLowerPart && top < left) || (shape == kUpperPart && top > left)) k = 0;

  // From an initialiser, libocloc makes a constant that it fails to declare in the SPIR-V.
  element sums[kPatch][kPatch];
#pragma unroll
  for (int i = 0; i < kPatch * kPatch; ++i) sums[i / kPatch][i % kPatch] = Make(0, 0);
  for (INDEX done = 0; done < k; done += kDepth) {
    Stage(&AT(a, top, done), a_conjugated, a_row_stride, a_col_stride, m - top, k - done, a_stage);
    Stage(&AT(b, done, left), b_conjugated, b_col_stride, b_row_stride, n - left, k - done,
          b_stage);
    BARRIER();
#pragma unroll
    for (int p = 0; p < kDepth; ++p) {
#pragma unroll
      for (int j = 0; j < kPatch; ++j) {
#pragma unroll
        for (int i = 0; i < kPatch; ++i) {
          sums[j][i] = Add(sums[j][i], Mul(a_stage[p * kStagePitch + row + i],
                                           b_stage[p * kStagePitch + col + j]));
        }
      }
    }
    BARRIER();
  }

#pragma unroll
  for (int j = 0; j < kPatch; ++j) {
#pragma unroll
    for (int i = 0; i < kPatch; ++i) {
      if (top + row + i < m && left + col + j < n &&
          IsWithin(shape, top + row + i, left + col + j)) {
        Accumulate(VALUE(alpha), sums[j][i], VALUE(beta), &AT(c, top + row + i, left + col + j));
      }
    }
  }
}

// For a c of few columns, where most of gemm's block would be padding. A group computes kLanes
// rows of one column, and kLanes work-items share the terms of each.
KERNEL void gemv(INDEX m, INDEX n, INDEX k, NUMBER(alpha), TILE(const element, a),
                 TILE(const element, b), NUMBER(beta), TILE(element, c)) {
  LOCAL_ARRAY element partial[kLanes][kLanes + 1];
  const INDEX top = GROUP_ID(0) / n * kLanes;
  const INDEX j = GROUP_ID(0) % n;
  const int me = LOCAL_ID(0);
  const int row = a_row_stride == 1 ? me % kLanes : me / kLanes;
  const int part = a_row_stride == 1 ? me / kLanes : me % kLanes;

  element sum = Make(0, 0);
  if (top + row < m) {
    for (INDEX p = part; p < k; p += kLanes) {
      sum = Add(sum, Mul(GET(a, top + row, p), GET(b, p, j)));
    }
  }
  partial[row][part] = sum;
  BARRIER();
  if (me < kLanes && top + me < m) {
    element total = Make(0, 0);
    for (int p = 0; p < kLanes; ++p) total = Add(total, partial[me][p]);
    Accumulate(VALUE(alpha), total, VALUE(beta), &AT(c, top + me, j));
  }
}

// c = alpha Σ x + beta c within a Shape, over `terms` matrices x that lie `step` elements apart. A
// work-item has one element of c.
KERNEL void accumulate(INDEX m, INDEX n, int shape, NUMBER(alpha), INDEX terms, INDEX step,
                       TILE(const element, x), NUMBER(beta), TILE(element, c)) {
  const INDEX place = GROUP_ID(0) * kGroupSize + LOCAL_ID(0), i = place % m, j = place / m;
  if (j >= n || !IsWithin(shape, i, j)) return;
  element sum = Make(0, 0);
  for (INDEX t = 0; t < terms; ++t) sum = Add(sum, (&AT(x, i, j))[t * step]);
  Accumulate(VALUE(alpha), sum, VALUE(beta), &AT(c, i, j));
}
