// One cell's collision. It follows moments.cl, and the constants of fluid.h.
// NOLINTBEGIN(google-readability-casting,modernize-*): this is C.

typedef struct {
  GLOBAL const real* fluid;  // The table of FluidValue.
  real even_rate, odd_rate;
  real force[3];
  real viscous_time, subgrid;
  int has_two_rates, is_forced, is_cumulant, is_thinning;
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
  r.has_two_rates = fluid[kMagic] > 0;
  r.is_cumulant = r.subgrid > 0;
  r.is_thinning = fluid[kCurveScale] > 0;
  r.datum = datum;
  r.shift = shift;
  return r;
}

// What a collision has to know of the whole cell. After that it can take the pairs one by one.
typedef struct {
  lanes excess;       // The density less the datum.
  lanes inverse;      // Of the density.
  lanes momentum[3];  // With half of the force.
  lanes time;         // τ − ½
  lanes even_rate, odd_rate;
  Deviator deviator;  // Only if the rates vary from cell to cell.
} Bulk;

FUNCTION lanes DensityOf(const Bulk* cell, const Relaxation* r) {
  return sizeof(real) == 4 ? cell->excess + r->datum : cell->excess;
}

FUNCTION void FindVelocity(const Bulk* cell, lanes* u) {
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) u[axis] = cell->momentum[axis] * cell->inverse;
}

// Two relaxation times, of which BGK is the case of equal rates, with Guo's forcing. A pair becomes
// (1 − ω⁻) fₖ + even + odd and (1 − ω⁻) f₋ₖ + even − odd. With j for the momentum:
//
//   p    = j + (2τ − 1) F
//   even = ω⁺ w (ρ + 4.5 (c·j c·p − j·p/3) / ρ) + (ω⁻ − ω⁺) (fₖ + f₋ₖ)/2
//   odd  = 3 w (ω⁻ c·j + (1 − ω⁻/2) c·F)
//
// It returns `even`. The compiler shares what does not depend on k.
FUNCTION lanes RelaxPair(lanes* f, int k, const Bulk* cell, const Relaxation* r) {
  const real w = Weight(k);
  const lanes even_rate = cell->even_rate, odd_rate = cell->odd_rate;
  lanes force[3], pushed[3];
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    force[axis] = r->force[axis];
    pushed[axis] = cell->momentum[axis];
    if (r->is_forced) pushed[axis] = Fma(cell->time, 2 * r->force[axis], pushed[axis]);
  }
  const lanes isotropic = Dot(cell->momentum, pushed) * ((real)-1 / 3);
  const lanes at_rest =
      sizeof(real) == 4 ? Fma(cell->excess, even_rate, r->shift) : cell->excess * even_rate;
  const lanes cj = Along(k, cell->momentum), odd_scale = odd_rate * (3 * w);
  lanes even = Fma(Fma(cj, Along(k, pushed), isotropic), cell->inverse * (even_rate * (4.5f * w)),
                   at_rest * w);
  if (r->has_two_rates) {
    const lanes more = (odd_rate - even_rate) * (real)0.5f;
    even = Fma(f[k], more, Fma(f[k + 1], more, even));
  }
  const lanes odd = r->is_forced
                        ? Fma(cj, odd_scale, Along(k, force) * Fma(odd_rate, -1.5f * w, 3 * w))
                        : cj * odd_scale;
  const lanes kept = (lanes)((real)1) - odd_rate;
  f[k] = Fma(f[k], kept, even + odd);
  f[k + 1] = Fma(f[k + 1], kept, even - odd);
  return even;
}

// What the density leaves once each pair has had twice its even part. Giving that to the rest
// population keeps the rounding of the weights from draining the mass.
FUNCTION lanes LeftBy(lanes evens, const Bulk* cell, const Relaxation* r) {
  return Fma(evens, (real)-2, sizeof(real) == 4 ? cell->excess + r->shift : cell->excess);
}

