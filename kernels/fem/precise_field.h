// Values at nodes, in twice the precision of f64.
//
// A flux or a stress comes from the differences between neighbours. In a good conductor or a stiff
// body, those may lie below the last digit of the values themselves.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace hetd::fem {

// The sum of its members, of which `high` is the nearest f64.
struct DoubleDouble {
  // These two are exact.
  static DoubleDouble Sum(double a, double b) {
    const double high = a + b, from_b = high - a;
    return {high, (a - (high - from_b)) + (b - from_b)};
  }
  static DoubleDouble Product(double a, double b) { return {a * b, std::fma(a, b, -(a * b))}; }

  DoubleDouble operator+(const DoubleDouble& other) const {
    const DoubleDouble sum = Sum(high, other.high);
    return Sum(sum.high, sum.low + (low + other.low));
  }
  DoubleDouble operator-(const DoubleDouble& other) const {
    return *this + DoubleDouble{-other.high, -other.low};
  }
  DoubleDouble operator*(double factor) const {
    const DoubleDouble product = Product(high, factor);
    return Sum(product.high, product.low + low * factor);
  }

  double high = 0, low = 0;
};

struct PreciseField {
  static PreciseField Zeros(int64_t size) {
    return {std::vector<double>(size), std::vector<double>(size)};
  }

  int64_t size() const { return std::ssize(values); }
  DoubleDouble operator[](int64_t i) const { return {values[i], remainders[i]}; }
  void Set(int64_t i, const DoubleDouble& value) {
    values[i] = value.high;
    remainders[i] = value.low;
  }
  // Element `to` less element `from`.
  double Rise(int64_t from, int64_t to) const {
    return (values[to] - values[from]) + (remainders[to] - remainders[from]);
  }

  std::vector<double> values;
  std::vector<double> remainders;  // What rounding has taken from each.
};

}  // namespace hetd::fem
