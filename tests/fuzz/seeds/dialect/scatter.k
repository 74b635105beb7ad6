#if defined(WIDE) && WIDE > 1
#error unused
#endif
enum { kA = 1 << 2, kB };
typedef struct { float x, y; union { int whole; char bytes[4]; }; } Point;
KERNEL long rows(INDEX i, IN(int) start, IN(int) column, INOUT(long) counts) {
  Point p = {.y = 1.5f}, *q = &p;
  IN(int) row = column + start[i];
  for (int k = start[i]; k < start[i + 1]; k++) counts[column[k]] += (long)(&q->x)[k & 1];
  switch (*row++) {
    case kA: atomic_add(counts, sizeof(Point)); break;
    default: do { p.whole ^= min(i, kB); } while (p.bytes[0] > 0 && !*row);
  }
  return p.whole;
}
