// One cell's collision. It follows moments.cl, and the constants of fluid.h.
// NOLINTBEGIN(google-readability-casting,modernize-*): this is C.

typedef struct {
  GLOBAL const real* fluid;  // The table of FluidValue.
  real even_rate, odd_rate;
  real force[3];
  real viscous_time, subgrid;
  int is_forced, is_cumulant, is_thinning;
  real datum;  // Of what a collision reads.
  real shift;  // That, less the datum of what it writes.
} Relaxation;

FUNCTION Relaxation RelaxationOf(GLOBAL const real* fluid, real datum, real shift) {
  Relaxation r;
  r.fluid = fluid;
  r.even_rate = fluid[kEvenRate];
  r.odd_rate = fluid[kOddRate];
  for (int axis = 0; axis < 3; ++axis) r.force[axis] = fluid[kForce + axis];
  r.is_forced = r.force[0] != 0 || r.force[1] != 0 || r.force[2] != 0;
  r.viscous_time = fluid[kViscousTime];
  r.subgrid = fluid[kSubgrid];
  r.is_cumulant = r.subgrid > 0;
  r.is_thinning = fluid[kCurveScale] > 0;
  r.datum = datum;
  r.shift = shift;
  return r;
}

// What both collisions know of a cell. `excess` is the density less the datum.
typedef struct {
  lanes excess, density, inverse;
  lanes momentum[3], u[3];  // With half of the force.
} Bulk;

// Two relaxation times, of which BGK is the case of equal rates, with Guo's forcing. For a pair:
//
//   even = (1 − ω⁺) (fₖ + f₋ₖ)/2 + ω⁺ w ρ (1 − 1.5 u² + 4.5 (c·u)²)
//          + (1 − ω⁺/2) w (9 c·u c·F − 3 u·F)
//   odd  = (1 − ω⁻) (fₖ − f₋ₖ)/2 + ω⁻ w ρ 3 c·u + (1 − ω⁻/2) w 3 c·F
//
// It sets f[k] and f[k + 1] to these, from the sum and the difference. They are written with the
// momentum, so that only the last operation of the even part waits for the division.
FUNCTION void RelaxPairs(lanes* f, const Bulk* cell, lanes even_rate, lanes odd_rate,
                         const Relaxation* r) {
  const lanes even_kept = Fma(even_rate, (real)-0.5f, (real)0.5f);
  const lanes odd_kept = Fma(odd_rate, (real)-0.5f, (real)0.5f);
  const lanes isotropic = Dot(cell->momentum, cell->momentum) * ((real)-1 / 3);
  const lanes at_rest =
      sizeof(real) == 4 ? Fma(cell->excess, even_rate, r->shift) : cell->excess * even_rate;
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    const real w = Weight(k);
    const lanes cj = Along(k, cell->momentum);
    f[k] = Fma(Fma(cj, cj, isotropic), cell->inverse * (even_rate * (4.5f * w)),
               Fma(f[k], even_kept, at_rest * w));
    f[k + 1] = Fma(f[k + 1], odd_kept, cj * (odd_rate * (3 * w)));
  }
  if (!r->is_forced) return;
  lanes force[3];
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) force[axis] = r->force[axis];
  const lanes work = Dot(cell->u, force) * ((real)-1 / 3);
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    const lanes cf = Along(k, force);
    f[k] = Fma(Fma(Along(k, cell->u), cf, work), (even_kept + (real)0.5f) * (9 * Weight(k)), f[k]);
    f[k + 1] = Fma(cf, (odd_kept + (real)0.5f) * (3 * Weight(k)), f[k + 1]);
  }
}

