// Where one cell's populations lie, and the rules for its special links. It follows collide.cl,
// with `lanes` being `real`, and the constants of layout.h.
//
// A rule has two halves, each of which touches only the slots that the cell's collision does. So it
// adds no dependency between cells: StartReflection follows a collision, and FinishReflection
// precedes the next. `datum` is that of the populations. The links' values have one that is higher
// by `offset`.

// Where a row of cells lies, and the rows round it.
typedef struct {
  GLOBAL real *below, *here, *above;  // Layers.
  int south, row, north;              // Offsets in a layer.
  int width, pitch;
} Neighbourhood;

FUNCTION Neighbourhood NeighbourhoodOf(GLOBAL real* below, GLOBAL real* here, GLOBAL real* above,
                                       int row, int rows, int width, int pitch) {
  const int stride = kDirections * pitch;
  Neighbourhood around;
  around.below = below;
  around.here = here;
  around.above = above;
  around.south = (row == 0 ? rows - 1 : row - 1) * stride;
  around.row = row * stride;
  around.north = (row == rows - 1 ? 0 : row + 1) * stride;
  around.width = width;
  around.pitch = pitch;
  return around;
}

FUNCTION GLOBAL real* OwnLine(const Neighbourhood* p, int k) {
  return p->here + (p->row + k * p->pitch);
}

// The line that a streaming step takes population k from.
FUNCTION GLOBAL real* SourceLine(const Neighbourhood* p, int k) {
  const int up = Velocity(k, kDimensions - 1), north = kDimensions == 3 ? Velocity(k, 1) : 0;
  GLOBAL real* const layer = up > 0 ? p->below : up < 0 ? p->above : p->here;
  return layer + ((north > 0 ? p->south : north < 0 ? p->north : p->row) + k * p->pitch);
}

// Holds population k before the collision, and its opposite afterwards. For a local step, and
// between passes, give every link as `blocked`.
FUNCTION GLOBAL real* Slot(const Neighbourhood* p, int x, int blocked, int k) {
  if ((blocked >> k) & 1) return OwnLine(p, Opposite(k)) + x;
  const int from = x - Velocity(k, 0);
  return SourceLine(p, k) + (from < 0 ? p->width - 1 : from == p->width ? 0 : from);
}

FUNCTION int DirectionOf(GLOBAL const int* link) { return link[3] & 255; }
FUNCTION int KindOf(GLOBAL const int* link) { return (link[3] >> kKindShift) & 255; }
FUNCTION int ShareCell(GLOBAL const int* a, GLOBAL const int* b) {
  return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

// Turns what a cell sends along its links into what comes back. `link` is the cell's first link,
// and the table has `available` from there on. Returns how many links the cell has.
//
// A wall at the fraction q of its link interpolates linearly (Bouzidi, Firdaouss and Lallemand,
// 2001). An inlet is a wall that moves at `inflow_factor` times its velocity. An outlet sets the
// pressure by anti-bounce-back.
FUNCTION int StartReflection(const Neighbourhood* p, int blocked, GLOBAL const int* link,
                             GLOBAL real* values, INDEX available, real inflow_factor, real datum,
                             real offset) {
  GLOBAL const int* const first = link;
  const int x = link[0];
  real u[3];
  u[0] = u[1] = u[2] = 0;
  if (KindOf(link) == kOutlet) {
    real f[kDirections];
    UNROLLED
    for (int k = 0; k < kDirections; ++k) f[k] = *Slot(p, x, blocked, Opposite(k));
    const real inverse = 1 / (Moments(f, u) + datum);
    for (int axis = 0; axis < kDimensions; ++axis) u[axis] *= inverse;
  }
  int count = 0;
  for (; count < available && ShareCell(link, first); ++count) {
    const int k = DirectionOf(link);
    GLOBAL real* const slot = OwnLine(p, Opposite(k)) + x;
    const real outgoing = *slot, two_q = 2 * values[kDistance];
    const real amount = KindOf(link) == kInlet ? inflow_factor * values[kAmount] : values[kAmount];
    values[kOutgoing] = outgoing;
    if (KindOf(link) == kOutlet) {
      const real cu = Velocity(k, 0) * u[0] + Velocity(k, 1) * u[1] + Velocity(k, 2) * u[2];
      const real excess = amount + offset, density = excess + datum;
      *slot = 2 * Weight(k) * (excess + density * (4.5f * cu * cu - 1.5f * Dot(u, u))) - outgoing;
    } else if (two_q <= 1) {
      *slot = two_q * outgoing + amount;
    } else {
      *slot = (outgoing + amount + (two_q - 1) * *Slot(p, x, blocked, Opposite(k))) / two_q;
    }
    link += kLinkInts;
    values += kLinkValues;
  }
  return count;
}

// Completes a cell's links, as StartReflection takes them. A wall that is nearer than halfway also
// needs what the cell behind has just sent. Interpolation makes or loses a little mass, which in a
// closed domain would add up without end, so the rest population makes up for it.
FUNCTION int FinishReflection(const Neighbourhood* p, int blocked, GLOBAL const int* link,
                              GLOBAL real* values, INDEX available, real offset) {
  GLOBAL const int* const first = link;
  const int x = link[0];
  real gained = 0;
  int count = 0;
  for (; count < available && ShareCell(link, first); ++count) {
    const int k = DirectionOf(link);
    GLOBAL real* const slot = OwnLine(p, Opposite(k)) + x;
    const real two_q = 2 * values[kDistance];
    if (two_q < 1) *slot += (1 - two_q) * *Slot(p, x, blocked, Opposite(k));
    values[kIncoming] = *slot;
    if (two_q != 1) gained += *slot - values[kOutgoing] - values[kAmount];
    if (offset != 0) {
      values[kOutgoing] -= offset * Weight(k);
      values[kIncoming] -= offset * Weight(k);
    }
    link += kLinkInts;
    values += kLinkValues;
  }
  OwnLine(p, 0)[x] -= gained;
  return count;
}

// Writes a cell's density less 1, and then its velocity, `apart` elements from each other. The
// lattice must be between passes.
FUNCTION void Measure(const Neighbourhood* p, int x, int cell_flags, real datum, const real* force,
                      GLOBAL real* out, int apart) {
  real f[kDirections], u[3];
  UNROLLED
  for (int k = 0; k < kDirections; ++k) f[k] = OwnLine(p, k)[x];
  const real excess = Flow(f, datum, force, u);
  out[0] = cell_flags == kSolid ? 0 : excess - (1 - datum);
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    out[(axis + 1) * apart] = cell_flags == kSolid ? 0 : u[axis];
  }
}
