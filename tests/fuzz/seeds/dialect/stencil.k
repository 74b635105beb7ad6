#define AT(i, j) ((i) + n * (j))
CONSTANT int steps[3] = {0, 1, -1};
FUNCTION long wrap(long a, long n) { return a < 0 ? a + n : a % n; }
KERNEL void smooth(INDEX i, INDEX j, int n, IN(double) x, OUT(double) y) {
  if (j == 0 || j >= n - 1) return;
  double sum = 0;
  for (int k = 0; k < 3; ++k) sum += x[AT(wrap(i + steps[k], n), j - steps[k])];
  y[AT(i, j)] = sum / 3;
}
