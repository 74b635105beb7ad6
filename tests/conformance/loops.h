// Users' kernels that between them use every part of the dialect.
#pragma once

namespace hetd::conformance {

inline constexpr char kLoops[] = R"(
#define REAL float
typedef long count;

KERNEL void mark1(INDEX i, count pad, INOUT(int) x) { x[pad + i] += (int)(1 + i); }

KERNEL void mark3(INDEX i, INDEX j, INDEX k, count pad, int n, int m, INOUT(int) x) {
  const long at = i + n * (j + m * k);
  x[pad + at] += (int)(1 + at);
}

KERNEL REAL pick(INDEX i, IN(REAL) x) { return x[i]; }

KERNEL long weigh(INDEX i, INDEX j, long high) { return high + i - 3 * j; }

// The names of these two are taken in OpenCL C.
FUNCTION double mix(double a, double b) { return a * b; }
KERNEL double dot(INDEX i, double scale, IN(double) x, IN(double) y) {
  return scale * mix(x[i], y[i]);
}

KERNEL void tally(INDEX i, INOUT(int) a, INOUT(long) b, INOUT(float) c) {
  atomic_add(&a[i % 3], 1);
  atomic_add(&b[i % 3], i << 32);
  atomic_add(&c[i % 3], 0.5f);
}

KERNEL void scatter(INDEX i, IN(int) bin, int step, INOUT(int) a, INOUT(long) b, INOUT(float) c) {
  a[bin[i]] += step;
  if (i % 2 == 0) b[bin[i]]--;
  c[bin[i]] -= 0.5f;
}

typedef struct { int count; unsigned parts[2]; } Bin;
FUNCTION void bump(INOUT(int) p, long k) { p[k] += 1; }
KERNEL void deal(INDEX i, IN(int) bin, INOUT(int) bins, INOUT(int) mixed, OUT(int) places) {
  INOUT(Bin) own = (INOUT(Bin))bins + bin[i];
  places[own->count++] = 1;
  own->parts[i % 2] += 2, bump(mixed, i + 2);
  bump(mixed, bin[i]);
  if (bin[i] == 0) mixed[1] -= 1;
}

CONSTANT int kPrimes[3] = {2, 3, 5};
FUNCTION float first(IN(float) row) { return *row; }
KERNEL long rounds(INDEX i, IN(float) x) {
  IN(float) own = x + i;
  return kPrimes[i] * lround(first(own)) + lrint(fma(x[i], 2.0f, 1.0f)) + (long)scalbn(x[i], 3);
}

KERNEL void maths(INDEX i, float f, OUT(double) y, INOUT(double) total) {
  const double x = 0.25 * i;
  y[i] = sqrt(i) + pow(x, 2) + pow(f, 0.5) + fmax(f, x) + sinf(f) + exp(-x) * cos(M_PI * x) +
         min(i, 3) + max(x, 1) + abs((int)i - 5) + floor(x) + atan2(1, x) + (isnan(NAN) ? 1 : 0);
  atomic_add(total, x);
}

#define SQUARE(a) ((a) * (a))
#define NAMED(a, b) a##b
#if defined(SQUARE) && SQUARE(3) > 8
enum side { kLeft = -1, kMiddle, kRight };
#endif
typedef struct pair {
  int key;
  float parts[2];
} pair;
CONSTANT int kGrid[][3] = {{1, 2, 3}, 4, 5, 6};
CONSTANT pair kPairs[] = {{7, {0.5f, 1.5f}}, {.key = 9}};
FUNCTION void swap(int* a, int* b) {
  const int local = *a;
  *a = *b;
  *b = local;
}
FUNCTION pair twice(pair p) {
  return (pair){2 * p.key, {p.parts[0], p.parts[1]}};
}
FUNCTION int trace(int m[][2]) { return m[0][0] + m[1][1]; }
KERNEL void language(INDEX i, IN(float) x, OUT(int) y) {
  int a = 1, b = 2, m[2][2] = {{1, 2}, {3, 4}}, NAMED(ex, ponent), *flat = &m[0][0];
  OUT(int) out = y;
  swap(&a, &b);
  *out++ = 10 * a + b;
  *out++ = kGrid[1][i + 2] + sizeof kGrid / sizeof kGrid[0] + kLeft;
  pair own, *p = &own;
  *p = twice(kPairs[i]);
  *out++ = p->key + (int)(2 * p->parts[1]) + kPairs[1].key;
  *out++ = trace(m) + flat[1] + flat[0];
  frexp(x[1], &exponent);
  *out++ = exponent;
  union {
    float real;
    unsigned bits;
  } pun = {x[0]};
  *out++ = pun.bits >> 23;
  *out++ = ((IN(unsigned char))x)[3];
  float sum = 0;
  for (IN(float) at = x; at != x + 3; ++at) sum += *at;
  *out++ = (int)sum;
  switch (a) {
    case kRight:
      b = -5;
      break;
    case 2:
      b += 'a';
    default:
      ++b;
  }
#pragma unroll 2
  for (int k = 0; k < 2; ++k) b -= -k;
  do {
    b <<= 1;
  } while (b < 300);
  if (b > 0) goto last;
  b = 0;
last:
  out[0] = b - (a - 1) * SQUARE(a + 1);
  out[1] = (int)(out - y);
}

// Each of these reaches as far as its arguments say.
KERNEL void shift(INDEX i, long by, IN(int) x, OUT(int) y) { y[i + by] = x[i]; }
KERNEL int gather(INDEX i, IN(int) at, IN(int) x) { return x[at[i]]; }
FUNCTION void put(INOUT(int) row, int k) { row[k] = 7; }
KERNEL void reach(INDEX i, IN(int) how, INOUT(int) x, INOUT(int) y) {
  int own[4];
  own[0] = 0;
  const int k = how[1];
  if (how[0] == 0) put(x + 2, k);
  if (how[0] == 1) atomic_add(&y[k], 1);
  if (how[0] == 2) own[k] = 1;
  if (how[0] == 3) x[0] = 6 / kPrimes[k] + own[0];
  if (how[0] == 4) put(k % 2 ? x : y, k);
  if (how[0] == 5) {
    for (IN(int) p = x; *p != k;) ++p;
  }
}
KERNEL void add_rows(INDEX i, IN(int) starts, IN(int) at, IN(int) x, OUT(int) y) {
  IN(int) rest = at + 1;
  int sum = 0;
  for (int k = starts[i]; k < starts[i + 1]; ++k) sum += x[rest[k]];
  y[i] = sum;
}
// A compiler may take it that a square is not negative, and that a counter only grows.
KERNEL void overflow(INDEX i, int how, int n, IN(int) x, OUT(int) y) {
  const int own[4] = {1, 2, 3, 4};
  if (how == 0) y[0] = own[min(n * n, 3)];
  if (how == 1 && n > 0) {
    for (int k = 1; k < 4; k += n) y[0] += own[k];
  }
  if (how == 2) y[0] = own[min(x[0] * x[0], 3)];
  if (how == 3) y[0] = own[(((long)n << 32 & LONG_MAX) + (1L << 62)) / (1L << 61)];
}
)";

}  // namespace hetd::conformance
