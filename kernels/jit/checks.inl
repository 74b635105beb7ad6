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
typedef struct {
  long size, part, margin;
} hetd_Window;

// The bounds of an array for the iterations whose last index is k. Without `all`, it has been
// proved that they keep to their windows.
FUNCTION long hetd_window_first(int all, hetd_Window window, long k) {
  return all && HETD_RARELY(window.part != 0) ? hetd_greater(k * window.part - window.margin, 0) : 0;
}
FUNCTION long hetd_window_end(int all, hetd_Window window, long k) {
  const long end = (k + 1) * window.part + window.margin;
  return all && HETD_RARELY(window.part != 0) && end < window.size ? end : window.size;
}

// Each back end says what hetd_outside does.
FUNCTION int hetd_inside(hetd_State* state, long index, long first, long end, int array, int line) {
  HETD_HIDE(index);  // A compiler that assumes no overflow could otherwise drop the check.
  if ((unsigned long)index - first < (unsigned long)end - first) return 1;
  hetd_outside(state, index, first, end, array, line);
  return 0;
}
