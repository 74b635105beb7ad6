// A cycle's product on an accelerator: see product.h.
//
// kSlice work-items in a row take one row of each block of one slice, so they read adjacent values.
// Coarse levels have too few rows to fill a device, and long ones, so `ways` such teams share the
// steps. The places of u and v are negative if they are left out.

#define ADD_STEPS(offset_type)                                                                     \
  GLOBAL const offset_type* const offset = (GLOBAL const offset_type*)unit + lane;                 \
  if (width == 1) {                                                                                \
    _Pragma("unroll 4") for (int step = way; step < steps; step += ways) {                         \
      sum = Fma(value[step * stride], from[offset[(INDEX)step * kSlice]], sum);                    \
    }                                                                                              \
  } else {                                                                                         \
    for (int step = way; step < steps; step += ways) {                                             \
      GLOBAL const real* const x = from + (INDEX)offset[(INDEX)step * kSlice] * width;             \
      GLOBAL const real* const block = value + (INDEX)step * width * stride;                       \
      _Pragma("unroll 3") for (int c = 0; c < width; ++c) sum = Fma(block[c * stride], x[c], sum); \
    }                                                                                              \
  }

KERNEL void multiply(INDEX nodes, int height, int width, int ways, GLOBAL result* out, INDEX out_at,
                     GLOBAL const int* slices, INDEX slices_at, GLOBAL const int* offsets,
                     INDEX offsets_at, GLOBAL const real* values, INDEX values_at,
                     GLOBAL const real* in, INDEX in_at, GLOBAL const real* u, INDEX u_at,
                     GLOBAL const real* v, INDEX v_at, real alpha, real beta, real gamma,
                     result scale) {
  LOCAL_ARRAY real shared[kItems];
  const int me = LOCAL_ID(0), lane = me % kSlice, way = me / kSlice % ways;
  const unsigned int team =
      (unsigned int)GROUP_ID(0) * (kItems / kSlice / ways) + me / kSlice / ways;
  const INDEX index = team / (unsigned int)height, node = index * kSlice + lane;
  const int r = (int)(team % (unsigned int)height);
  real sum = 0;
  if (node < nodes) {
    GLOBAL const int* const slice = slices + (slices_at + index * kSliceWords);
    const INDEX stride = height * kSlice;
    const int steps = slice[2];
    GLOBAL const real* const value =
        values + (values_at + slice[0] * stride * width + r * kSlice + lane);
    GLOBAL const int* const unit = offsets + (offsets_at + (INDEX)slice[1] * kUnitWords);
    GLOBAL const real* const from = in + (in_at + (INDEX)slice[3] * width);
    if (slice[4] == kDiagonals) {
      _Pragma("unroll 4") for (int step = way; step < steps; step += ways) {
        sum = Fma(value[(INDEX)step * kSlice], from[unit[step] + lane], sum);
      }
    } else if (slice[4] == kNarrow) {
      ADD_STEPS(unsigned short)
    } else {
      ADD_STEPS(int)
    }
  }
  shared[me] = sum;
  BARRIER();
  if (node >= nodes || way > 0) return;
  for (int k = 1; k < ways; ++k) sum += shared[me + k * kSlice];
  const INDEX row = node * height + r;
  sum *= alpha;
  if (u_at >= 0) sum = Fma(beta, u[u_at + row], sum);
  if (v_at >= 0) sum = Fma(gamma, v[v_at + row], sum);
  out[out_at + row] = scale * (result)sum;
}