// The new rest population. `evens` is the sum of what RelaxPair has returned.
FUNCTION lanes RelaxRest(lanes rest, lanes evens, const Bulk* cell, const Relaxation* r) {
  return Fma(rest - cell->excess, (lanes)((real)1) - cell->odd_rate, LeftBy(evens, cell, r));
}

// The cumulant collision (Geier, Schönherr, Pasquali and Krafczyk, 2015), with every rate 1 but the
// viscosity's. The cell leaves with the moments of a Gaussian, whose mean is u and whose covariance
// is 1/3 plus `kept` times the deviator. With p = ⟨c²⟩ along an axis and s the covariance of two:
//
//   ⟨cₐ c_b⟩ = s + uₐ u_b       ⟨cₐ² c_b⟩ = pₐ u_b + 2 s uₐ
//   ⟨cₐ² c_b²⟩ = pₐ p_b + 2 s (s + 2 uₐ u_b)
//
// These determine the even and the odd part of each pair. It sets all of `f`, and reads none.
FUNCTION void RelaxCumulants(lanes* f, const Bulk* cell, lanes kept, const Relaxation* r) {
  const Deviator* const deviator = &cell->deviator;
  const real third = (real)1 / 3;
  const lanes rho = DensityOf(cell, r), quarter = rho * (real)0.25f, rest = cell->excess + r->shift;
  lanes u[3], over[3], p[3];  // `over` is p less 1/3, which keeps its digits.
  FindVelocity(cell, u);
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    if (r->is_forced) u[axis] = Fma(cell->inverse, r->force[axis] / 2, u[axis]);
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
  f[0] = LeftBy(SumOfFirsts(f), cell, r);
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    const lanes even = f[k], odd = f[k + 1];
    f[k] = even + odd;
    f[k + 1] = even - odd;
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

// Sets all of `cell` but its deviator, with the rates of `r`. `pairs` gets each pair's sum and
// difference.
FUNCTION void FindBulk(const lanes* f, const Relaxation* r, lanes* pairs, Bulk* cell) {
  UNROLLED
  for (int k = 0; k < kDirections; ++k) pairs[k] = f[k];
  cell->excess = Moments(pairs, cell->momentum);
  cell->inverse = (lanes)((real)1) / DensityOf(cell, r);
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    if (r->is_forced) cell->momentum[axis] = cell->momentum[axis] + r->force[axis] / 2;
  }
  cell->time = r->viscous_time;
  cell->even_rate = r->even_rate;
  cell->odd_rate = r->odd_rate;
}

// The first half of a collision. `has_local_rates` is a constant, and is as in Fluid.
FUNCTION void Survey(const lanes* f, const Relaxation* r, int has_local_rates, Bulk* cell) {
  lanes pairs[kDirections], u[3];
  FindBulk(f, r, pairs, cell);
  if (!has_local_rates) return;
  FindVelocity(cell, u);
  const lanes time = ViscousTime(FindDeviator(pairs, cell->inverse, u, &cell->deviator), r);
  const real magic = r->fluid[kMagic];
  cell->time = time;
  cell->even_rate = (lanes)((real)1) / (time + (real)0.5f);
  if (!r->is_cumulant)
    cell->odd_rate = magic > 0 ? time / Fma(time, (real)0.5f, magic) : cell->even_rate;
}

// A whole collision. It returns the square of the momentum, and sets `density`. On the CPU, rows.cc
// takes the same steps with loads and stores between them.
FUNCTION lanes Collide(lanes* f, const Relaxation* r, int has_local_rates, lanes* density) {
  Bulk cell;
  Survey(f, r, has_local_rates, &cell);
  if (has_local_rates && r->is_cumulant) {
    RelaxCumulants(f, &cell, (lanes)((real)1) - cell.even_rate, r);
  } else {
    lanes evens = RelaxPair(f, 1, &cell, r);
    UNROLLED
    for (int k = 3; k < kDirections; k += 2) evens = evens + RelaxPair(f, k, &cell, r);
    f[0] = RelaxRest(f[0], evens, &cell, r);
  }
  *density = DensityOf(&cell, r);
  return Dot(cell.momentum, cell.momentum);
}
// NOLINTEND(google-readability-casting,modernize-*)
