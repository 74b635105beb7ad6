// Steering on an accelerator, which follows steering.cl. One group loads the partial sums, and they
// are added in the host's order.

KERNEL void steer(int next, GLOBAL const real* partial, INDEX partial_at, INDEX count,
                  GLOBAL double* state, INDEX state_at, GLOBAL real* numbers, INDEX numbers_at) {
  LOCAL_ARRAY real chunk[kChunk];
  LOCAL_ARRAY double totals[kSums];
  const int me = LOCAL_ID(0);
  double total = 0;
  for (INDEX first = 0; first < count; first += kChunk) {
    const int size = count - first < kChunk ? (int)(count - first) : (int)kChunk;
    for (int i = me; i < size; i += kItems) chunk[i] = partial[partial_at + first + i];
    BARRIER();
    for (int i = me; i < size && me < kSums; i += kSums) total += chunk[i];
    BARRIER();
  }
  if (me < kSums) totals[me] = total;
  BARRIER();
  if (me != 0) return;
  double sum[kSums], s[kFields];
  for (int k = 0; k < kSums; ++k) sum[k] = totals[k];
  for (int k = 0; k < kFields; ++k) s[k] = state[state_at + k];
  Steer(next, sum, s);
  for (int k = 0; k < kFields; ++k) state[state_at + k] = s[k];
  for (int k = 0; k < kNumbers; ++k) numbers[numbers_at + k] = (real)s[k];
}
