// The stopping test's work on single elements, for every back end.

// Adds a term to a row of a product that is kRemainder or kMagnitudes. The first also gathers what
// each operation rounds away (Ogita, Rump and Oishi's Dot2). Its term comes from Fma, so that no
// compiler fuses it into the sum.
FUNCTION void AddTerm(int kind, lanes value, lanes x, lanes* sum, lanes* lost) {
  const real nothing = 0;
  if (kind == kMagnitudes) {
    *sum = Fma(Abs(value), Abs(x), *sum);
    return;
  }
  const lanes term = Fma(value, x, nothing), rest = *sum - term, taken = *sum - rest;
  *lost = *lost + (((*sum - (rest + taken)) + (taken - term)) - Fms(value, x, term));
  *sum = rest;
}

// Each comment begins with the vectors `v`, in order. Where one would divide by 0 it gives 0.
FUNCTION void ApplyPointwise(int which, lanes a, lanes b, lanes* v, lanes* sums) {
  const real nothing = 0, unit = 1;
  const lanes one = unit;
  if (which == kFill) {  // x
    v[0] = a;
  } else if (which == kAccumulate) {  // x, and what to add to it
    v[0] = v[0] + v[1];
  } else if (which == kInvert) {  // The inverse, and what to invert
    v[0] = IfAbove(v[1], nothing, one / v[1]);
  } else if (which == kMeasure) {  // x, w: the 1-norms of x and of w x, and x·x
    sums[0] = sums[0] + Abs(v[0]);
    sums[1] = sums[1] + Abs(v[1] * v[0]);
    sums[2] = Fma(v[0], v[0], sums[2]);
  } else if (which == kNorms) {  // r, d, w: of r / d, the squares times a and times b w; the 1-norm
    const lanes r = IfAbove(Abs(v[1]), nothing, v[0] / v[1]);
    const lanes plain = a * r, weighted = b * (v[2] * r);
    sums[0] = Fma(plain, plain, sums[0]);
    sums[1] = Fma(weighted, weighted, sums[1]);
    sums[2] = sums[2] + Abs(r);
  } else if (which == kOffset) {  // f, q, w: for fitting q to what a q leaves of f, with weights w
    const lanes rest = Fms(a, v[1], v[0]) * v[2] * b, q = v[2] * v[1];
    sums[0] = Fma(rest, rest, sums[0]);
    sums[1] = Fma(rest, q, sums[1]);
    sums[2] = Fma(q, q, sums[2]);
  } else if (which == kUncertainty) {  // u, x, r, w: that of x, in units of its rounding
    const real roundoff = sizeof(real) == 4 ? 5.96e-8f : 1.11e-16f;
    v[0] = Fma(a, Abs(v[1]) + Abs(v[3] * v[2]) / roundoff, b);
  } else {  // kPerturbation. f, w, r, |A| u: the error estimate's right-hand side, and its weights
    v[0] = Fma(a, Abs(v[2]) * b, v[3]);
    v[1] = IfAbove(v[0], nothing, one / v[0]);
  }
}
