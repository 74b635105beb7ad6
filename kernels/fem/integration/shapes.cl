// The reference cells, with their nodes in Gmsh's order, and their quadrature. A cell has as many
// points as nodes, all of one weight. Ahead of this file come kNodes and REAL(literal).
// NOLINTBEGIN(google-readability-casting,modernize-avoid-c-style-cast): this is C.

FUNCTION real PointWeight() { return (real)1 / (kNodes == 4 ? 24 : kNodes == 6 ? 6 : 1); }

// Whether Dₐφᵢ is zero all over the reference cell, as for a corner of a simplex.
FUNCTION int Vanishes(int a, int i) {
  const int corner = kNodes == 4 ? i : i % 3;
  return kNodes != 8 && a != 0 && corner != 0 && corner != a && !(kNodes == 6 && a == 3);
}

// The factor that node `i` has along an axis of a box: its value at point `q`, or its slope.
FUNCTION real AlongAxis(int q_is_high, int i_is_high, int is_slope) {
  if (is_slope) return (real)(i_is_high ? 1 : -1) / 2;
  const real larger = REAL(0.788675134594812882);
  return q_is_high == i_is_high ? larger : 1 - larger;
}

// Dₐφᵢ at point `q`, which is the one nearest to node `q`.
FUNCTION real Shape(int q, int a, int i) {
  if (Vanishes(a, i)) return 0;
  if (kNodes == 8) {
    return AlongAxis((q ^ (q >> 1)) & 1, (i ^ (i >> 1)) & 1, a == 1) *
           AlongAxis((q >> 1) & 1, (i >> 1) & 1, a == 2) * AlongAxis(q >> 2, i >> 2, a == 3);
  }
  if (kNodes == 6) {
    const real on_triangle =
        a == 1 || a == 2 ? (real)(i % 3 == 0 ? -1 : 1) : (real)(q % 3 == i % 3 ? 4 : 1) / 6;
    return on_triangle * AlongAxis(q / 3, i / 3, a == 3);
  }
  const real smaller = REAL(0.138196601125010515);
  return a > 0 ? (real)(i == 0 ? -1 : 1) : q == i ? 1 - 3 * smaller : smaller;
}
// NOLINTEND(google-readability-casting,modernize-avoid-c-style-cast)