// The cumulant collision (Geier, Schönherr, Pasquali and Krafczyk, 2015), with every rate 1 but the
// viscosity's. The cell leaves with the moments of a Gaussian, whose mean is u and whose covariance
// is 1/3 plus `kept` times the deviator. With p = ⟨c²⟩ along an axis and s the covariance of two:
//
//   ⟨cₐ c_b⟩ = s + uₐ u_b       ⟨cₐ² c_b⟩ = pₐ u_b + 2 s uₐ
//   ⟨cₐ² c_b²⟩ = pₐ p_b + 2 s (s + 2 uₐ u_b)
//
// It sets each pair to its even and odd parts, which these moments determine.
FUNCTION void RelaxCumulants(lanes* f, const Bulk* cell, const Deviator* deviator, lanes kept,
                             const Relaxation* r) {
  const real third = (real)1 / 3;
  const lanes rho = cell->density, quarter = rho * (real)0.25f, rest = cell->excess + r->shift;
  lanes u[3], over[3], p[3];  // `over` is p less 1/3, which keeps its digits.
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    u[axis] = r->is_forced ? Fma(cell->inverse, r->force[axis] / 2, cell->u[axis]) : cell->u[axis];
    over[axis] = Fma(u[axis], u[axis], kept * deviator->normal[axis]);
    p[axis] = over[axis] + third;
    f[2 * axis + 1] = Fma(rho * (real)0.5f, over[axis], rest * (third / 2));
    f[2 * axis + 2] = rho * (real)0.5f * u[axis];
  }
  UNROLLED
  for (int plane = 0; plane < kPlanes; ++plane) {
    const int a = FirstAxisOf(plane), b = SecondAxisOf(plane);
    const lanes s = kept * deviator->shear[plane], twice = s + s, both = u[a] * u[b];
    const lanes second = s + both;
    const lanes fourth = Fma(twice, second + both, Fma(over[a], p[b], over[b] * third));
    const lanes even = Fma(quarter, fourth, rest * ((real)1 / 36));
    const lanes odd_a = quarter * Fma(p[b], u[a], twice * u[b]);
    const lanes odd_b = quarter * Fma(p[a], u[b], twice * u[a]);
    f[RisingIn(plane)] = Fma(quarter, second, even);
    f[RisingIn(plane) + 1] = odd_a + odd_b;
    f[FallingIn(plane)] = even - quarter * second;
    f[FallingIn(plane) + 1] = odd_a - odd_b;
    f[2 * a + 1] = Fma(even, (real)-2, f[2 * a + 1]);
    f[2 * b + 1] = Fma(even, (real)-2, f[2 * b + 1]);
    f[2 * a + 2] = Fma(odd_a, (real)-2, f[2 * a + 2]);
    f[2 * b + 2] = Fma(odd_b, (real)-2, f[2 * b + 2]);
  }
}

// τ − ½ in a cell whose deviator has this sum of squares: see fluid.h.
FUNCTION lanes ViscousTime(lanes squares, const Relaxation* r) {
  lanes time = r->viscous_time;
  if (r->is_thinning) {
    GLOBAL const real* const fluid = r->fluid;
    const lanes root = Sqrt(Sqrt(Sqrt(squares)));
    const lanes x = (root - fluid[kCurveScale]) / (root + fluid[kCurveScale]), twice = x + x;
    lanes last = (real)0, before = (real)0;
    UNROLLED
    for (int i = kCurveTerms - 1; i > 0; --i) {  // Clenshaw's recurrence.
      const lanes next = Fma(twice, last, (lanes)fluid[kCurve + i] - before);
      before = last;
      last = next;
    }
    time = Fma(x, last, (lanes)fluid[kCurve] - before);
    time = time * time;
  }
  return r->is_cumulant ? Sqrt(Fma(squares, r->subgrid, time * time)) : time;
}

// Turns each pair's even and odd parts into its populations. The rest population takes what is left
// of `excess`, or the rounding of the weights would drain the mass.
FUNCTION void JoinPairs(lanes* f, lanes excess) {
  const lanes evens = SumOfFirsts(f);
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    const lanes even = f[k], odd = f[k + 1];
    f[k] = even + odd;
    f[k + 1] = even - odd;
  }
  f[0] = Fma(evens, (real)-2, excess);
}

FUNCTION Bulk BulkOf(lanes* f, const Relaxation* r) {
  Bulk cell;
  cell.excess = Moments(f, cell.momentum);
  cell.density = sizeof(real) == 4 ? cell.excess + r->datum : cell.excess;
  cell.inverse = (lanes)((real)1) / cell.density;
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    if (r->is_forced) cell.momentum[axis] = cell.momentum[axis] + r->force[axis] / 2;
    cell.u[axis] = cell.momentum[axis] * cell.inverse;
  }
  return cell;
}

// Returns the square of the momentum, and sets `density`. `has_local_rates` is a constant, and is
// as in Fluid.
FUNCTION lanes Collide(lanes* f, const Relaxation* r, int has_local_rates, lanes* density) {
  const Bulk cell = BulkOf(f, r);
  if (has_local_rates) {
    Deviator deviator;
    const lanes time = ViscousTime(FindDeviator(f, cell.inverse, cell.u, &deviator), r);
    const lanes rate = (lanes)((real)1) / (time + (real)0.5f);
    if (r->is_cumulant) {
      RelaxCumulants(f, &cell, &deviator, (lanes)((real)1) - rate, r);
    } else {
      const real magic = r->fluid[kMagic];
      RelaxPairs(f, &cell, rate, magic > 0 ? time / Fma(time, (real)0.5f, magic) : rate, r);
    }
  } else {
    RelaxPairs(f, &cell, r->even_rate, r->odd_rate, r);
  }

  JoinPairs(f, sizeof(real) == 4 ? cell.excess + r->shift : cell.excess);
  *density = cell.density;
  return Dot(cell.momentum, cell.momentum);
}
// NOLINTEND(google-readability-casting,modernize-*)
