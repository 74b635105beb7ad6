// The matrix and load of a cell of any kind, whose shape functions come from a table. It follows
// reference.cl, kMaxNodes and kMaxSamples, and these macros:
//
//   NODES, SAMPLES    The numbers of nodes and of quadrature points.
//   WEIGHT(q)         That of a point.
//   ENTRY(k)          Where entry k of the matrix goes, by rows.
// NOLINTBEGIN(google-readability-casting,modernize-avoid-c-style-cast): this is C.

// ToReference at point `q`.
FUNCTION lanes AtSample(INPUTS, int q, lanes* hat) {
  lanes j[3][3];
  UNROLLED
  for (int k = 0; k < 9; ++k) j[k / 3][k % 3] = (real)(kDimension == 2 && k == 8 ? 1 : 0);
  for (int i = 1; i < NODES; ++i) {
    UNROLLED
    for (int k = 0; k < kDimension * kDimension; ++k) {
      const int a = k / kDimension, m = k % kDimension;
      j[a][m] = Fma(EDGE(i, m), SHAPE(q, a + 1, i), j[a][m]);
    }
  }
  return ToReference(PASSED, j, WEIGHT(q), hat);
}

// Σₐ Dₐφᵢ v[a * apart], added to `sum`.
FUNCTION lanes WithShape(INPUTS, int q, int i, const lanes* v, int apart, lanes sum) {
  UNROLLED
  for (int a = 0; a <= kDimension; ++a) sum = Fma(v[a * apart], SHAPE(q, a, i), sum);
  return sum;
}

// Adds the points from `first` to `end`, whose coefficients are in `hats`, to a row. Returns their
// part of its load.
FUNCTION lanes AddSamples(INPUTS, int first, int end, const lanes* hats, int i, lanes* row) {
  lanes load = (real)0;
  for (int q = first; q < end; ++q) {
    const lanes* const hat = hats + 20 * (q - first);
    lanes tested[4];
    UNROLLED
    for (int b = 0; b <= kDimension; ++b) tested[b] = WithShape(PASSED, q, i, hat + b, 4, (real)0);
    for (int j = 0; j < NODES; ++j) row[j] = WithShape(PASSED, q, j, tested, 1, row[j]);
    load = WithShape(PASSED, q, i, hat + 16, 1, load);
  }
  return load;
}

// Sets the matrix and the load. Returns the volume, or 0 if the cell is tangled or flat. It keeps
// the coefficients of `kept` points at a time, and passes over the matrix once for each such run.
FUNCTION lanes IntegrateTabulated(INPUTS, int kept, MATRIX, lanes* load) {
  const lanes zero = (real)0;
  lanes volume[3];
  volume[0] = volume[1] = zero;
  volume[2] = (real)1;
  for (int first = 0; first < SAMPLES; first += kept) {
    const int end = first + kept < SAMPLES ? first + kept : SAMPLES;
    lanes hats[20 * kMaxSamples];
    for (int q = first; q < end; ++q) {
      AddToVolume(AtSample(PASSED, q, hats + 20 * (q - first)), volume);
    }
    for (int i = 0; i < NODES; ++i) {
      lanes row[kMaxNodes];
      for (int j = 0; j < NODES; ++j) row[j] = first == 0 ? zero : matrix[i * NODES + j];
      load[i] = (first == 0 ? zero : load[i]) + AddSamples(PASSED, first, end, hats, i, row);
      for (int j = 0; j < NODES; ++j) matrix[i * NODES + j] = row[j];
    }
  }
  return VolumeOf(volume);
}
// NOLINTEND(google-readability-casting,modernize-avoid-c-style-cast)
