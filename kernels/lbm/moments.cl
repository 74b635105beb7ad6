// A cell's directions and moments, for every back end. `lanes` is `real` on an accelerator, and a
// vector of neighbouring cells on the CPU. Ahead of this file come the constants of
// HETD_LBM_CONSTANTS, Fma, Sqrt and UNROLLED. Every loop is unrolled, so that the tests on
// directions fold away.
//
// A population is stored as fₖ − datum wₖ. With a datum of 1 that is its difference from the fluid
// at rest, which keeps the digits of a slow flow. Only f32 needs that, and in f64 the datum is 0.
// NOLINTBEGIN(google-readability-casting,modernize-*): this is C.

FUNCTION int Opposite(int k) { return k == 0 ? 0 : ((k - 1) ^ 1) + 1; }

// A bit for each direction that goes up `axis`.
FUNCTION int Up(int axis) { return axis == 0 ? (int)kUpX : axis == 1 ? (int)kUpY : (int)kUpZ; }

// A component of cₖ.
FUNCTION int Velocity(int k, int axis) {
  return ((Up(axis) >> k) & 1) - ((Up(axis) >> Opposite(k)) & 1);
}

// Of a direction that moves.
FUNCTION real Weight(int k) {
  return (real)1 / (k > 2 * kDimensions ? (int)kInverseDiagonalWeight : (int)kInverseAxisWeight);
}

// cₖ·v for the first of a pair, whose first component that is not zero is 1.
FUNCTION lanes Along(int k, const lanes* v) {
  const int first = Velocity(k, 0) != 0 ? 0 : Velocity(k, 1) != 0 ? 1 : 2;
  lanes sum = v[first];
  UNROLLED
  for (int axis = 1; axis < kDimensions; ++axis) {
    if (axis > first && Velocity(k, axis) > 0) sum = sum + v[axis];
    if (axis > first && Velocity(k, axis) < 0) sum = sum - v[axis];
  }
  return sum;
}

FUNCTION lanes Dot(const lanes* a, const lanes* b) {
  const lanes sum = Fma(a[1], b[1], a[0] * b[0]);
  return kDimensions == 2 ? sum : Fma(a[2], b[2], sum);
}

// The second moments Σ cₐ c_b f are indexed by these two. The planes are xy, xz and yz, and each
// has a pair of directions along (1, 1) and another along (1, −1).
FUNCTION int FirstAxisOf(int plane) { return plane / 2; }
FUNCTION int SecondAxisOf(int plane) { return plane == 0 ? 1 : 2; }
FUNCTION int RisingIn(int plane) { return 2 * kDimensions + 1 + 2 * plane; }
FUNCTION int FallingIn(int plane) { return RisingIn(plane) + 2 * kPlanes; }

// Of f[k] for the first k of each pair. A collision waits for its sums, so three run side by side.
FUNCTION lanes SumOfFirsts(const lanes* f) {
  lanes sums[3];
  UNROLLED
  for (int i = 0; i < kDirections / 2; ++i)
    sums[i % 3] = i < 3 ? f[2 * i + 1] : sums[i % 3] + f[2 * i + 1];
  return sums[0] + (sums[1] + sums[2]);
}

// Replaces each pair by its sum and its difference. Returns the density less the datum.
FUNCTION lanes Moments(lanes* f, lanes* momentum) {
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    const lanes sum = f[k] + f[k + 1];
    f[k + 1] = f[k] - f[k + 1];
    f[k] = sum;
  }
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) momentum[axis] = f[2 * axis + 2];
  UNROLLED
  for (int plane = 0; plane < kPlanes; ++plane) {
    const int a = FirstAxisOf(plane), b = SecondAxisOf(plane);
    const lanes rising = f[RisingIn(plane) + 1], falling = f[FallingIn(plane) + 1];
    momentum[a] = momentum[a] + (rising + falling);
    momentum[b] = momentum[b] + (rising - falling);
  }
  return SumOfFirsts(f) + f[0];
}

// The covariance of a cell's velocities, less its trace. It is −2τ/3 times the rate of strain.
typedef struct {
  lanes normal[3];  // By axis.
  lanes shear[3];   // By plane.
} Deviator;

// `f` is as Moments leaves it, and `inverse` is 1 over the density. Returns the sum of the squares.
FUNCTION lanes FindDeviator(const lanes* f, lanes inverse, const lanes* u, Deviator* out) {
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) out->normal[axis] = f[2 * axis + 1];
  lanes squares = (real)0, trace = (real)0;
  UNROLLED
  for (int plane = 0; plane < kPlanes; ++plane) {
    const int a = FirstAxisOf(plane), b = SecondAxisOf(plane);
    const lanes rising = f[RisingIn(plane)], falling = f[FallingIn(plane)], both = rising + falling;
    out->normal[a] = out->normal[a] + both;
    out->normal[b] = out->normal[b] + both;
    out->shear[plane] = Fms(rising - falling, inverse, u[a] * u[b]);
    squares = Fma(out->shear[plane], out->shear[plane], squares);
  }
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    out->normal[axis] = Fms(out->normal[axis], inverse, u[axis] * u[axis]);
    trace = axis == 0 ? out->normal[0] : trace + out->normal[axis];
  }
  squares = squares + squares;
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    out->normal[axis] = Fma(trace, (real)-1 / (int)kDimensions, out->normal[axis]);
    squares = Fma(out->normal[axis], out->normal[axis], squares);
  }
  return squares;
}
// NOLINTEND(google-readability-casting,modernize-*)
