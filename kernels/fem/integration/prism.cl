// A prism's integrals by sum factorisation, at half the arithmetic. It follows integrate.cl.
//
// φ = L H, with L on the triangle and H along ζ. So each level of three points gives four 3 x 3
// matrices on the triangle, by whether each side has H or H′, and those are spread along ζ. The
// triangle's slopes are 0 and ±1, and L is 1/6 + δ/2 at its points.
// NOLINTBEGIN(google-readability-casting,modernize-avoid-c-style-cast): this is C.

// Each takes entry `k` of the three points' hats. This is Σ c.
FUNCTION lanes LevelSum(const lanes* hats, int k) { return hats[k] + hats[20 + k] + hats[40 + k]; }

// Σ Lᵢ c
FUNCTION lanes WithValue(const lanes* hats, int k, int i) {
  return Fma(hats[20 * i + k], REAL(0.5), LevelSum(hats, k) * ((real)1 / 6));
}

// Σ Lᵢ Lⱼ c
FUNCTION lanes WithValues(const lanes* hats, int k, int i, int j) {
  const lanes base = WithValue(hats, k, i < j ? i : j) * ((real)1 / 6);
  return Fma(hats[20 * (i < j ? j : i) + k], (real)1 / (i == j ? 3 : 12), base);
}

// `sum` plus ∇Lᵢ · (x, y).
FUNCTION lanes PlusSlope(lanes sum, int i, lanes x, lanes y) {
  return i == 0 ? sum - (x + y) : sum + (i == 1 ? x : y);
}

// Entry (i, j) on the triangle. `a` and `b` are 0 for a side with H, and 3 for one with H′.
FUNCTION lanes OnTriangle(const lanes* hats, int a, int b, int i, int j) {
  lanes sum = WithValues(hats, 4 * a + b, i, j);
  if (a == 0) sum = PlusSlope(sum, i, WithValue(hats, 4 + b, j), WithValue(hats, 8 + b, j));
  if (b != 0) return sum;
  lanes along[2];
  UNROLLED
  for (int m = 0; m < 2; ++m) {
    along[m] = WithValue(hats, 4 * a + 1 + m, i);
    if (a == 0) along[m] = PlusSlope(along[m], i, LevelSum(hats, 5 + m), LevelSum(hats, 9 + m));
  }
  return PlusSlope(sum, j, along[0], along[1]);
}

// Hₘ times `value` and H′ₘ times `slope`; and the same as a term of a sum over the levels.
FUNCTION lanes Spread(int level, int m, lanes value, lanes slope) {
  return Fma(value, AlongAxis(level, m, 0), slope * AlongAxis(level, m, 1));
}
FUNCTION void SpreadInto(int level, int m, lanes value, lanes slope, lanes* sum) {
  *sum = level == 0 ? Spread(level, m, value, slope)
                    : Fma(value, AlongAxis(level, m, 0), Fma(slope, AlongAxis(level, m, 1), *sum));
}

// As Integrate.
FUNCTION lanes IntegrateByLevels(INPUTS, lanes* matrix, lanes* load) {
  const lanes zero = (real)0;
  lanes volume[3];
  volume[0] = volume[1] = zero;
  volume[2] = (real)1;
  UNROLLED
  for (int level = 0; level < 2; ++level) {
    lanes hats[3 * 20];
    UNROLLED
    for (int t = 0; t < 3; ++t) {
      AddToVolume(AtPoint(PASSED, 3 * level + t, hats + 20 * t), volume);
    }
    UNROLLED
    for (int k = 0; k < 9; ++k) {
      const int i = k / 3, j = k % 3;
      const lanes t00 = OnTriangle(hats, 0, 0, i, j), t03 = OnTriangle(hats, 0, 3, i, j);
      const lanes t30 = OnTriangle(hats, 3, 0, i, j), t33 = OnTriangle(hats, 3, 3, i, j);
      UNROLLED
      for (int mn = 0; mn < 4; ++mn) {
        const int m = mn / 2, n = mn % 2;
        SpreadInto(level, m, Spread(level, n, t00, t03), Spread(level, n, t30, t33),
                   matrix + 6 * (3 * m + i) + 3 * n + j);
      }
    }
    UNROLLED
    for (int node = 0; node < 6; ++node) {
      const int i = node % 3;
      SpreadInto(level, node / 3,
                 PlusSlope(WithValue(hats, 16, i), i, LevelSum(hats, 17), LevelSum(hats, 18)),
                 WithValue(hats, 19, i), load + node);
    }
  }
  return VolumeOf(volume);
}

FUNCTION lanes IntegrateInOrder(INPUTS, int order, lanes* matrix, lanes* load) {
  if (kNodes == 6 && order == kByLevels) return IntegrateByLevels(PASSED, matrix, load);
  return Integrate(PASSED, order == kByRows, matrix, load);
}
// NOLINTEND(google-readability-casting,modernize-avoid-c-style-cast)
