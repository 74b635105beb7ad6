// What an iteration does to each element of its vectors `v`, for every back end. Each update fuses
// all that can be done between two sums. steering.cl says what the numbers `a` and `b` are.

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

// The updates of the stopping test, in solver.cc. Where they divide by 0 they give 0.
FUNCTION void TestElement(int which, lanes a, lanes b, lanes* v, lanes* sums) {
  const real nothing = 0, unit = 1;
  const lanes one = unit;
  if (which == kFill) {
    v[kX] = a;
  } else if (which == kCorrect) {
    v[kX] = v[kX] + v[kP];
  } else if (which == kInvert) {
    v[kW] = IfAbove(v[kQ], nothing, one / v[kQ]);
  } else if (which == kMeasure) {
    sums[0] = sums[0] + Abs(v[kB]);
    sums[1] = sums[1] + Abs(v[kW] * v[kB]);
    sums[2] = Fma(v[kB], v[kB], sums[2]);
  } else if (which == kNorms) {  // Of r / d: times a, times b w, and as it is in the 1-norm.
    const lanes r = IfAbove(Abs(v[kD]), nothing, v[kR] / v[kD]);
    const lanes plain = a * r, weighted = b * (v[kW] * r);
    sums[0] = Fma(plain, plain, sums[0]);
    sums[1] = Fma(weighted, weighted, sums[1]);
    sums[2] = sums[2] + Abs(r);
  } else if (which == kOffset) {  // For fitting q to what a q leaves of the right-hand side.
    const lanes rest = Fms(a, v[kQ], v[kB]) * v[kW] * b, q = v[kW] * v[kQ];
    sums[0] = Fma(rest, rest, sums[0]);
    sums[1] = Fma(rest, q, sums[1]);
    sums[2] = Fma(q, q, sums[2]);
  } else if (which == kUncertainty) {  // Of x, in units of its rounding.
    const real roundoff = sizeof(real) == 4 ? 5.96e-8f : 1.11e-16f;
    v[kP] = Fma(a, Abs(v[kX]) + Abs(v[kW] * v[kR]) / roundoff, b);
  } else {  // kPerturbation: the error estimate's right-hand side, and its weights.
    v[kB] = Fma(a, Abs(v[kR]) * b, v[kQ]);
    v[kW] = IfAbove(v[kB], nothing, one / v[kB]);
  }
}

FUNCTION void UpdateElement(int which, lanes a, lanes b, lanes* v, lanes* sums) {
  const real nothing = 0;
  const lanes zero = nothing;
  if (which >= kFill) {
    TestElement(which, a, b, v, sums);
    return;
  }
  if (which == kDirection) {
    v[kX] = Fma(a, v[kP], v[kX]);
    v[kP] = Fma(b, v[kP], v[kD] * v[kR]);
    return;
  }
  if (which == kSearch) {
    v[kP] = Fma(a, Fma(zero - b, v[kQ], v[kP]), v[kR]);
    return;
  }

  // The others change the residual. BiCGStab's is the preconditioned one.
  if (which == kStartCg) {
    v[kR] = a * v[kR];
  } else if (which == kStartBicgstab) {
    v[kR] = v[kShadow] = a * (v[kD] * v[kR]);
  } else {
    if (which != kResidual) v[kX] = Fma(b, which == kFullStep ? v[kR] : v[kP], v[kX]);
    v[kR] = Fma(zero - a, which == kFullStep ? v[kT] : v[kQ], v[kR]);
  }
  v[kP] = which == kStartCg || which == kResidual ? v[kD] * v[kR] : v[kR];
  sums[0] = Fma(v[kR], v[kR], sums[0]);
  sums[1] = Fma(v[kR], which == kFullStep ? v[kShadow] : v[kP], sums[1]);
}
