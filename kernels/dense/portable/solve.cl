// b = t⁻¹ b by substitution, or b = t b, for a triangle of n ≤ kTriangle rows. A work-item has one
// element of b, so a group has kGroupSize / kTriangle columns.
KERNEL void triangular(INDEX n, INDEX cols, int upper, int unit, int inverse,
                       TILE(const element, t), TILE(element, b)) {
  enum { kColumns = kGroupSize / kTriangle };
  LOCAL_ARRAY element triangle[kTriangle][kTriangle];
  LOCAL_ARRAY element solution[kColumns][kTriangle];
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
      triangle[k][row] = unit && k == row ? Make(1, 0) : GET(t, i, origin + direction * k);
    }
  }
  element value = inside ? AT(b, i, j) : Make(0, 0);
  element sum = Make(0, 0);
  BARRIER();
  for (int k = 0; k < n; ++k) {
    if (row == k) {
      if (inverse) value = unit ? Sub(value, sum) : Div(Sub(value, sum), triangle[k][k]);
      solution[col][k] = value;
    }
    BARRIER();
    if (inside && row > k) sum = Add(sum, Mul(triangle[k][row], solution[col][k]));
  }
  if (inside && !inverse) value = Add(sum, unit ? value : Mul(triangle[row][row], value));
  if (inside) AT(b, i, j) = value;
}
