// A reduction on a device, whose kernel returns HETD_RESULT. The reductions and the faults are
// numbered as in kernels/jit/loop_values.h. An array of results says how many bytes each has.

#ifdef HETD_HAS_INTEGER_RESULT

// Integers are added in 128 bits, so a sum is exact in any order.
typedef struct {
  unsigned long low;
  long high;
} hetd_Total;

FUNCTION hetd_Total hetd_total(long value) {
  const hetd_Total total = {(unsigned long)value, value >> 63};
  return total;
}

FUNCTION hetd_Total hetd_combine(int reduction, hetd_Total a, hetd_Total b) {
  if (reduction != 1) {
    return (reduction == 2 ? (long)b.low < (long)a.low : (long)b.low > (long)a.low) ? b : a;
  }
  a.low += b.low;
  a.high += b.high + (a.low < b.low);
  return a;
}

FUNCTION hetd_Total hetd_load(GLOBAL const char* place, int bytes) {
  if (bytes == 4) return hetd_total(*(GLOBAL const int*)place);
  hetd_Total total = hetd_total(*(GLOBAL const long*)place);
  if (bytes == 16) total.high = ((GLOBAL const long*)place)[1];
  return total;
}

FUNCTION void hetd_store(GLOBAL char* place, int bytes, hetd_Total total, GLOBAL long* ledger) {
  if (bytes == 4) {
    *(GLOBAL int*)place = (int)total.low;
  } else {
    *(GLOBAL long*)place = (long)total.low;
    if (bytes == 16) ((GLOBAL long*)place)[1] = total.high;
  }
  const hetd_Total kept = hetd_load(place, bytes);
  if ((kept.low != total.low || kept.high != total.high) && hetd_claim(ledger)) ledger[0] = 2;
}

#else

typedef HETD_RESULT hetd_Total;

FUNCTION hetd_Total hetd_total(HETD_RESULT value) { return value; }

// A NaN wins both comparisons.
FUNCTION hetd_Total hetd_combine(int reduction, hetd_Total a, hetd_Total b) {
  if (reduction == 1) return a + b;
  return (reduction == 2 ? b < a : b > a) || b != b ? b : a;
}

FUNCTION hetd_Total hetd_load(GLOBAL const char* place, int bytes) {
  return *(GLOBAL const hetd_Total*)place;
}

FUNCTION void hetd_store(GLOBAL char* place, int bytes, hetd_Total total, GLOBAL long* ledger) {
  *(GLOBAL hetd_Total*)place = total;
}

#endif

// Combines the group's values as a tree, and stores that at the group's own place in `results`.
FUNCTION void hetd_store_group(int reduction, hetd_Total value, LOCAL hetd_Total* shared,
                               GLOBAL char* results, int bytes, GLOBAL long* ledger) {
  const int me =
      (int)(LOCAL_ID(0) + HETD_GROUP_SIZE(0) * (LOCAL_ID(1) + HETD_GROUP_SIZE(1) * LOCAL_ID(2)));
  shared[me] = value;
  for (int width = HETD_GROUP_ITEMS / 2; width > 0; width /= 2) {
    BARRIER();
    if (me < width) shared[me] = hetd_combine(reduction, shared[me], shared[me + width]);
  }
  if (me == 0) {
    const long group = GROUP_ID(0) + HETD_GROUPS(0) * (GROUP_ID(1) + HETD_GROUPS(1) * GROUP_ID(2));
    hetd_store(results + group * bytes, bytes, shared[0], ledger);
  }
}

HETD_ENTRY void hetd_finish(long count, GLOBAL const char* values, long values_offset,
                            int value_bytes, GLOBAL long* ledger, int reduction,
                            HETD_RESULT identity, GLOBAL char* result, long result_offset,
                            int result_bytes) {
  LOCAL_ARRAY hetd_Total shared[HETD_GROUP_ITEMS];
  hetd_Total total = hetd_total(identity);
  for (long i = LOCAL_ID(0); i < count; i += HETD_GROUP_ITEMS) {
    total = hetd_combine(reduction, total,
                         hetd_load(values + values_offset + i * value_bytes, value_bytes));
  }
  hetd_store_group(reduction, total, shared, result + result_offset, result_bytes, ledger);
}
