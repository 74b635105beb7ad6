// Steering on an accelerator, which follows steering.cl. One group loads the state and the partial
// sums, and those are added in the host's order.

KERNEL void steer(int first, int end, int opens_iteration, GLOBAL const real* partial,
                  INDEX partial_at, INDEX count, GLOBAL double* state, INDEX state_at,
                  INDEX state_size, GLOBAL real* numbers, INDEX numbers_at, INDEX number_count) {
  LOCAL_ARRAY real chunk[kChunk];
  LOCAL_ARRAY double s[kMaxDeviceState];
  const int me = LOCAL_ID(0);
  for (int k = me; k < state_size; k += kItems) s[k] = state[state_at + k];
  double total = 0;
  for (INDEX done = 0; done < count; done += kChunk) {
    const int size = count - done < kChunk ? (int)(count - done) : (int)kChunk;
    for (int i = me; i < size; i += kItems) chunk[i] = partial[partial_at + done + i];
    BARRIER();
    for (int i = me; i < size && me < kSums; i += kSums) total += chunk[i];
    BARRIER();
  }
  BARRIER();
  if (me < kSums) s[kLatestSums + me] = total;
  BARRIER();
  if (me == 0) Steer(first, end, opens_iteration, s);
  BARRIER();
  for (int k = me; k < number_count; k += kItems) {
    state[state_at + k] = s[k];
    numbers[numbers_at + k] = (real)s[k];
  }
}
