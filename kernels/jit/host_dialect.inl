// The kernel dialect in the host's C++, and the loops that run a kernel on one core.
#include <float.h>
#include <limits.h>
#include <math.h>

#define KERNEL static inline
#define CONSTANT static const
#define FUNCTION static inline
#define INDEX long
#define IN(type) const type*
#define OUT(type) type*
#define INOUT(type) type*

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

// As in kernels/jit/entries.h.
struct hetd_Box {
  long first[3], end[3];
};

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

// Each lane takes every kLanes-th iteration of a row. The compiler can then use several vectors
// without reordering anything, so the result does not depend on their width.
template <typename T, typename Combine, typename Body>
static inline T hetd_fold(const hetd_Box& box, long from, long to, T identity, Combine combine, Body body) {
  constexpr int kLanes = 256 / sizeof(T);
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

// `*result` comes in as the reduction's identity. A NaN wins both comparisons.
template <typename T, typename Body>
static inline void hetd_reduce(const hetd_Box& box, long from, long to, int reduction, T* result, Body body) {
  if (reduction == 1) {
    *result = hetd_fold(box, from, to, *result, [](T a, T b) { return a + b; }, body);
  } else if (reduction == 2) {
    *result = hetd_fold(box, from, to, *result, [](T a, T b) { return (b < a) | (b != b) ? b : a; }, body);
  } else {
    *result = hetd_fold(box, from, to, *result, [](T a, T b) { return (b > a) | (b != b) ? b : a; }, body);
  }
}
