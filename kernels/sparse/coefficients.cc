#include "kernels/sparse/coefficients.h"

namespace hetd::sparse {
namespace {

using ImaginaryPart = std::optional<Number>;

ImaginaryPart SumOf(ImaginaryPart a, ImaginaryPart b) { return a && b ? *a + *b : a ? a : b; }
ImaginaryPart ProductOf(ImaginaryPart a, ImaginaryPart b) {
  return a && b ? ImaginaryPart(*a * *b) : std::nullopt;
}
ImaginaryPart Negated(ImaginaryPart a) { return a ? ImaginaryPart(-*a) : std::nullopt; }

}  // namespace

Coefficient operator-(const Coefficient& a) { return {-a.real, Negated(a.imag)}; }
Coefficient operator+(const Coefficient& a, const Coefficient& b) {
  return {a.real + b.real, SumOf(a.imag, b.imag)};
}
Coefficient operator-(const Coefficient& a, const Coefficient& b) {
  return {a.real - b.real, SumOf(a.imag, Negated(b.imag))};
}

Coefficient operator*(const Coefficient& a, const Coefficient& b) {
  const Number real = a.real * b.real;
  const ImaginaryPart both = ProductOf(a.imag, b.imag), one = ProductOf(a.real, b.imag);
  return {both ? real - *both : real, SumOf(one, ProductOf(a.imag, b.real))};
}

Coefficient operator*(Number a, const Coefficient& b) { return Coefficient{a} * b; }

Coefficient operator/(const Coefficient& a, const Coefficient& b) {
  const Coefficient above = b.imag ? a * Conjugate(b) : a;
  const Number below = b.imag ? SquaredMagnitude(b) : b.real;
  return {above.real / below, above.imag ? ImaginaryPart(*above.imag / below) : std::nullopt};
}

Coefficient DivideOrZero(const Coefficient& a, Number b) {
  return {DivideOrZero(a.real, b), a.imag ? ImaginaryPart(DivideOrZero(*a.imag, b)) : std::nullopt};
}

Coefficient Conjugate(const Coefficient& a) { return {a.real, Negated(a.imag)}; }

Number SquaredMagnitude(const Coefficient& a) {
  const Number square = a.real * a.real;
  return a.imag ? square + *a.imag * *a.imag : square;
}

Number Gauge(const Coefficient& a) { return a.imag ? SquaredMagnitude(a) : a.real; }

CoefficientVariable::CoefficientVariable(Recorder& recorder) : real_(recorder.UnsetNumber()) {
  if (recorder.is_complex) imag_.emplace(recorder.UnsetNumber());
}

CoefficientVariable& CoefficientVariable::operator=(const Coefficient& value) {
  real_ = value.real;
  if (imag_) *imag_ = value.imag ? *value.imag : value.real.recorder->Constant(0);
  return *this;
}

CoefficientVariable::operator Coefficient() const {
  return {real_, imag_ ? ImaginaryPart(Number(*imag_)) : std::nullopt};
}

Direction Direction::Of(Vector x) {
  constexpr Map kTurn = {Recording::MapKind::kTurn};
  return {x, x.recorder->is_complex ? std::optional(kTurn * x) : std::nullopt};
}

DirectionVariable::DirectionVariable(Recorder& recorder) : x_(recorder.UnsetVector()) {
  if (recorder.is_complex) turned_.emplace(recorder.UnsetVector());
}

DirectionVariable& DirectionVariable::operator=(Combination value) {
  x_ = value;
  if (const std::optional<Vector> turned = Direction::Of(x_).turned; turned && turned_)
    *turned_ = *turned;
  return *this;
}

Coefficient Dot(const Direction& x, Vector y) {
  return {Dot(x.x, y), x.turned ? ImaginaryPart(Dot(*x.turned, y)) : std::nullopt};
}

void SetSum(VectorVariable& out, Vector y, const Coefficient& a, const Direction& x) {
  out = y + a.real * x.x;
  if (a.imag && x.turned) out += *a.imag * *x.turned;
}

void AddTo(const Solution& iterate, const Coefficient& a, const Direction& x) {
  iterate += a.real * x.x;
  if (a.imag && x.turned) iterate += *a.imag * *x.turned;
}

}  // namespace hetd::sparse
