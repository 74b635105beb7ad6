// Where one cell's populations lie, and the rules for its special links. It follows collide.cl,
// with `lanes` being `real`, and the constants of lattice.h.
//
// A rule has two halves, each of which touches only the slots that the cell's collision does. So it
// adds no dependency between cells: Reflect follows a collision, and Admit precedes the next.
// `datum` is that of the populations. The links' values have one that is higher by `offset`.

// A row of cells, and the rows round it.
typedef struct {
  GLOBAL real *below, *here, *above;  // Layers.
  int south, row, north;              // Offsets in a layer.
  int width, pitch;
} Place;

FUNCTION Place PlaceOf(GLOBAL real* below, GLOBAL real* here, GLOBAL real* above, int row, int rows,
                       int width, int pitch) {
  const int stride = kDirections * pitch;
  Place place;
  place.below = below;
  place.here = here;
  place.above = above;
  place.south = (row == 0 ? rows - 1 : row - 1) * stride;
  place.row = row * stride;
  place.north = (row == rows - 1 ? 0 : row + 1) * stride;
  place.width = width;
  place.pitch = pitch;
  return place;
}

FUNCTION GLOBAL real* OwnLine(const Place* p, int k) { return p->here + (p->row + k * p->pitch); }

// The line that a far step takes population k from.
FUNCTION GLOBAL real* SourceLine(const Place* p, int k) {
  const int up = Velocity(k, kDimensions - 1), north = kDimensions == 3 ? Velocity(k, 1) : 0;
  GLOBAL real* const layer = up > 0 ? p->below : up < 0 ? p->above : p->here;
  return layer + ((north > 0 ? p->south : north < 0 ? p->north : p->row) + k * p->pitch);
}

// Holds population k before the collision, and its opposite afterwards. To a near step every link
// is `blocked`, and so it is at rest.
FUNCTION GLOBAL real* Slot(const Place* p, int x, int blocked, int k) {
  if ((blocked >> k) & 1) return OwnLine(p, Opposite(k)) + x;
  const int from = x - Velocity(k, 0);
  return SourceLine(p, k) + (from < 0 ? p->width - 1 : from == p->width ? 0 : from);
}

FUNCTION int DirectionOf(GLOBAL const int* link) { return link[3] & 255; }
FUNCTION int KindOf(GLOBAL const int* link) { return (link[3] >> 8) & 255; }
FUNCTION int AreOfOneCell(GLOBAL const int* a, GLOBAL const int* b) {
  return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

// Turns what a cell sends along its links into what comes back. `link` is the cell's first, of
// `available` in the table, and the result is how many it has.
//
// A wall interpolates linearly (Bouzidi, Firdaouss and Lallemand, 2001), and an inlet is a wall
// that moves at `drive` times its velocity. An outlet sets the pressure by anti-bounce-back.
FUNCTION int Reflect(const Place* p, int blocked, GLOBAL const int* link, GLOBAL real* values,
                     INDEX available, real drive, real datum, real offset) {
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
  for (; count < available && AreOfOneCell(link, first); ++count) {
    const int k = DirectionOf(link);
    GLOBAL real* const slot = OwnLine(p, Opposite(k)) + x;
    const real left = *slot, twice = 2 * values[kDistance];
    const real amount = KindOf(link) == kInlet ? drive * values[kAmount] : values[kAmount];
    values[kLeft] = left;
    if (KindOf(link) == kOutlet) {
      const real cu = Velocity(k, 0) * u[0] + Velocity(k, 1) * u[1] + Velocity(k, 2) * u[2];
      const real excess = amount + offset, density = excess + datum;
      *slot = 2 * Weight(k) * (excess + density * (4.5f * cu * cu - 1.5f * Dot(u, u))) - left;
    } else if (twice <= 1) {
      *slot = twice * left + amount;
    } else {
      *slot = (left + amount + (twice - 1) * *Slot(p, x, blocked, Opposite(k))) / twice;
    }
    link += 4;
    values += kLinkValues;
  }
  return count;
}

// Completes a cell's links, as Reflect takes them. A wall that is nearer than halfway also needs
// what the cell behind has just sent. Interpolation makes or loses a little mass, which in a closed
// domain would add up without end, so the rest population makes up for it.
FUNCTION int Admit(const Place* p, int blocked, GLOBAL const int* link, GLOBAL real* values,
                   INDEX available, real offset) {
  GLOBAL const int* const first = link;
  const int x = link[0];
  real gained = 0;
  int count = 0;
  for (; count < available && AreOfOneCell(link, first); ++count) {
    const int k = DirectionOf(link);
    GLOBAL real* const slot = OwnLine(p, Opposite(k)) + x;
    const real twice = 2 * values[kDistance];
    if (twice < 1) *slot += (1 - twice) * *Slot(p, x, blocked, Opposite(k));
    values[kEntered] = *slot;
    if (twice != 1) gained += *slot - values[kLeft] - values[kAmount];
    if (offset != 0) {
      values[kLeft] -= offset * Weight(k);
      values[kEntered] -= offset * Weight(k);
    }
    link += 4;
    values += kLinkValues;
  }
  OwnLine(p, 0)[x] -= gained;
  return count;
}

// Writes the density less the datum, and then the velocity, of a cell at rest. They are `apart`
// elements from each other.
FUNCTION void Measure(const Place* p, int x, int word, real datum, const real* force,
                      GLOBAL real* out, int apart) {
  real f[kDirections], u[3];
  UNROLLED
  for (int k = 0; k < kDirections; ++k) f[k] = OwnLine(p, k)[x];
  const real excess = Flow(f, datum, force, u);
  out[0] = word == kSolid ? 1 - datum : excess;
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    out[(axis + 1) * apart] = word == kSolid ? 0 : u[axis];
  }
}
