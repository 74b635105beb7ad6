// The kernel dialect in the host's C++, and the loops that run a kernel on one core.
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
  } while (!__atomic_compare_exchange(place, &seen, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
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
  const void* windows;
  int reduction;
};

// A fault jumps straight back to the entry, so a check costs a comparison and a branch.
struct hetd_State {
  hetd_Fault* fault;
  jmp_buf entry;
};

#define HETD_GOES_ON 1
#define HETD_AFTER_FAULT(statement)
#define HETD_RARELY(condition) __builtin_expect(condition, 0)
#define HETD_HIDE(value) __asm__("" : "+r"(value))

__attribute__((__noreturn__, __noinline__, __cold__)) static void hetd_outside(
    hetd_State* state, long index, long first, long end, int array, int line) {
  *state->fault = {1, line, array, index, first, end};
  _longjmp(state->entry, 1);
}

// Calls row(first i, end i, j, k) for the box's iterations [from, to).
template <typename Row>
static inline void hetd_rows(const hetd_Box& box, long from, long to, Row row) {
  const long width = box.end[0] - box.first[0], height = box.end[1] - box.first[1];
  long i = from % width, j = from / width % height, k = from / width / height;
  for (long left = to - from; left > 0; i = 0) {
    const long count = min(width - i, left);
    row(box.first[0] + i, box.first[0] + i + count, box.first[1] + j, box.first[2] + k);
    left -= count;
    if (++j == height) j = 0, ++k;
  }
}

template <typename Body>
static inline void hetd_for(const hetd_Box& box, long from, long to, Body body) {
  hetd_rows(box, from, to, [=](long first, long end, long j, long k) {
    for (long i = first; i < end; ++i) body(i, j, k);
  });
}

// For a short body with checks, which does not vectorise.
template <typename Body>
static inline void hetd_unrolled_for(const hetd_Box& box, long from, long to, Body body) {
  hetd_rows(box, from, to, [=](long first, long end, long j, long k) {
#pragma GCC unroll 4
    for (long i = first; i < end; ++i) body(i, j, k);
  });
}

// Each lane takes every kLanes-th iteration of a row. The compiler can then use several vectors
// without reordering anything, so the result does not depend on their width.
template <int kLanes, typename T, typename Combine, typename Body>
static inline T hetd_fold(const hetd_Box& box, long from, long to, T identity, Combine combine, Body body) {
  T lanes[kLanes], total = identity;
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = identity;
  hetd_rows(box, from, to, [&](long i, long end, long j, long k) {
    for (; i + kLanes <= end; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = combine(lanes[lane], body(i + lane, j, k));
    }
    for (; i < end; ++i) total = combine(total, body(i, j, k));
  });
  for (int half = kLanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) lanes[lane] = combine(lanes[lane], lanes[lane + half]);
  }
  return combine(total, lanes[0]);
}

// A NaN wins both comparisons.
template <typename T>
static inline T hetd_combine(int reduction, T a, T b) {
  return reduction == 1 ? a + b : (reduction == 2 ? b < a : b > a) | (b != b) ? b : a;
}

// `*result` comes in as the reduction's identity. A loop with checks does not vectorise, so one
// copy of it serves all the reductions, and compiles sooner.
template <int kLanes, bool kHasAllChecks, typename T, typename Body>
static inline void hetd_reduce(const hetd_Box& box, long from, long to, int reduction, T* result, Body body) {
  const auto fold = [&](auto combine) { *result = hetd_fold<kLanes>(box, from, to, *result, combine, body); };
  if (kHasAllChecks) {
    fold([=](T a, T b) { return hetd_combine(reduction, a, b); });
  } else if (reduction == 1) {
    fold([](T a, T b) { return hetd_combine(1, a, b); });
  } else if (reduction == 2) {
    fold([](T a, T b) { return hetd_combine(2, a, b); });
  } else {
    fold([](T a, T b) { return hetd_combine(3, a, b); });
  }
}

// A sum of integers is exact. The two halves of a long are added apart, in runs that are too short
// to overflow, so the loop still vectorises.
template <int kLanes, bool kHasAllChecks, typename Body>
static inline void hetd_reduce(const hetd_Box& box, long from, long to, int reduction, __int128* result, Body body) {
  typedef decltype(body(0, 0, 0)) T;
  if (reduction != 1) {
    T extreme = (T)*result;
    hetd_reduce<kLanes, kHasAllChecks>(box, from, to, reduction == 2 ? 2 : 3, &extreme, body);
    *result = extreme;
    return;
  }
  __int128 total = 0;
  hetd_rows(box, from, to, [&](long i, long end, long j, long k) {
    while (i < end) {
      long low = 0, high = 0;
      for (const long stop = min(end, i + (1L << 30)); i < stop; ++i) {
        const long value = body(i, j, k);
        low += sizeof(T) == 4 ? value : value & 0xffffffff;
        high += sizeof(T) == 4 ? 0 : value >> 32;
      }
      total += (__int128)high * (1L << 32) + low;
    }
  });
  *result = total;
}
