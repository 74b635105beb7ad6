// Arithmetic that reads alike for real and complex elements. Ahead of this file come the back end's
// prelude, `real`, IS_COMPLEX, and the names of constants.h and operations.h.

#if IS_COMPLEX
#if defined(__OPENCL_VERSION__) && defined(__clang__)
// PoCL 3.1 crashes as it inlines functions that pass a struct of two doubles.
typedef real element __attribute__((ext_vector_type(2)));
#else
typedef struct {
  real x, y;
} element;
#endif

FUNCTION element Make(real re, real im) {
  element z;
  z.x = re;
  z.y = im;
  return z;
}
FUNCTION real Re(element z) { return z.x; }
FUNCTION real Im(element z) { return z.y; }
FUNCTION element Mul(element a, element b) {
  return Make(Re(a) * Re(b) - Im(a) * Im(b), Re(a) * Im(b) + Im(a) * Re(b));
}
// Scaled, so that no square overflows or underflows.
FUNCTION element Div(element a, element b) {
  const real size = fmax(fabs(Re(b)), fabs(Im(b)));
  const element c = Make(Re(b) / size, -Im(b) / size);
  const element product = Mul(Make(Re(a) / size, Im(a) / size), c);
  const real square = Re(c) * Re(c) + Im(c) * Im(c);
  return Make(Re(product) / square, Im(product) / square);
}
FUNCTION real Abs1(element x) { return fabs(Re(x)) + fabs(Im(x)); }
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
