// Steering on an accelerator, which follows steering.cl. One group loads the state and the partial
// sums, and adds those in the order of AddUp.

KERNEL void steer(int first, int end, int opens_iteration, GLOBAL const real* partial,
                  INDEX partial_at, INDEX count, GLOBAL double* state, INDEX state_at,
                  INDEX state_size, GLOBAL real* numbers, INDEX numbers_at, INDEX number_count) {
  LOCAL_ARRAY double subtotals[kItems];
  LOCAL_ARRAY double s[kMaxDeviceState];
  const int me = LOCAL_ID(0);
  for (int k = me; k < state_size; k += kItems) s[k] = state[state_at + k];
  double total = 0;
#pragma unroll 8
  for (INDEX i = me; i < count; i += kItems) total += partial[partial_at + i];
  subtotals[me] = total;
  BARRIER();
  if (me < kSums) {
#pragma unroll 8
    for (int i = me + kSums; i < kItems; i += kSums) total += subtotals[i];
    s[kLatestSums + me] = total;
  }
  BARRIER();
  if (me == 0) Steer(first, end, opens_iteration, s);
  BARRIER();
  for (int k = me; k < number_count; k += kItems) {
    state[state_at + k] = s[k];
    numbers[numbers_at + k] = (real)s[k];
  }
}
