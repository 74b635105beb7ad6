// One cell's mathematics, for every back end. `lanes` is `real` on an accelerator, and a vector of
// neighbouring cells on the CPU. Ahead of this file come the constants of HETD_LBM_CONSTANTS, Fma
// and UNROLLED. Every loop is unrolled, so that the tests on directions fold away.
//
// A population is stored as fₖ − datum wₖ. With a datum of 1 that is its difference from the fluid
// at rest, which keeps the digits of a slow flow. Only f32 needs that, and in f64 the datum is 0.
// NOLINTBEGIN(google-readability-casting,modernize-avoid-c-style-cast): this is C.

FUNCTION int Opposite(int k) { return k == 0 ? 0 : ((k - 1) ^ 1) + 1; }

// A component of cₖ.
FUNCTION int Velocity(int k, int axis) {
  const int up = axis == 0 ? (int)kUpX : axis == 1 ? (int)kUpY : (int)kUpZ;
  return ((up >> k) & 1) - ((up >> Opposite(k)) & 1);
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

// Replaces each pair by its sum and its difference. Returns the density less the datum.
FUNCTION lanes Moments(lanes* f, lanes* momentum) {
  lanes density = f[0];
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    const lanes sum = f[k] + f[k + 1], difference = f[k] - f[k + 1];
    f[k] = sum;
    f[k + 1] = difference;
    density = density + sum;
    UNROLLED
    for (int axis = 0; axis < kDimensions; ++axis) {
      if (k == 2 * axis + 1) {
        momentum[axis] = difference;
      } else if (Velocity(k, axis) != 0) {
        momentum[axis] =
            Velocity(k, axis) > 0 ? momentum[axis] + difference : momentum[axis] - difference;
      }
    }
  }
  return density;
}

typedef struct {
  real even_rate, odd_rate;
  real force[3];
  int is_forced;
  real datum;  // Of what a collision reads.
  real shift;  // That, less the datum of what it writes.
} Relaxation;

// The velocity that a cell had when it collided into `f`. It overwrites `f`, and returns the
// density less the datum.
FUNCTION lanes Flow(lanes* f, real datum, const real* force, lanes* u) {
  const lanes excess = Moments(f, u), density = excess + datum;
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) u[axis] = (u[axis] - force[axis] / 2) / density;
  return excess;
}

// Two relaxation times, of which BGK is the case of equal rates, with Guo's forcing. For a pair:
//
//   even = (1 − ω⁺) (fₖ + f₋ₖ)/2 + ω⁺ w ρ (1 − 1.5 u² + 4.5 (c·u)²)
//          + (1 − ω⁺/2) w (9 c·u c·F − 3 u·F)
//   odd  = (1 − ω⁻) (fₖ − f₋ₖ)/2 + ω⁻ w ρ 3 c·u + (1 − ω⁻/2) w 3 c·F
//
// and then fₖ = even + odd and f₋ₖ = even − odd. Returns u², and sets `density`.
FUNCTION lanes Collide(lanes* f, const Relaxation* r, lanes* density) {
  lanes u[3], force[3];
  const int has_datum = sizeof(real) == 4;
  const lanes excess = Moments(f, u), rho = has_datum ? excess + r->datum : excess;
  const lanes inverse = (lanes)((real)1) / rho;
  if (r->is_forced) {
    UNROLLED
    for (int axis = 0; axis < kDimensions; ++axis) u[axis] = u[axis] + r->force[axis] / 2;
  }
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    force[axis] = r->force[axis];
    u[axis] = u[axis] * inverse;
  }
  const lanes speed2 = Dot(u, u);
  const lanes even_rho = rho * r->even_rate, odd_rho = rho * r->odd_rate;
  const lanes isotropic =
      has_datum ? Fma(speed2, even_rho * (real)-1.5f, Fma(excess, r->even_rate, r->shift))
                : even_rho * Fma(speed2, (real)-1.5f, (real)1);
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    const real w = Weight(k);
    const lanes cu = Along(k, u);
    const lanes even = Fma(cu * (even_rho * (4.5f * w)), cu, isotropic * w);
    f[k] = Fma(f[k], (1 - r->even_rate) / 2, even);
    f[k + 1] = Fma(f[k + 1], (1 - r->odd_rate) / 2, cu * (odd_rho * (3 * w)));
  }
  if (r->is_forced) {
    const lanes work = Dot(u, force) * ((real)-1 / 3);
    UNROLLED
    for (int k = 1; k < kDirections; k += 2) {
      const lanes cf = Along(k, force);
      f[k] = Fma(Fma(Along(k, u), cf, work), 9 * Weight(k) * (1 - r->even_rate / 2), f[k]);
      f[k + 1] = Fma(cf, 3 * Weight(k) * (1 - r->odd_rate / 2), f[k + 1]);
    }
  }
  // The rest population takes what is left, or the rounding of the weights would drain the mass.
  lanes evens = f[1];
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    const lanes even = f[k], odd = f[k + 1];
    if (k > 1) evens = evens + even;
    f[k] = even + odd;
    f[k + 1] = even - odd;
  }
  f[0] = Fma(evens, (real)-2, has_datum ? excess + r->shift : excess);
  *density = rho;
  return speed2;
}
// NOLINTEND(google-readability-casting,modernize-avoid-c-style-cast)
