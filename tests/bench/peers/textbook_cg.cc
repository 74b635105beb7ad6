// CG with a parallel loop for each vector operation, the same loops as in calls_cg.cc. The
// benchmark compiles it for the machine.
#include <cstdint>

namespace textbook {
namespace {

double Dot(int64_t n, const double* x, const double* y) {
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (int64_t i = 0; i < n; ++i) sum += x[i] * y[i];
  return sum;
}

void Axpy(int64_t n, double alpha, const double* __restrict x, double* __restrict y) {
#pragma omp parallel for simd
  for (int64_t i = 0; i < n; ++i) y[i] += alpha * x[i];
}

void Xpby(int64_t n, const double* __restrict x, double beta, double* __restrict y) {
#pragma omp parallel for simd
  for (int64_t i = 0; i < n; ++i) y[i] = x[i] + beta * y[i];
}

// Whether it pays to gather a row into vectors depends on the processor.
void Multiply(int64_t n, const int* starts, const int* columns, const double* values,
              const double* x, double* __restrict y, bool gathers) {
#pragma omp parallel for
  for (int64_t i = 0; i < n; ++i) {
    double sum = 0;
    if (gathers) {
#pragma omp simd reduction(+ : sum)
      for (int k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * x[columns[k]];
    } else {
      // Left alone, GCC gathers here too, and then adds the lanes one by one.
#pragma omp simd simdlen(1) reduction(+ : sum)
      for (int k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * x[columns[k]];
    }
    y[i] = sum;
  }
}

}  // namespace

// Starts from x = 0. `work` holds three vectors.
extern "C" void TextbookCg(int64_t n, const int* starts, const int* columns, const double* values,
                           const double* b, double* x, double* work, int iterations, bool gathers) {
  double *const r = work, *const p = work + n, *const q = work + 2 * n;
#pragma omp parallel for simd
  for (int64_t i = 0; i < n; ++i) {
    x[i] = 0;
    r[i] = p[i] = b[i];
  }
  double rr = Dot(n, r, r);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    Multiply(n, starts, columns, values, p, q, gathers);
    const double alpha = rr / Dot(n, p, q), previous = rr;
    Axpy(n, alpha, p, x);
    Axpy(n, -alpha, q, r);
    rr = Dot(n, r, r);
    Xpby(n, r, rr / previous, p);
  }
}

}  // namespace textbook
