// What an iteration does to each element of its vectors `v`, for every back end. Each update fuses
// all that can be done between two sums. steering.cl says what the numbers `a` and `b` are.

FUNCTION void UpdateElement(int which, lanes a, lanes b, lanes* v, lanes* sums) {
  const real nothing = 0;
  const lanes zero = nothing;
  if (which == kMeasure) {
    sums[0] = sums[0] + Abs(v[kB]);
    return;
  }
  if (which == kClear) {
    v[kX] = zero;
    return;
  }
  if (which == kDirection) {
    v[kX] = Fma(a, v[kP], v[kX]);
    v[kP] = Fma(b, v[kP], v[kD] * v[kR]);
    return;
  }
  if (which == kSearch) {
    v[kP] = Fma(a, Fma(zero - b, v[kQ], v[kP]), v[kR]);
    v[kY] = v[kD] * v[kP];
    return;
  }

  // The others change the residual.
  if (which == kStartCg || which == kStartBicgstab) {
    sums[2] = Fma(a * v[kB], a * v[kB], sums[2]);
    v[kR] = v[kShadow] = a * (v[kB] - v[kQ]);
  } else {
    v[kR] = Fma(zero - a, which == kFullStep ? v[kT] : v[kQ], v[kR]);
    if (which != kResidual) v[kX] = Fma(b, v[kY], v[kX]);
  }
  v[kY] = v[kD] * v[kR];
  v[kP] = which == kStartCg ? v[kY] : v[kR];
  sums[0] = Fma(v[kR], v[kR], sums[0]);
  sums[1] = Fma(v[kR], which == kFullStep ? v[kShadow] : v[kY], sums[1]);
}
