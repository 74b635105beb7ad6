// The kernel dialect in the host's C++.

// GCC would take the exit out of a loop in which any int overflows, and so its proved subscripts
// out of their arrays. Clang refuses this as an option.
#ifndef __clang__
#pragma GCC optimize("no-aggressive-loop-optimizations")
#endif

#include <float.h>
#include <limits.h>
#include <math.h>
#include <setjmp.h>

#define CONSTANT static const
#define FUNCTION static inline
#define GLOBAL
#define HETD_IN_TABLE
#define HETD_LITERAL(type) (type)

template <typename A, typename B>
static inline auto min(A a, B b) -> decltype(a + b) {
  return b < a ? b : a;
}
template <typename A, typename B>
static inline auto max(A a, B b) -> decltype(a + b) {
  return a < b ? b : a;
}

static inline int atomic_add(int* place, int value) {
  return __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
}
static inline long atomic_add(long* place, long value) {
  return __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
}
template <typename Real>
static inline Real atomic_add(Real* place, decltype(Real()) value) {
  Real seen, sum;
  __atomic_load(place, &seen, __ATOMIC_RELAXED);
  do {
    sum = seen + value;
  } while (
      !__atomic_compare_exchange(place, &seen, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return seen;
}

// As in kernels/jit/loop_values.h and entries.h.
struct hetd_Box {
  long first[3], end[3];
};
struct hetd_Fault {
  long kind, line, array, index, first, end;
};
struct hetd_Launch {
  hetd_Box box;
  void* const* arguments;
  const struct hetd_Window* windows;
  int reduction;
};

// A fault jumps straight back to the entry, so a check costs a comparison and a branch.
struct hetd_Escape {
  hetd_Fault* fault;
  jmp_buf entry;
};

// Its address stays inside the loop, so it lies in registers.
struct hetd_State {
  hetd_Escape* escape;
  unsigned long zero;  // The compiler does not know its value.
  // The bits that clamping has changed, in indices of each width.
  unsigned int_strays;
  unsigned long long_strays;
};

#define HETD_GOES_ON 1
#define HETD_AFTER_FAULT(statement)
#define HETD_HAS_ALL_CHECKS hetd_all
#define HETD_UNROLL _Pragma("GCC unroll 4")
#define HETD_HIDE(value) __asm__("" : "+r"(value))
#define HETD_IS_ZERO(value) (__builtin_constant_p(value) && value == 0)
// The check of a kClamped site. Where an int holds the index, a vector holds twice as many.
#define HETD_CLAMP(is_int, state, index, first, end, array, line)                                \
  (hetd_all ? hetd_inside(state, index, first, end, array, line)                                 \
   : is_int                                                                                      \
       ? hetd_clamp<int, unsigned>(index, min(end - 1, INT_MAX), state->zero, state->int_strays) \
       : hetd_clamp<long, unsigned long>(index, end - 1, state->zero, state->long_strays))

// `zero` hides the index, as HETD_HIDE would, but in a way that vectorises.
template <typename Index, typename Bits>
static inline int hetd_clamp(long* index, Bits last, Bits zero, Bits& strays) {
  const Bits wanted = (Bits)*index ^ zero, clamped = min(wanted, last);
  strays |= wanted ^ clamped;
  *index = (Index)clamped;
  return 1;
}

__attribute__((__noreturn__, __noinline__, __cold__)) static void hetd_escape(hetd_Escape* escape, int kind,
                                                                              long index,
                                                                              long first, long end,
                                                                              int array, int line) {
  *escape->fault = {kind, line, array, index, first, end};
  _longjmp(escape->entry, 1);
}
#define hetd_fail(state, ...) hetd_escape(state->escape, __VA_ARGS__)
