// The mathematics of one quadrature point, for every kind of cell and every back end. `lanes` is
// `real` on an accelerator, and a vector of cells on the CPU. Ahead of this file come kDimension,
// REAL(literal), and these macros:
//
//   INPUTS, PASSED    Parameters and arguments that the next three can use.
//   SHAPE(q, a, i)    Dₐφᵢ in the reference cell, at point q.
//   EDGE(i, m)        Coordinate m of node i, less that of node 0.
//   COEFFICIENT(k)    C by rows, and then d.
//
// The coefficients are carried to the reference cell, where the derivatives are constants. With
// G = diag(1, ∂ξ/∂x), that gives Ĉ = w |J| G C Gᵀ and d̂ = w |J| G d.
// NOLINTBEGIN(google-readability-casting,modernize-avoid-c-style-cast): this is C.

FUNCTION lanes Dot3(const lanes* a, lanes x, lanes y, lanes z) {
  return Fma(a[2], z, Fma(a[1], y, a[0] * x));
}

// Sets `hat` to Ĉ and d̂ at a point of weight `w`, where j[a][m] is ∂xₘ/∂ξₐ. Returns w J, which is
// negative in a mirrored cell. It is 0 if the cell is flat there, to within rounding.
FUNCTION lanes ToReference(INPUTS, lanes j[3][3], real w, lanes* hat) {
  lanes cofactors[3][3], size[3];
  UNROLLED
  for (int a = 0; a < 3; ++a) size[a] = Abs(j[a][0]) + Abs(j[a][1]) + Abs(j[a][2]);
  // Each row's error goes with the size of the whole cell.
  const lanes across = size[0] + size[1];
  const lanes bound = kDimension == 2
                          ? across * across
                          : Fma(across, size[2], size[0] * size[1]) * (across + size[2]);
  const lanes rounding = bound * (sizeof(real) == 4 ? REAL(2e-7) : REAL(4e-16));
  UNROLLED
  for (int k = 0; k < 9; ++k) {
    const int a = (k / 3 + 1) % 3, b = (k / 3 + 2) % 3, m = (k + 1) % 3, n = (k + 2) % 3;
    cofactors[k / 3][k % 3] = Fms(j[a][m], j[b][n], j[a][n] * j[b][m]);
  }
  const lanes determinant = Dot3(cofactors[0], j[0][0], j[0][1], j[0][2]);
  const lanes weight = IfAbove(determinant, (real)0, 2 * w) - w;  // ±w
  const lanes volume = determinant * weight;
  const lanes inverse = (lanes)((real)1) / determinant;
  // From here on, the cofactors are w |J| ∂ξ/∂x.
  lanes g[3][3];
  UNROLLED
  for (int k = 0; k < 9; ++k) {
    g[k / 3][k % 3] = cofactors[k / 3][k % 3] * inverse;
    cofactors[k / 3][k % 3] = cofactors[k / 3][k % 3] * weight;
  }

  UNROLLED
  for (int a = 0; a < 4; ++a) {
    lanes row[5];  // Of w |J| G [C d].
    UNROLLED
    for (int b = 0; b < 5; ++b) {
      const int first = b < 4 ? b : 16, apart = b < 4 ? 4 : 1;
      row[b] = a == 0 ? volume * COEFFICIENT(first)
                      : Dot3(cofactors[(a + 2) % 3], COEFFICIENT(first + apart),
                             COEFFICIENT(first + 2 * apart), COEFFICIENT(first + 3 * apart));
    }
    hat[4 * a] = row[0];
    UNROLLED
    for (int b = 1; b < 4; ++b) hat[4 * a + b] = Dot3(g[b - 1], row[1], row[2], row[3]);
    hat[16 + a] = row[4];
  }
  return IfAbove(Abs(determinant), rounding, determinant * w);
}

// Adds what ToReference gave to `sums`: with its sign, without it, and whether none has been 0.
FUNCTION void AddToVolume(lanes part, lanes* sums) {
  sums[0] = sums[0] + part;
  sums[1] = sums[1] + Abs(part);
  sums[2] = IfAbove(Abs(part), (real)0, sums[2]);
}

// 0 if the cell is flat at a point, or tangled: its Jacobian changes sign.
FUNCTION lanes VolumeOf(const lanes* sums) {
  return IfAbove(sums[2], IfAbove(sums[1], Abs(sums[0]), sums[2]), sums[1]);
}
// NOLINTEND(google-readability-casting,modernize-avoid-c-style-cast)
