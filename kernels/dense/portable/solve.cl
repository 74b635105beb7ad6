// b = t⁻¹ b by substitution, for a triangle of n ≤ kTriangle rows. A work-item has one element of
// b, so a group has kGroupSize / kTriangle columns.
KERNEL void solve(INDEX n, INDEX cols, int upper, int unit, TILE(const real, t), TILE(real, b)) {
  enum { kColumns = kGroupSize / kTriangle };
  LOCAL_ARRAY real triangle[kTriangle][kTriangle];
  LOCAL_ARRAY real solution[kColumns][kTriangle];
  // An upper triangle is a lower one with its rows and columns counted from the end.
  const INDEX origin = upper ? n - 1 : 0;
  const INDEX direction = upper ? -1 : 1;
  const int row = LOCAL_ID(0) % kTriangle;
  const int col = LOCAL_ID(0) / kTriangle;
  const INDEX i = origin + direction * row;
  const INDEX j = GROUP_ID(0) * kColumns + col;
  const bool inside = row < n && j < cols;

  if (row < n) {
    for (int k = col; k <= row; k += kColumns) {
      triangle[k][row] = unit && k == row ? 1 : AT(t, i, origin + direction * k);
    }
  }
  real value = inside ? AT(b, i, j) : 0;
  BARRIER();
  for (int k = 0; k < n; ++k) {
    if (row == k) solution[col][k] = value / triangle[k][k];
    BARRIER();
    if (inside && row > k) value -= triangle[k][row] * solution[col][k];
  }
  if (inside) AT(b, i, j) = solution[col][row];
}
