// A method's coefficients, which are complex if its system is. A complex vector is in the real form
// of complex.h, and multiplying it by i is one more map. For a real system, these record nothing
// that plain Numbers would not.
#pragma once

#include <optional>

#include "kernels/sparse/method.h"

namespace hetd::sparse {

struct Coefficient {
  Number real;
  std::optional<Number> imag = {};  // Or else 0.
};

Coefficient operator-(const Coefficient& a);
Coefficient operator+(const Coefficient& a, const Coefficient& b);
Coefficient operator-(const Coefficient& a, const Coefficient& b);
Coefficient operator*(const Coefficient& a, const Coefficient& b);
Coefficient operator*(Number a, const Coefficient& b);
Coefficient operator/(const Coefficient& a, const Coefficient& b);
// 0 unless b is above 0.
Coefficient DivideOrZero(const Coefficient& a, Number b);
Coefficient Conjugate(const Coefficient& a);
Number SquaredMagnitude(const Coefficient& a);
// A number that is finite, or zero, just if `a` is.
Number Gauge(const Coefficient& a);

class CoefficientVariable {
 public:
  // The method must set it before it reads it.
  explicit CoefficientVariable(Recorder& recorder);
  CoefficientVariable(CoefficientVariable&&) noexcept = default;
  CoefficientVariable& operator=(const Coefficient& value);
  operator Coefficient() const;  // NOLINT(google-explicit-constructor)

 private:
  NumberVariable real_;
  std::optional<NumberVariable> imag_;
};

// A vector that coefficients can multiply.
struct Direction {
  static Direction Of(Vector x);

  Vector x;
  std::optional<Vector> turned;  // i x
};

class DirectionVariable {
 public:
  // The method must set it before it reads it.
  explicit DirectionVariable(Recorder& recorder);
  DirectionVariable(DirectionVariable&&) noexcept = default;
  DirectionVariable& operator=(Combination value);
  operator Direction() const { return {x_, turned_}; }  // NOLINT(google-explicit-constructor)

 private:
  VectorVariable x_;
  std::optional<VectorVariable> turned_;
};

// The first is conjugated.
Coefficient Dot(const Direction& x, Vector y);

// out = y + a x. `out` may be y or x.
void SetSum(VectorVariable& out, Vector y, const Coefficient& a, const Direction& x);
// The iterate += a x.
void AddTo(const Solution& iterate, const Coefficient& a, const Direction& x);

}  // namespace hetd::sparse
