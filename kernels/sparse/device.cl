// The entries for an accelerator, which follow updates.cl. A group is one part, and its work-items
// take every so many rows.

#define FOR_MY_ROWS(row, rows, parts) \
  for (INDEX row = GROUP_ID(0) * kPartRows + LOCAL_ID(0); row < (rows); row += (parts) * kPartRows)

// Adds up the group's sums as trees.
FUNCTION void StoreSums(const real* sums, LOCAL real* shared, GLOBAL real* out) {
  const int me = LOCAL_ID(0);
  for (int k = 0; k < kSums; ++k) shared[k * kPartRows + me] = sums[k];
  for (int width = kPartRows / 2; width > 0; width /= 2) {
    BARRIER();
    for (int k = 0; k < kSums && me < width; ++k) {
      shared[k * kPartRows + me] += shared[k * kPartRows + me + width];
    }
  }
  for (int k = 0; k < kSums && me == 0; ++k) out[GROUP_ID(0) * kSums + k] = shared[k * kPartRows];
}

#define ROW_TIMES(offset_type)                                                       \
  GLOBAL const offset_type* const offset = (GLOBAL const offset_type*)unit + lane;   \
  _Pragma("unroll 4") for (int step = 0; step < slice[2]; ++step) {                  \
    sum = Fma(value[(INDEX)step * kSlice], from[offset[(INDEX)step * kSlice]], sum); \
  }

// For the offsets, the values and `in`, the place is that of the matrix's first step or column. A
// tile whose place is negative is absent, from `against` on.
KERNEL void product(INDEX rows, INDEX parts, GLOBAL real* out, INDEX out_at,
                    GLOBAL const int* slices, INDEX slices_at, GLOBAL const int* offsets,
                    INDEX offsets_at, GLOBAL const real* values, INDEX values_at,
                    GLOBAL const real* in, INDEX in_at, GLOBAL real* totals, INDEX totals_at,
                    GLOBAL const real* against, INDEX against_at, GLOBAL const real* scales,
                    INDEX scales_at, GLOBAL const real* numbers, INDEX numbers_at) {
  LOCAL_ARRAY real shared[kSums * kPartRows];
  if (numbers_at >= 0 && numbers[numbers_at + kEnded] != 0) return;
  real sums[kSums];
  sums[0] = sums[1] = sums[2] = 0;  // libocloc makes invalid SPIR-V of an initialiser.
  FOR_MY_ROWS(row, rows, parts) {
    GLOBAL const int* const slice = slices + (slices_at + row / kSlice * kSliceWords);
    const int lane = (int)(row % kSlice);
    GLOBAL const real* const value = values + (values_at + (INDEX)slice[0] * kSlice + lane);
    GLOBAL const int* const unit = offsets + (offsets_at + (INDEX)slice[1] * kUnitWords);
    GLOBAL const real* const from = in + (in_at + slice[3]);
    real sum = 0;
    if (slice[4] - slice[3] < 1 << 16) {
      ROW_TIMES(unsigned short)
    } else {
      ROW_TIMES(int)
    }
    if (scales_at >= 0) sum *= scales[scales_at + row];
    out[out_at + row] = sum;
    if (against_at >= 0) sums[0] = Fma(sum, against[against_at + row], sums[0]);
    sums[1] = Fma(sum, sum, sums[1]);
  }
  StoreSums(sums, shared, totals + totals_at);
}

// kRemainder and kMagnitudes. They have an entry of their own, so as not to cost `product`
// registers.
KERNEL void careful_product(INDEX rows, INDEX parts, GLOBAL real* out, INDEX out_at,
                            GLOBAL const int* slices, INDEX slices_at, GLOBAL const int* offsets,
                            INDEX offsets_at, GLOBAL const real* values, INDEX values_at,
                            GLOBAL const real* in, INDEX in_at, GLOBAL real* totals,
                            INDEX totals_at, GLOBAL const real* against, INDEX against_at,
                            int kind) {
  FOR_MY_ROWS(row, rows, parts) {
    GLOBAL const int* const slice = slices + (slices_at + row / kSlice * kSliceWords);
    GLOBAL const real* const value = values + (values_at + (INDEX)slice[0] * kSlice);
    GLOBAL const int* const unit = offsets + (offsets_at + (INDEX)slice[1] * kUnitWords);
    const int is_narrow = slice[4] - slice[3] < 1 << 16;
    real sum = kind == kRemainder ? against[against_at + row] : 0, lost = 0;
    for (INDEX at = row % kSlice; at < (INDEX)slice[2] * kSlice; at += kSlice) {
      const int offset = is_narrow ? ((GLOBAL const unsigned short*)unit)[at] : unit[at];
      AddTerm(kind, value[at], in[in_at + slice[3] + offset], &sum, &lost);
    }
    out[out_at + row] = sum + lost;
  }
  if (LOCAL_ID(0) < kSums) totals[totals_at + GROUP_ID(0) * kSums + LOCAL_ID(0)] = 0;
}

#define VECTOR(k) GLOBAL real *v##k, INDEX at##k
#define EACH_VECTOR(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#define LOAD(k) v[k] = ((reads >> k) & 1) != 0 ? v##k[at##k + row] : 1;
#define STORE(k) \
  if ((writes >> k) & 1) v##k[at##k + row] = v[k];

KERNEL void update(INDEX rows, INDEX parts, int which, int reads, int writes, real a, real b,
                   GLOBAL real* totals, INDEX totals_at, VECTOR(0), VECTOR(1), VECTOR(2), VECTOR(3),
                   VECTOR(4), VECTOR(5), VECTOR(6), VECTOR(7), VECTOR(8),
                   GLOBAL const real* numbers, INDEX numbers_at) {
  LOCAL_ARRAY real shared[kSums * kPartRows];
  if (numbers_at >= 0) {
    if (numbers[numbers_at + kSkips] != 0) return;
    a = numbers[numbers_at + kNumberA];
    b = numbers[numbers_at + kNumberB];
  }
  real sums[kSums];
  sums[0] = sums[1] = sums[2] = 0;  // libocloc makes invalid SPIR-V of an initialiser.
  FOR_MY_ROWS(row, rows, parts) {
    real v[kVectors];
    EACH_VECTOR(LOAD)
    UpdateElement(which, a, b, v, sums);
    EACH_VECTOR(STORE)
  }
  StoreSums(sums, shared, totals + totals_at);
}
