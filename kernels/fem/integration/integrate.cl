// The matrix and load of a linear tetrahedron, prism or hexahedron, unrolled so that the shape
// functions' zeros drop out. It follows shapes.cl and reference.cl, and the macro POINT_LOOP, which
// marks the loops over the quadrature points.
// NOLINTBEGIN(google-readability-casting,modernize-avoid-c-style-cast): this is C.

// Σₐ Dₐφᵢ v[a * apart], added to `sum`.
FUNCTION lanes Tested(INPUTS, int q, int i, const lanes* v, int apart, lanes sum) {
  UNROLLED
  for (int a = 0; a < 4; ++a) {
    if (!Vanishes(a, i)) sum = Fma(v[a * apart], SHAPE(q, a, i), sum);
  }
  return sum;
}

// ToReference at point `q`.
FUNCTION lanes AtPoint(INPUTS, int q, lanes* hat) {
  lanes j[3][3];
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
  }
  return ToReference(PASSED, j, PointWeight(), hat);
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
  if (kNodes == 4) AddToVolume(AtPoint(PASSED, 0, hats[0]) * (real)4, volume);
  POINT_LOOP
  for (int q = 0; q < kNodes; ++q) {
    lanes* const hat = hats[by_rows && kNodes > 4 ? q : 0];
    if (kNodes > 4) AddToVolume(AtPoint(PASSED, q, hat), volume);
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
