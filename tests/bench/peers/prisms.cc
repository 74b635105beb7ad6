// Prisms' integrals in OpenMP, with the same means as hetd: a cell in each lane of a vector,
// coefficients carried to the reference cell, sums factorised, and stores past the cache. It does
// not check indices or look for flat and tangled cells. The benchmark compiles it for the machine.
//
// A shape function is φ = L H, with L linear on the triangle and H linear along ζ. The quadrature
// has two levels along ζ, of three points each.
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#define UNROLLED _Pragma("GCC unroll 64")

namespace {

using Vector [[gnu::vector_size(__BIGGEST_ALIGNMENT__)]] = double;
constexpr int kLanes = sizeof(Vector) / sizeof(double);
using Triple = std::array<Vector, 3>;
using Coefficients = std::array<Vector, 20>;  // C by rows, and then d.

constexpr double kNear = 0.788675134594812882;  // H at the nearer Gauss point.
constexpr double Height(int level, int end) { return level == end ? kNear : 1 - kNear; }
constexpr double HeightSlope(int end) { return end == 0 ? -0.5 : 0.5; }

Vector Dot(const Triple& a, const Triple& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Triple Cross(const Triple& a, const Triple& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// With G = diag(1, ∂ξ/∂x) at one point, returns w |J| G C Gᵀ and w |J| G d, and adds w |J| to
// `volume`. The arguments are the derivatives of x along ξ, η and ζ.
Coefficients ToReference(const Triple& xi, const Triple& eta, const Triple& zeta,
                         const Coefficients& c, Vector& volume) {
  const std::array<Triple, 3> adjugate = {Cross(eta, zeta), Cross(zeta, xi), Cross(xi, eta)};
  const Vector determinant = Dot(adjugate[2], zeta), inverse = 1 / determinant;
  const Vector weight = (determinant < 0 ? -determinant : determinant) * (1.0 / 6);
  volume += weight;
  std::array<Triple, 3> g, weighted;
  UNROLLED
  for (int k = 0; k < 9; ++k) {
    g[k / 3][k % 3] = adjugate[k / 3][k % 3] * inverse;
    weighted[k / 3][k % 3] = g[k / 3][k % 3] * weight;
  }
  Coefficients result;
  UNROLLED
  for (int a = 0; a < 4; ++a) {
    const auto times = [&](int first, int step) {
      if (a == 0) return weight * c[first];
      return Dot(weighted[a - 1], {c[first + step], c[first + 2 * step], c[first + 3 * step]});
    };
    const Triple row = {times(1, 4), times(2, 4), times(3, 4)};
    result[4 * a] = times(0, 4);
    UNROLLED
    for (int b = 1; b < 4; ++b) result[4 * a + b] = Dot(row, g[b - 1]);
    result[16 + a] = times(16, 1);
  }
  return result;
}

// Sums of coefficient k over one level's points, where Lᵢ is 2/3 at point i and 1/6 at the others.
// The compiler shares the terms that calls have in common.
struct Level {
  Vector Sum(int k) const { return at[0][k] + at[1][k] + at[2][k]; }
  // Σ Lᵢ c, and Σ Lᵢ Lⱼ c.
  Vector Sum(int k, int i) const { return Sum(k) * (1.0 / 6) + at[i][k] * 0.5; }
  Vector Sum(int k, int i, int j) const {
    const int low = i < j ? i : j, high = i + j - low;
    return Sum(k, low) * (1.0 / 6) + at[high][k] * (i == j ? 1.0 / 3 : 1.0 / 12);
  }

  std::array<Coefficients, 3> at;
};

// ∇Lᵢ · (x, y)
Vector Slope(int i, Vector x, Vector y) { return i == 0 ? -(x + y) : i == 1 ? x : y; }

// Adds a level's part to the matrix and the load.
void AddLevel(const Level& s, int level, std::array<Vector, 36>& matrix,
              std::array<Vector, 6>& load) {
  // H `value` + H′ `slope`, for the nodes at one end.
  const auto spread = [&](int end, Vector value, Vector slope) {
    return Height(level, end) * value + HeightSlope(end) * slope;
  };
  const auto add = [&](int end, Vector value, Vector slope, Vector& sum) {
    sum = level == 0 ? spread(end, value, slope)
                     : sum + Height(level, end) * value + HeightSlope(end) * slope;
  };
  UNROLLED
  for (int i = 0; i < 3; ++i) {
    // Σ over the points of row i's terms in H, for a column of the coefficients.
    const auto tested = [&](int first, int step) {
      return s.Sum(first, i) + Slope(i, s.Sum(first + step), s.Sum(first + 2 * step));
    };
    UNROLLED
    for (int j = 0; j < 3; ++j) {
      // By whether the test function, and then the trial function, has H or H′.
      const Vector hh = s.Sum(0, i, j) + Slope(i, s.Sum(4, j), s.Sum(8, j)) +
                        Slope(j, tested(1, 4), tested(2, 4));
      const Vector hs = s.Sum(3, i, j) + Slope(i, s.Sum(7, j), s.Sum(11, j));
      const Vector sh = s.Sum(12, i, j) + Slope(j, s.Sum(13, i), s.Sum(14, i));
      const Vector ss = s.Sum(15, i, j);
      UNROLLED
      for (int ends = 0; ends < 4; ++ends) {
        const int m = ends / 2, n = ends % 2;
        add(m, spread(n, hh, hs), spread(n, sh, ss), matrix[6 * (3 * m + i) + 3 * n + j]);
      }
    }
    UNROLLED
    for (int m = 0; m < 2; ++m) add(m, tested(16, 1), s.Sum(19, i), load[3 * m + i]);
  }
}

// Returns the volume.
[[gnu::flatten, gnu::noinline]] Vector Integrate(const std::array<Triple, 6>& __restrict x,
                                                 const Coefficients& __restrict c,
                                                 std::array<Vector, 36>& __restrict matrix,
                                                 std::array<Vector, 6>& __restrict load) {
  Vector volume = {};
  UNROLLED
  for (int level = 0; level < 2; ++level) {
    Level sums;
    UNROLLED
    for (int t = 0; t < 3; ++t) {
      Triple xi, eta, zeta;
      UNROLLED
      for (int m = 0; m < 3; ++m) {
        const Triple up = {x[3][m] - x[0][m], x[4][m] - x[1][m], x[5][m] - x[2][m]};
        xi[m] = x[1][m] - x[0][m] + Height(level, 1) * (up[1] - up[0]);
        eta[m] = x[2][m] - x[0][m] + Height(level, 1) * (up[2] - up[0]);
        zeta[m] = (up[0] + up[1] + up[2]) * (1.0 / 12) + up[t] * 0.25;
      }
      sums.at[t] = ToReference(xi, eta, zeta, c, volume);
    }
    AddLevel(sums, level, matrix, load);
  }
  return volume;
}

// Turns the records of kLanes cells, which lie one after another, into a vector for each field.
template <size_t kFields, size_t... kLane>
void RecordsToLanes(std::array<Vector, kFields>& v, std::index_sequence<kLane...>) {
  UNROLLED
  for (int width = 1; width < kLanes; width *= 2) {
    const std::array<Vector, kFields> old = v;
    UNROLLED
    for (size_t i = 0; i < kFields / 2; ++i) {
      const Vector a = old[i], b = old[i + kFields / 2];
      v[2 * i] = __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kLanes)...);
      v[2 * i + 1] = __builtin_shufflevector(a, b, ((kLane + kLanes) / 2 + kLane % 2 * kLanes)...);
    }
  }
}

// The reverse, into memory. With `streams`, `to` must be aligned.
template <size_t kFields, size_t... kLane>
void StoreRecords(std::array<Vector, kFields> v, [[maybe_unused]] bool streams, double* to,
                  std::index_sequence<kLane...>) {
  UNROLLED
  for (int width = 1; width < kLanes; width *= 2) {
    const std::array<Vector, kFields> old = v;
    UNROLLED
    for (size_t i = 0; i < kFields / 2; ++i) {
      const Vector a = old[2 * i], b = old[2 * i + 1];
      v[i] = __builtin_shufflevector(a, b, (2 * kLane)...);
      v[i + kFields / 2] = __builtin_shufflevector(a, b, (2 * kLane + 1)...);
    }
  }
  UNROLLED
  for (size_t i = 0; i < kFields; ++i) {
#ifdef __AVX__
    if (streams) {
      asm("vmovntpd %1, %0" : "=m"(reinterpret_cast<Vector*>(to)[i]) : "v"(v[i]));
      continue;
    }
#endif
    std::memcpy(to + i * kLanes, &v[i], sizeof(Vector));
  }
}

template <size_t... kLane>
Vector Gather(const double* points, const int32_t* nodes, std::index_sequence<kLane...>) {
  return Vector{points[3 * int64_t{nodes[6 * kLane]}]...};
}

}  // namespace

