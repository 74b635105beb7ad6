// The entries for an accelerator, which follow pointwise.cl. A group is one part, and its
// work-items take every so many rows.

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

// An argument that is a tile: its memory, and the place of its first element there. A tile that may
// be left out has a negative place if it is.
#define TILE(type, name) GLOBAL type *name, INDEX name##_at

// For the offsets, the values and `in`, the place is that of the matrix's first step or column.
#define PRODUCT_TILES                                                                           \
  TILE(real, out), TILE(const int, slices), TILE(const int, offsets), TILE(const real, values), \
      TILE(const real, in), TILE(const real, against)

KERNEL void product(INDEX rows, INDEX parts, PRODUCT_TILES, TILE(const real, scales),
                    TILE(real, totals), TILE(const real, flags), int skip_at) {
  LOCAL_ARRAY real shared[kSums * kPartRows];
  if (flags_at >= 0 && flags[flags_at + skip_at] != 0) return;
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
  if (totals_at < 0) return;
  StoreSums(sums, shared, totals + totals_at);
}

// kRemainder and kMagnitudes. They have an entry of their own, so as not to cost `product`
// registers.
KERNEL void careful_product(INDEX rows, INDEX parts, PRODUCT_TILES, int kind) {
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
}

// A pass has arguments for every update and inner product that it might make, so that it indexes
// nothing by a variable. What one writes and the next reads comes from the cache.
#define INPUT(name) TILE(const real, name), int name##_is_scaled
#define VALUE(name) (name##_is_scaled != 0 ? d * name[name##_at + row] : name[name##_at + row])
#define UPDATE(k) TILE(real, out##k), real factor##k, int factor_at##k, INPUT(x##k), INPUT(y##k)
#define DOT(k) INPUT(left##k), INPUT(right##k)
#define FOR_THREE(X) X(0) X(1) X(2)
#define FIND_FACTOR(k) \
  if (factor_at##k >= 0) factor##k = numbers[numbers_at + factor_at##k];
#define MAKE_UPDATE(k)                                               \
  if (k < updates) {                                                 \
    const real addend = y##k##_at >= 0 ? VALUE(y##k) : 0;            \
    out##k[out##k##_at + row] = Fma(factor##k, VALUE(x##k), addend); \
  }
#define MAKE_DOT(k) \
  if (k < dots) sums[k] = Fma(VALUE(left##k), VALUE(right##k), sums[k]);

KERNEL void fused_pass(INDEX rows, INDEX parts, TILE(const real, diagonal), TILE(real, totals),
                       TILE(const real, numbers), int skip_at, int updates, int dots, UPDATE(0),
                       UPDATE(1), UPDATE(2), DOT(0), DOT(1), DOT(2)) {
  LOCAL_ARRAY real shared[kSums * kPartRows];
  if (skip_at >= 0 && numbers[numbers_at + skip_at] != 0) return;
  FOR_THREE(FIND_FACTOR)
  real sums[kSums];
  sums[0] = sums[1] = sums[2] = 0;  // libocloc makes invalid SPIR-V of an initialiser.
  FOR_MY_ROWS(row, rows, parts) {
    const real d = diagonal_at >= 0 ? diagonal[diagonal_at + row] : 1;
    FOR_THREE(MAKE_UPDATE)
    FOR_THREE(MAKE_DOT)
  }
  if (dots == 0) return;
  StoreSums(sums, shared, totals + totals_at);
}

#define FOR_FOUR(X) X(0) X(1) X(2) X(3)
#define LOAD(k) v[k] = ((reads >> k) & 1) != 0 && v##k##_at >= 0 ? v##k[v##k##_at + row] : 1;
#define STORE(k) \
  if ((writes >> k) & 1) v##k[v##k##_at + row] = v[k];

KERNEL void pointwise(INDEX rows, INDEX parts, TILE(real, v0), TILE(real, v1), TILE(real, v2),
                      TILE(real, v3), TILE(real, totals), int which, int reads, int writes, real a,
                      real b) {
  LOCAL_ARRAY real shared[kSums * kPartRows];
  real sums[kSums];
  sums[0] = sums[1] = sums[2] = 0;  // libocloc makes invalid SPIR-V of an initialiser.
  FOR_MY_ROWS(row, rows, parts) {
    real v[kPointwiseVectors];
    FOR_FOUR(LOAD)
    ApplyPointwise(which, a, b, v, sums);
    FOR_FOUR(STORE)
  }
  StoreSums(sums, shared, totals + totals_at);
}
