// Arithmetic that reads alike for real and complex elements. Ahead of this file come the back end's
// prelude, `real`, IS_COMPLEX, and the names of constants.h and operations.h.

#if IS_COMPLEX
typedef struct {
  real re, im;
} element;

FUNCTION element Make(real re, real im) {
  element x;
  x.re = re;
  x.im = im;
  return x;
}
FUNCTION real Re(element x) { return x.re; }
FUNCTION real Im(element x) { return x.im; }
FUNCTION element Mul(element a, element b) {
  return Make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}
// Scaled, so that no square overflows or underflows.
FUNCTION element Div(element a, element b) {
  const real size = fmax(fabs(b.re), fabs(b.im));
  const element c = Make(b.re / size, -b.im / size);
  const element product = Mul(Make(a.re / size, a.im / size), c);
  const real square = c.re * c.re + c.im * c.im;
  return Make(product.re / square, product.im / square);
}
FUNCTION real Abs1(element x) { return fabs(x.re) + fabs(x.im); }
#else
typedef real element;

FUNCTION element Make(real re, real im) { return re; }
FUNCTION real Re(element x) { return x; }
FUNCTION real Im(element x) { return 0; }
FUNCTION element Mul(element a, element b) { return a * b; }
FUNCTION element Div(element a, element b) { return a / b; }
FUNCTION real Abs1(element x) { return fabs(x); }
#endif

FUNCTION element Add(element a, element b) { return Make(Re(a) + Re(b), Im(a) + Im(b)); }
FUNCTION element Sub(element a, element b) { return Make(Re(a) - Re(b), Im(a) - Im(b)); }
FUNCTION element Scaled(real a, element x) { return Make(a * Re(x), a * Im(x)); }
FUNCTION element Over(element x, real a) { return Make(Re(x) / a, Im(x) / a); }
FUNCTION element Conj(element x) { return Make(Re(x), -Im(x)); }
FUNCTION element ConjIf(int conjugated, element x) { return conjugated ? Conj(x) : x; }
FUNCTION bool IsZero(element x) { return Re(x) == 0 && Im(x) == 0; }
// A real factor leaves an infinite part as it is.
FUNCTION element Times(element factor, element x) {
  return Im(factor) == 0 ? Scaled(Re(factor), x) : Mul(factor, x);
}
FUNCTION real Square(element x) { return Re(x) * Re(x) + Im(x) * Im(x); }

// √(a² + b²), for a and b that are not negative.
FUNCTION real Hypotenuse(real a, real b) {
  const real larger = a > b ? a : b, ratio = (a > b ? b : a) / larger;
  return ratio <= 1 ? larger * sqrt(1 + ratio * ratio) : a + b;
}
FUNCTION real Modulus(element x) {
  return IS_COMPLEX ? Hypotenuse(fabs(Re(x)), fabs(Im(x))) : Abs1(x);
}
