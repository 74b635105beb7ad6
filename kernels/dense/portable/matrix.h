// Matrix products and triangular solves, over product.cl and solve.cl.
#pragma once

#include "absl/status/status.h"
#include "kernels/dense/portable/program.h"

namespace hetd::dense::portable {

// c = alpha a b + beta c, by the back end's BLAS if it has one. c may be empty.
absl::Status Gemm(const Program& program, double alpha, const PlacedTile& a, const PlacedTile& b,
                  double beta, const PlacedTile& c);

struct Triangle {
  bool upper;
  bool unit;
};

// b = t⁻¹ b. It substitutes, since inverting a diagonal can overflow. A unit triangle has no such
// risk, and goes to the back end's BLAS.
absl::Status Trsm(const Program& program, Triangle triangle, const PlacedTile& t,
                  const PlacedTile& b);

}  // namespace hetd::dense::portable