// There are at least eight cells, and the outputs are aligned to 64 bytes.
extern "C" void IntegratePrisms(int64_t count, const double* points, const int32_t* nodes,
                                const double* table, bool streams, double* matrices, double* loads,
                                double* volumes) {
  constexpr std::make_index_sequence<kLanes> kEachLane;
  const auto integrate = [&](int64_t cell, bool is_streamed) {
    std::array<Triple, 6> x;
    UNROLLED
    for (int k = 0; k < 18; ++k)
      x[k / 3][k % 3] = Gather(points + k % 3, nodes + 6 * cell + k / 3, kEachLane);
    Coefficients c;
    UNROLLED
    for (int k = 0; k < 20; ++k) std::memcpy(&c[k], table + 20 * cell + k * kLanes, sizeof(Vector));
    RecordsToLanes(c, kEachLane);
    UNROLLED
    for (int at = 0; at < 20 * kLanes; at += 8)
      __builtin_prefetch(table + 20 * (cell + 2 * kLanes) + at, 0, 2);
    std::array<Vector, 36> matrix;
    std::array<Vector, 6> load;
    const Vector volume = Integrate(x, c, matrix, load);
    StoreRecords(matrix, is_streamed, matrices + 36 * cell, kEachLane);
    StoreRecords(load, is_streamed, loads + 6 * cell, kEachLane);
    std::memcpy(volumes + cell, &volume, sizeof(volume));
  };
#pragma omp parallel for schedule(dynamic, 256)
  for (int64_t cell = 0; cell <= count - kLanes; cell += kLanes) integrate(cell, streams);
  if (count % kLanes != 0) integrate(count - kLanes, false);
}
