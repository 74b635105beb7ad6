// The base of the Cholesky recursion, for n ≤ kLanes. One group, with an element to a work-item.
KERNEL void factor_cholesky(int n, TILE(element, a)) {
  LOCAL_ARRAY element column[kLanes];
  const int i = LOCAL_ID(0) % kLanes;
  const int j = LOCAL_ID(0) / kLanes;
  const bool inside = i < n && j <= i;
  element value = inside ? AT(a, i, j) : Make(0, 0);
  for (int k = 0; k < n; ++k) {
    if (j == k) column[i] = value;
    BARRIER();
    const real pivot = Re(column[k]);
    if (inside && j >= k && pivot > 0) {
      const real root = sqrt(pivot);
      const element own = Over(column[i], root);
      if (j > k) value = Sub(value, Mul(own, Conj(Over(column[j], root))));
      if (j == k) value = i == k ? Make(root, 0) : own;
    }
    BARRIER();
  }
  if (inside) AT(a, i, j) = value;
}
