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
)";

}  // namespace hetd::conformance
