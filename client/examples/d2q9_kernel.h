// A periodic D2Q9 step with BGK collisions, in the kernel dialect. Row j of an n x m lattice has a
// line of n values for each direction.
#pragma once

inline constexpr char kD2Q9Kernel[] = R"(
FUNCTION double relax(double g, double rate, double w_rho, double cu, double base) {
  return g + rate * (w_rho * (base + cu * (3 + 4.5 * cu)) - g);
}

KERNEL void d2q9(INDEX i, INDEX j, long n, long m, double tau, IN(double) f, OUT(double) next) {
  const long west = i == 0 ? n - 1 : i - 1, east = i == n - 1 ? 0 : i + 1;
  const long here = 9 * n * j;
  const long south = 9 * n * (j == 0 ? m - 1 : j - 1), north = 9 * n * (j == m - 1 ? 0 : j + 1);
  const double g0 = f[here + i];
  const double g1 = f[here + n + west], g2 = f[here + 2 * n + east];
  const double g3 = f[south + 3 * n + i], g4 = f[north + 4 * n + i];
  const double g5 = f[south + 5 * n + west], g6 = f[north + 6 * n + east];
  const double g7 = f[north + 7 * n + west], g8 = f[south + 8 * n + east];

  const double rho = g0 + g1 + g2 + g3 + g4 + g5 + g6 + g7 + g8;
  const double u = (g1 - g2 + g5 - g6 + g7 - g8) / rho, v = (g3 - g4 + g5 - g6 - g7 + g8) / rho;
  const double rate = 1 / tau, base = 1 - 1.5 * (u * u + v * v);
  const double axial = rho * (1.0 / 9), diagonal = rho * (1.0 / 36);
  next[here + i] = relax(g0, rate, 4 * axial, 0, base);
  next[here + n + i] = relax(g1, rate, axial, u, base);
  next[here + 2 * n + i] = relax(g2, rate, axial, -u, base);
  next[here + 3 * n + i] = relax(g3, rate, axial, v, base);
  next[here + 4 * n + i] = relax(g4, rate, axial, -v, base);
  next[here + 5 * n + i] = relax(g5, rate, diagonal, u + v, base);
  next[here + 6 * n + i] = relax(g6, rate, diagonal, -u - v, base);
  next[here + 7 * n + i] = relax(g7, rate, diagonal, u - v, base);
  next[here + 8 * n + i] = relax(g8, rate, diagonal, v - u, base);
}
)";
