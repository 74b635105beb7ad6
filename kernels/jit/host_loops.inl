// The loops that run a kernel on one core.

// Returns what `loop` does, or true if it jumps out at a fault.
template <bool kMayJump, typename Loop, typename... Arguments>
static inline bool hetd_catch(Loop loop, const hetd_Launch* launch, long from, long to,
                              void* result, hetd_Fault* fault, Arguments... arguments) {
  hetd_Escape escape;
  escape.fault = fault;
  if (kMayJump) {
    if (_setjmp(escape.entry) != 0) return true;
  }
  return loop(launch->box, from, to, launch->reduction, result, launch->windows, &escape,
              arguments...);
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

// For a short body with branches for checks, which does not vectorise.
template <typename Body>
static inline void hetd_unrolled_for(const hetd_Box& box, long from, long to, Body body) {
  hetd_rows(box, from, to, [=](long first, long end, long j, long k) {
    HETD_UNROLL
    for (long i = first; i < end; ++i) body(i, j, k);
  });
}

template <int kLanes, typename T, typename Combine>
static inline T hetd_merge(T* lanes, Combine combine) {
  for (int half = kLanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) lanes[lane] = combine(lanes[lane], lanes[lane + half]);
  }
  return lanes[0];
}

// Each lane takes every kLanes-th iteration of a row. The compiler can then use several vectors
// without reordering anything, so the result does not depend on their width.
template <int kLanes, typename T, typename Combine, typename Body>
static inline T hetd_fold(const hetd_Box& box, long from, long to, T identity, Combine combine,
                          Body body) {
  T lanes[kLanes], total = identity;
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = identity;
  hetd_rows(box, from, to, [&](long i, long end, long j, long k) {
    for (; i + kLanes <= end; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane)
        lanes[lane] = combine(lanes[lane], body(i + lane, j, k));
    }
    for (; i < end; ++i) total = combine(total, body(i, j, k));
  });
  return combine(total, hetd_merge<kLanes>(lanes, combine));
}

// A NaN wins both comparisons.
template <typename T>
static inline T hetd_combine(int reduction, T a, T b) {
  return reduction == 1 ? a + b : (reduction == 2 ? b < a : b > a) | (b != b) ? b : a;
}

// `*result` comes in as the reduction's identity.
template <int kLanes, typename T, typename Body>
static inline void hetd_reduce(const hetd_Box& box, long from, long to, int reduction, T* result,
                               Body body) {
  const auto fold = [&](auto combine) {
    *result = hetd_fold<kLanes>(box, from, to, *result, combine, body);
  };
  if (reduction == 1) {
    fold([](T a, T b) { return hetd_combine(1, a, b); });
  } else if (reduction == 2) {
    fold([](T a, T b) { return hetd_combine(2, a, b); });
  } else {
    fold([](T a, T b) { return hetd_combine(3, a, b); });
  }
}

// A sum of integers is exact. The high halves of longs are also added apart, in runs that are too
// short to overflow, and supply what the plain sum loses. So the loop still vectorises.
template <int kLanes, typename Body>
static inline void hetd_reduce(const hetd_Box& box, long from, long to, int reduction,
                               __int128* result, Body body) {
  typedef decltype(body(0, 0, 0)) T;
  if (reduction != 1) {
    T extreme = (T)*result;
    hetd_reduce<kLanes>(box, from, to, reduction == 2 ? 2 : 3, &extreme, body);
    *result = extreme;
    return;
  }
  __int128 total = 0;
  hetd_rows(box, from, to, [&](long i, long end, long j, long k) {
    while (i < end) {
      unsigned long wrapped = 0;
      long high = 0;
      for (const long stop = min(end, i + (1L << 30)); i < stop; ++i) {
        const long value = body(i, j, k);
        wrapped += value;
        high += sizeof(T) == 4 ? 0 : value >> 32;
      }
      total += (__int128)high * (1L << 32) + (long)(wrapped - ((unsigned long)high << 32));
    }
  });
  *result = total;
}

// With all its checks a kernel does not vectorise, so the loops below have one copy of it, and
// compile soon. They also give it the last index by which to find its windows, and change that as
// seldom as they can, so that the bounds are not computed again for each iteration.
template <int kDimensions, typename Visit>
static inline void hetd_checked_row(long i, long end, long j, long k, bool is_tiled, Visit visit) {
  while (i < end) {
    const long layer = kDimensions == 1 ? i : kDimensions == 2 ? j : k;
    const long stop = kDimensions == 1 && is_tiled ? i + 1 : end;
    do visit(i, layer);
    while (++i < stop);
  }
}

template <int kDimensions, typename Body>
static inline void hetd_checked_for(const hetd_Box& box, long from, long to, bool is_tiled,
                                    Body body) {
  hetd_rows(box, from, to, [=](long first, long end, long j, long k) {
    hetd_checked_row<kDimensions>(first, end, j, k, is_tiled,
                                  [=](long i, long layer) { body(i, j, k, layer); });
  });
}

template <int kLanes, typename T>
__attribute__((__noinline__, __cold__)) static T hetd_checked_merge(int reduction, T* lanes) {
  return hetd_merge<kLanes>(lanes, [=](T a, T b) { return hetd_combine(reduction, a, b); });
}

// In the order of hetd_fold, whose `total` is the last lane here.
template <int kDimensions, int kLanes, typename T, typename Body>
static inline void hetd_checked_reduce(const hetd_Box& box, long from, long to, int reduction,
                                       T* result, bool is_tiled, Body body) {
  T lanes[kLanes + 1];
  for (T& lane : lanes) lane = *result;
  hetd_rows(box, from, to, [&](long first, long end, long j, long k) {
    const long rest = end - (end - first) % kLanes;
    hetd_checked_row<kDimensions>(first, end, j, k, is_tiled, [&](long i, long layer) {
      T& lane = lanes[i < rest ? (i - first) & (kLanes - 1) : kLanes];
      lane = hetd_combine<T>(reduction, lane, body(i, j, k, layer));
    });
  });
  *result = hetd_combine(reduction, lanes[kLanes], hetd_checked_merge<kLanes>(reduction, lanes));
}
