// One cell's matrix and load, for every back end. `lanes` is `real` on an accelerator, and a vector
// of cells on the CPU. It follows shapes.cl, and these macros:
//
//   INPUTS, PASSED    Parameters and arguments that the next three can use.
//   SHAPE(q, a, i)    The value of Shape.
//   EDGE(i, m)        Coordinate m of node i, less that of node 0.
//   COEFFICIENT(k)    C by rows, and then d.
//   POINT_LOOP        Marks the loops over the quadrature points.
//
// The coefficients are carried to the reference cell, where the derivatives are constants and many
// are zero. With G = diag(1, ∂ξ/∂x), that gives Ĉ = w |J| G C Gᵀ and d̂ = w |J| G d.
// NOLINTBEGIN(google-readability-casting,modernize-avoid-c-style-cast): this is C.

// Σₐ Dₐφᵢ v[a * apart], added to `sum`.
FUNCTION lanes Tested(INPUTS, int q, int i, const lanes* v, int apart, lanes sum) {
  UNROLLED
  for (int a = 0; a < 4; ++a) {
    if (!Vanishes(a, i)) sum = Fma(v[a * apart], SHAPE(q, a, i), sum);
  }
  return sum;
}

FUNCTION lanes Dot3(const lanes* a, lanes x, lanes y, lanes z) {
  return Fma(a[2], z, Fma(a[1], y, a[0] * x));
}

// Sets `hat` to Ĉ and d̂ at a point, and returns w J, which is negative in a mirrored cell. It is 0
// if the cell is flat there, to within rounding.
FUNCTION lanes ToReference(INPUTS, int q, lanes* hat) {
  lanes j[3][3], cofactors[3][3];  // j[a][m] is ∂xₘ/∂ξₐ.
  lanes size[3];
  UNROLLED
  for (int a = 0; a < 3; ++a) {
    UNROLLED
    for (int m = 0; m < 3; ++m) {
      j[a][m] = (real)0;
      UNROLLED
      for (int i = 1; i < kNodes; ++i) {
        if (!Vanishes(a + 1, i)) j[a][m] = Fma(EDGE(i, m), SHAPE(q, a + 1, i), j[a][m]);
      }
    }
    size[a] = Abs(j[a][0]) + Abs(j[a][1]) + Abs(j[a][2]);
  }
  // Each row's error goes with the size of the whole cell.
  const lanes rounding = Fma(size[0] + size[1], size[2], size[0] * size[1]) *
                         (size[0] + size[1] + size[2]) *
                         (sizeof(real) == 4 ? REAL(2e-7) : REAL(4e-16));
  UNROLLED
  for (int k = 0; k < 9; ++k) {
    const int a = (k / 3 + 1) % 3, b = (k / 3 + 2) % 3, m = (k + 1) % 3, n = (k + 2) % 3;
    cofactors[k / 3][k % 3] = Fms(j[a][m], j[b][n], j[a][n] * j[b][m]);
  }
  const lanes determinant = Dot3(cofactors[0], j[0][0], j[0][1], j[0][2]);
  const lanes weight = IfAbove(determinant, (real)0, 2 * PointWeight()) - PointWeight();  // ±w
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
  return IfAbove(Abs(determinant), rounding, determinant * PointWeight());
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

// Adds one point's part to row `i` of the matrix, and to its load.
FUNCTION void AddToRow(INPUTS, int q, int i, const lanes* hat, lanes* row, lanes* load) {
  lanes tested[4];
  UNROLLED
  for (int b = 0; b < 4; ++b) tested[b] = Tested(PASSED, q, i, hat + b, 4, (real)0);
  UNROLLED
  for (int j = 0; j < kNodes; ++j) row[j] = Tested(PASSED, q, j, tested, 1, row[j]);
  *load = Tested(PASSED, q, i, hat + 16, 1, *load);
}

// Sets the matrix, by rows, and the load. Returns the volume, or 0 if the cell is tangled or flat.
// `by_rows` keeps every point's coefficients and one row's sums, and the other order the reverse.
FUNCTION lanes Integrate(INPUTS, int by_rows, lanes* matrix, lanes* load) {
  const lanes zero = (real)0;
  lanes volume[3];
  volume[0] = volume[1] = zero;
  volume[2] = (real)1;
  lanes hats[kNodes][20];
  UNROLLED
  for (int k = 0; k < kNodes * kNodes && !by_rows; ++k) matrix[k] = load[k % kNodes] = zero;
  // A tetrahedron's map is the same everywhere.
  if (kNodes == 4) AddToVolume(ToReference(PASSED, 0, hats[0]) * (real)4, volume);
  POINT_LOOP
  for (int q = 0; q < kNodes; ++q) {
    lanes* const hat = hats[by_rows && kNodes > 4 ? q : 0];
    if (kNodes > 4) AddToVolume(ToReference(PASSED, q, hat), volume);
    UNROLLED
    for (int i = 0; i < kNodes && !by_rows; ++i) {
      AddToRow(PASSED, q, i, hat, matrix + i * kNodes, load + i);
    }
  }
  UNROLLED
  for (int i = 0; i < kNodes && by_rows; ++i) {
    lanes row[kNodes], own = zero;
    UNROLLED
    for (int j = 0; j < kNodes; ++j) row[j] = zero;
    POINT_LOOP
    for (int q = 0; q < kNodes; ++q) AddToRow(PASSED, q, i, hats[kNodes > 4 ? q : 0], row, &own);
    UNROLLED
    for (int j = 0; j < kNodes; ++j) matrix[i * kNodes + j] = row[j];
    load[i] = own;
  }
  return VolumeOf(volume);
}
// NOLINTEND(google-readability-casting,modernize-avoid-c-style-cast)
