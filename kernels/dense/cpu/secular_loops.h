// The loops over the poles of a secular equation, 1 + Σ z(j)² / (p(j) - λ) = 0, compiled for each
// instruction set and chosen at run time. Each costs a division for each pole.
#pragma once

#include <cstdint>

namespace hetd::dense::cpu {

// Arrays of poles are read in whole multiples of this, and those of padding have z = 0.
inline constexpr int64_t kPoleMultiple = 8;

// For singular values p = d², and otherwise p = d.
struct Poles {
  // p(a) - p(b), with a small relative error.
  double Gap(double a, double b) const { return are_squared ? (a - b) * (a + b) : a - b; }

  const double* d;  // Ascending.
  const double* z;
  int64_t count;
  bool are_squared;
};

// λ = p(base) + offset, where `base` is the d of the nearest pole. In this form its distance from
// every pole is known to full precision, however small.
struct Root {
  double base;
  double offset;
};

struct SecularLoops {
  static const SecularLoops& Get();

  // The terms of the poles below the base and above it, and their derivatives.
  struct Sums {
    double below, below_slope, above, above_slope;
  };
  Sums (*sum)(const Poles& poles, Root at);

  // Sets squares[j] for j in [first, end) to the z(j)² for which `roots` are exact.
  void (*weigh)(const Poles& poles, const Root* roots, int64_t first, int64_t end, double* squares);

  // With x(j) = z(j) / (p(j) - λ): Σ x², Σ (d x)², and the products of x with two other vectors.
  struct Products {
    double squares, weighted_squares, with_one, with_other;
  };
  Products (*project)(const Poles& poles, Root root, const double* one, const double* other);

  // to[j - first] = scale x(j), times d(j) if `is_weighted`, for j in [first, end).
  void (*fill)(const Poles& poles, Root root, double scale, bool is_weighted, int64_t first,
               int64_t end, double* to);
};

}  // namespace hetd::dense::cpu
