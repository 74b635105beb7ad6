// Plain CG round another library's product, with the vector operations fused as hetd's are. The
// benchmark compiles it for the machine.
#include <cstdint>

// Sets q = A p, and returns pᵀq.
using Product = double (*)(void* matrix, const double* p, double* q);

// Starts from x = 0. `work` holds three vectors.
extern "C" void FusedCg(int64_t n, Product product, void* matrix, const double* __restrict b,
                        double* __restrict x, double* work, int iterations) {
  double *const r = work, *const p = work + n, *const q = work + 2 * n;
  double rr = 0;
#pragma omp parallel for simd reduction(+ : rr)
  for (int64_t i = 0; i < n; ++i) {
    x[i] = 0;
    r[i] = p[i] = b[i];
    rr += b[i] * b[i];
  }
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const double alpha = rr / product(matrix, p, q), previous = rr;
    rr = 0;
#pragma omp parallel for simd reduction(+ : rr)
    for (int64_t i = 0; i < n; ++i) {
      r[i] -= alpha * q[i];
      rr += r[i] * r[i];
    }
    const double beta = rr / previous;
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; ++i) {
      x[i] += alpha * p[i];
      p[i] = r[i] + beta * p[i];
    }
  }
}
