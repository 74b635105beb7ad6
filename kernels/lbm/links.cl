// The rules for a cell's special links, and what else is done a cell at a time. It follows
// collide.cl, box.cl or sparse.cl, and the constants of layout.h.
//
// A rule has two halves, each of which touches only the slots that the cell's collision does. So it
// adds no dependency between cells: StartReflection follows a collision, and FinishReflection
// precedes the next. `datum` is that of the populations. The links' values have one that is higher
// by `offset`.

FUNCTION int DirectionOf(GLOBAL const int* link) { return link[3] & (kKeepsShear - 1); }
FUNCTION int KindOf(GLOBAL const int* link) { return (link[3] >> kKindShift) & 255; }
FUNCTION int ShareCell(GLOBAL const int* a, GLOBAL const int* b) {
  return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

// How many of a cell's links are outlets, which come first. The table has `available` from `link`
// on.
FUNCTION int CountOutlets(GLOBAL const int* link, INDEX available) {
  int count = 0;
  while (count < available && ShareCell(link + count * kLinkInts, link) &&
         KindOf(link + count * kLinkInts) == kOutlet) {
    ++count;
  }
  return count;
}

// Twice the speed out of an outlet. A cell's links say only roughly where that is, so for fluid
// that is leaving this is seldom less than its whole speed.
FUNCTION real TwiceOutward(GLOBAL const int* link, INDEX available, const real* u) {
  real inward[3];
  inward[0] = inward[1] = inward[2] = 0;
  for (int i = CountOutlets(link, available) - 1; i >= 0; --i) {
    for (int axis = 0; axis < kDimensions; ++axis)
      inward[axis] += Velocity(DirectionOf(link + i * kLinkInts), axis);
  }
  const real length = Sqrt(Dot(inward, inward));
  return length > 0 ? -2 * Dot(u, inward) / length : 0;
}

// Fluid that comes back through an outlet, or runs along it, gains kinetic energy from the outlet's
// rule, which viscosity limits only up to a speed of 3ν. So the rule is told of no more.
FUNCTION void DropBackflow(real twice_outward, GLOBAL const real* fluid, real* u) {
  const real speed = Sqrt(Dot(u, u)),
             most = twice_outward > fluid[kViscousTime] ? twice_outward : fluid[kViscousTime];
  for (int axis = 0; axis < kDimensions && speed > most; ++axis) u[axis] *= most / speed;
}

// What the velocity adds to the even part of an equilibrium, over the weight and the density. The
// cumulant collision's differs in three dimensions, by the axes that the direction does not move
// on.
FUNCTION real Kinetic(int k, const real* u, GLOBAL const real* fluid) {
  real cu = 0, aside = 0;
  for (int axis = 0; axis < kDimensions; ++axis) {
    cu += Velocity(k, axis) * u[axis];
    aside += Velocity(k, axis) == 0 ? u[axis] * u[axis] : 0;
  }
  const real usual = 4.5f * cu * cu - 1.5f * Dot(u, u);
  if (kDimensions == 2 || fluid[kSubgrid] == 0) return usual;
  return usual + (k > 2 * kDimensions ? 1.5f : -1.5f) * aside;
}

// Anti-bounce-back takes the flow to be uniform, and so drags at a profile as it leaves. This adds
// what it lacks, from the cell's own strain: the viscous stress, and the change of the kinetic term
// between the cell and the middle of the link, for a flow that does not change along itself.
FUNCTION void KeepShear(const Place* p, GLOBAL const int* link, INDEX available, real datum,
                        GLOBAL const real* fluid) {
  real f[kDirections], u[3];
  UNROLLED
  for (int k = 0; k < kDirections; ++k) f[k] = *Slot(p, k);
  const real inverse = 1 / (Moments(f, u) + datum);
  for (int axis = 0; axis < kDimensions; ++axis) u[axis] *= inverse;
  Deviator deviator;
  const Relaxation relaxation = RelaxationOf(fluid, datum, 0);
  const real rate = 1 / (ViscousTime(FindDeviator(f, inverse, u, &deviator), &relaxation) + 0.5f);
  // On the steps of an oblique outlet, the stress would feed an eddy that only runs along it.
  const real outward = TwiceOutward(link, available, u), speed = Sqrt(Dot(u, u));
  const real through = outward < 0 ? -outward : outward,
             share = through < speed ? through / speed : 1;
  if (link[3] & kStabilisesBackflow) DropBackflow(outward, fluid, u);
  for (int i = CountOutlets(link, available) - 1; i >= 0; --i) {
    const int k = DirectionOf(link + i * kLinkInts);
    real c[3], dc[3];
    UNROLLED
    for (int axis = 0; axis < kDimensions; ++axis) {
      c[axis] = Velocity(k, axis);
      dc[axis] = deviator.normal[axis] * c[axis];
    }
    UNROLLED
    for (int plane = 0; plane < kPlanes; ++plane) {
      dc[FirstAxisOf(plane)] += deviator.shear[plane] * c[SecondAxisOf(plane)];
      dc[SecondAxisOf(plane)] += deviator.shear[plane] * c[FirstAxisOf(plane)];
    }
    *OwnSlot(p, Opposite(k)) +=
        4.5f * Weight(k) * share *
        ((2 - rate) * Dot(c, dc) + rate * (3 * Dot(c, u) * Dot(c, dc) - 2 * Dot(u, dc)));
  }
}

// Where fluid leaves through an inlet, the given velocity meets the fluid's own in a layer that is
// thinner than a cell, and the cell rings. So it is rebuilt from its stress, with as much viscosity
// as an upwind scheme would give it.
FUNCTION void DampBackflow(const Place* p, real datum, GLOBAL const real* fluid) {
  real f[kDirections];
  UNROLLED
  for (int k = 0; k < kDirections; ++k) f[k] = *Slot(p, Opposite(k));
  Relaxation relaxation = RelaxationOf(fluid, datum, 0);
  relaxation.is_forced = 0;
  Bulk cell;
  real pairs[kDirections], u[3];
  FindBulk(f, &relaxation, pairs, &cell);
  FindVelocity(&cell, u);
  const real own = fluid[kViscousTime], wanted = 1.5f * Sqrt(Dot(u, u));
  if (own >= wanted || wanted >= 0.5f) return;
  FindDeviator(pairs, cell.inverse, u, &cell.deviator);
  // A collision keeps (τ − 1) / τ of the stress.
  const real kept = (wanted - 0.5f) / (wanted + 0.5f) * (own + 0.5f) / (own - 0.5f);
  RelaxCumulants(f, &cell, kept, &relaxation);
  UNROLLED
  for (int k = 0; k < kDirections; ++k) *Slot(p, Opposite(k)) = f[k];
}

FUNCTION real AmountOf(GLOBAL const int* link, GLOBAL const real* values, real inflow_factor) {
  const int follows_inflow = KindOf(link) == kInlet && !(link[3] & kHoldsPressure);
  return follows_inflow ? inflow_factor * values[kAmount] : values[kAmount];
}

// Turns what a cell sends along its links into what comes back. `link` is the cell's first link,
// and the table has `available` from there on. Returns how many links the cell has.
//
// A wall at the fraction q of its link interpolates linearly (Bouzidi, Firdaouss and Lallemand,
// 2001). An inlet is a wall that moves at `inflow_factor` times its velocity. An outlet sets the
// pressure by anti-bounce-back.
FUNCTION int StartReflection(const Place* p, GLOBAL const int* link, GLOBAL real* values,
                             INDEX available, real inflow_factor, real datum, real offset,
                             GLOBAL const real* fluid) {
  GLOBAL const int* const first = link;
  real u[3];
  u[0] = u[1] = u[2] = 0;
  if (KindOf(link) == kOutlet) {
    real f[kDirections];
    UNROLLED
    for (int k = 0; k < kDirections; ++k) f[k] = *Slot(p, Opposite(k));
    const real inverse = 1 / (Moments(f, u) + datum);
    for (int axis = 0; axis < kDimensions; ++axis) u[axis] *= inverse;
    if (link[3] & kStabilisesBackflow) DropBackflow(TwiceOutward(link, available, u), fluid, u);
  } else if ((link[3] & kStabilisesBackflow) && AmountOf(link, values, inflow_factor) < 0) {
    DampBackflow(p, datum, fluid);
  }
  int count = 0;
  for (; count < available && ShareCell(link, first); ++count) {
    const int k = DirectionOf(link);
    GLOBAL real* const slot = OwnSlot(p, Opposite(k));
    const real outgoing = *slot, two_q = 2 * values[kDistance];
    const real amount = AmountOf(link, values, inflow_factor);
    values[kOutgoing] = outgoing;
    if (KindOf(link) == kOutlet) {
      const real excess = amount + offset, density = excess + datum;
      *slot = 2 * Weight(k) * (excess + density * Kinetic(k, u, fluid)) - outgoing;
    } else if (two_q <= 1) {
      *slot = two_q * outgoing + amount;
    } else {
      *slot = (outgoing + amount + (two_q - 1) * *Slot(p, Opposite(k))) / two_q;
    }
    link += kLinkInts;
    values += kLinkValues;
  }
  return count;
}

// Completes a cell's links, as StartReflection takes them. A wall that is nearer than halfway also
// needs what the cell behind has just sent. Interpolation makes or loses a little mass, which in a
// closed domain would add up without end, so the rest population makes up for it.
FUNCTION int FinishReflection(const Place* p, GLOBAL const int* link, GLOBAL real* values,
                              INDEX available, real datum, real offset, GLOBAL const real* fluid) {
  int count = 0;
  for (; count < available && ShareCell(link + count * kLinkInts, link); ++count) {
    const int k = DirectionOf(link + count * kLinkInts);
    const real two_q = 2 * values[count * kLinkValues + kDistance];
    if (two_q < 1) *OwnSlot(p, Opposite(k)) += (1 - two_q) * *Slot(p, Opposite(k));
  }
  // Only now are the cell's populations whole, and its strain known.
  if (link[3] & kKeepsShear) KeepShear(p, link, available, datum, fluid);
  real gained = 0;
  for (int i = 0; i < count; ++i) {
    const int k = DirectionOf(link);
    values[kIncoming] = *OwnSlot(p, Opposite(k));
    if (2 * values[kDistance] != 1)
      gained += values[kIncoming] - values[kOutgoing] - values[kAmount];
    if (offset != 0) {
      values[kOutgoing] -= offset * Weight(k);
      values[kIncoming] -= offset * Weight(k);
    }
    link += kLinkInts;
    values += kLinkValues;
  }
  *OwnSlot(p, 0) -= gained;
  return count;
}

// Streams without colliding, so that a local step can follow. Of the two cells of a link, the one
// at which its population arrives in the lower direction does the exchange.
FUNCTION void SwapPairs(const Place* p) {
  UNROLLED
  for (int k = 1; k < kDirections; ++k) {
    if (k >= Opposite(DirectionAtSource(p, k))) continue;
    GLOBAL real *const theirs = Slot(p, k), *const own = OwnSlot(p, Opposite(k));
    const real arriving = *theirs;
    *theirs = *own;
    *own = arriving;
  }
}

// Writes the density less 1, and then the velocity, that a cell had when it collided. They lie
// `apart` elements from each other. The lattice must be between passes.
FUNCTION void Measure(const Place* p, int is_solid, real datum, GLOBAL const real* fluid,
                      GLOBAL real* out, int apart) {
  real f[kDirections], momentum[3];
  UNROLLED
  for (int k = 0; k < kDirections; ++k) f[k] = *OwnSlot(p, k);
  const real excess = Moments(f, momentum);
  out[0] = is_solid ? 0 : excess - (1 - datum);
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    out[(axis + 1) * apart] =
        is_solid ? 0 : (momentum[axis] - fluid[kForce + axis] / 2) / (excess + datum);
  }
}
