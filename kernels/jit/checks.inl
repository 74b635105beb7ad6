// What printed kernels use on every back end. kernels/jit/printer.h describes them.

// It points to base[at], and may reach from base[first] up to base[end]. `array` names it.
#define HETD_POINTER(name, element)                                                       \
  typedef element* name##_Bare;                                                           \
  typedef struct {                                                                        \
    name##_Bare base;                                                                     \
    long at, first, end;                                                                  \
    int array;                                                                            \
  } name;                                                                                 \
  FUNCTION name name##_make(name##_Bare base, long at, long first, long end, int array) { \
    const name made = {base, at, first, end, array};                                      \
    return made;                                                                          \
  }                                                                                       \
  FUNCTION name name##_add(name pointer, long count) {                                    \
    pointer.at += count;                                                                  \
    return pointer;                                                                       \
  }

FUNCTION long hetd_greater(long a, long b) { return a < b ? b : a; }
FUNCTION long hetd_floor_divide(long a, long b) { return a / b - (a % b < 0); }

// The pointer `p`, whose elements have `from` bytes, as one whose elements have `to` bytes.
// They are still numbered from the start of the array.
#define HETD_NEW_AT(p, from, to) hetd_floor_divide(p.at * from, to)
#define HETD_NEW_FIRST(p, from, to) \
  (HETD_NEW_AT(p, from, to) - hetd_floor_divide((p.at - p.first) * from, to))
#define HETD_NEW_END(p, from, to) \
  (HETD_NEW_AT(p, from, to) + hetd_floor_divide((p.end - p.at) * from, to))
#define HETD_RECOUNT(name, p, from, to)                                                          \
  name##_make((name##_Bare)(p.base + p.at) - HETD_NEW_AT(p, from, to), HETD_NEW_AT(p, from, to), \
              HETD_NEW_FIRST(p, from, to),                                                       \
              hetd_greater(HETD_NEW_FIRST(p, from, to), HETD_NEW_END(p, from, to)), p.array)

// As in kernels/jit/loop_values.h.
typedef struct hetd_Window {
  long size, part, margin;
} hetd_Window;

// The bounds of an array for the iterations whose last index is k. Without `all`, it has been
// proved that they keep to their windows.
FUNCTION long hetd_window_first(int all, hetd_Window window, long k) {
  return all ? hetd_greater(k * window.part - window.margin, 0) : 0;
}
FUNCTION long hetd_window_end(int all, hetd_Window window, long k) {
  const long end = (k + 1) * window.part + window.margin;
  return all && end < window.size ? end : window.size;
}

// `a` and `b` have no side effects, and `wraps` is a constant.
#define HETD_SIGNED(type, wraps, a, op, b) (wraps ? (type)((unsigned type)a op b) : a op b)

// As Fault::Kind.
#define HETD_OUTSIDE 1
#define HETD_ATOMIC_OVERFLOW 4

// Each back end says what hetd_fail does.
//
// A compiler takes it that nothing undefined happens, such as a shift that is too far. If it does,
// the compiler may drop a check, or compute one index for the check and another for the access. So
// both use the value that HETD_HIDE leaves, of which it knows nothing.
FUNCTION int hetd_inside(hetd_State* hetd_state, long* index, long first, long end, int array,
                         int line) {
  HETD_HIDE(*index);
  if ((unsigned long)*index - first < (unsigned long)end - first) return 1;
  hetd_fail(hetd_state, HETD_OUTSIDE, *index, first, end, array, line);
  return 0;
}

// Checks p[k] for each k in [from, to), which are hidden and not equal.
#define HETD_CHECK_RUN(p, from, to, line) \
  hetd_check_run(hetd_state, from, to, p.at, p.first, p.end, p.array, line)
FUNCTION void hetd_check_run(hetd_State* state, long from, long to, unsigned long at, long first,
                             long end, int array, int line) {
  if (from >= (long)(first - at) && to <= (long)(end - at)) return;
  const long index = at + from;
  hetd_fail(state, HETD_OUTSIDE, index < first ? index : hetd_greater(index, end), first, end, array, line);
}

// `term` has been added atomically to an integer that was `old`, and that holds up to `most`.
FUNCTION void hetd_check_sum(hetd_State* state, long old, long term, long most, long index,
                             int array, int line) {
  if (term > 0 ? old > most - term : old < -most - 1 - term)
    hetd_fail(state, HETD_ATOMIC_OVERFLOW, index, index, index + 1, array, line);
}
