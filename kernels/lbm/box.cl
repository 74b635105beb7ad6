// Where one cell's populations lie in a full box. It follows moments.cl, with `lanes` being `real`.
// NOLINTBEGIN(google-readability-casting,modernize-*): this is C.

typedef struct {
  GLOBAL real *below, *here, *above;  // Layers.
  int south, row, north;              // Offsets in a layer.
  int west, x, east;
  int pitch;
  int slips;    // As in Shape, for the slip walls that the cell touches.
  int blocked;  // For a local step, and between passes, every link counts as blocked.
} Place;

// Neighbours wrap round, except at a slip wall, where the cell's mirror image is its neighbour.
// `slips` must already lack the walls that the layer does not touch.
FUNCTION Place PlaceOf(GLOBAL real* below, GLOBAL real* here, GLOBAL real* above, int row, int rows,
                       int x, int width, int pitch, int slips, int blocked) {
  const int stride = kDirections * pitch;
  slips &= (x == 0 ? 1 : 0) | (x == width - 1 ? 2 : 0) | (row == 0 ? 4 : 0) |
           (row == rows - 1 ? 8 : 0) | 48;
  Place p;
  p.west = slips & 1 ? x : x == 0 ? width - 1 : x - 1;
  p.x = x;
  p.east = slips & 2 ? x : x == width - 1 ? 0 : x + 1;
  p.south = (slips & 4 ? row : row == 0 ? rows - 1 : row - 1) * stride;
  p.row = row * stride;
  p.north = (slips & 8 ? row : row == rows - 1 ? 0 : row + 1) * stride;
  p.below = slips & 16 ? here : below;
  p.here = here;
  p.above = slips & 32 ? here : above;
  p.pitch = pitch;
  p.slips = slips;
  p.blocked = blocked;
  return p;
}

FUNCTION int SlipsOfLayer(int slips, INDEX layer, INDEX layers) {
  return slips & (15 | (layer == 0 ? 16 : 0) | (layer == layers - 1 ? 32 : 0));
}

// The direction that population k had before the slip walls in `slips` reflected it.
FUNCTION int Unreflected(int k, int slips) {
  int fitting = (1 << kDirections) - 1;  // A bit for each direction that fits the axes so far.
  UNROLLED
  for (int axis = 0; axis < kDimensions; ++axis) {
    const int side = axis == kDimensions - 1 ? 4 : 2 * axis, c = Velocity(k, axis);
    const int up = Up(axis), down = (up & 0x2AAAA) << 1 | (up & 0x55554) >> 1;
    const int is_reflected = (slips >> (c > 0 ? side : side + 1)) & 1;
    fitting &= c == 0 ? ~(up | down) : (c > 0) != is_reflected ? up : down;
  }
  return (fitting & 0x2AAAA ? 1 : 0) | (fitting & 0x4CCCC ? 2 : 0) | (fitting & 0xF0F0 ? 4 : 0) |
         (fitting & 0xFF00 ? 8 : 0) | (fitting & 0x70000 ? 16 : 0);
}

// The line from which a streaming step takes population k, if that is the source row's `line`.
FUNCTION GLOBAL real* SourceLine(const Place* p, int k, int line) {
  const int up = Velocity(k, kDimensions - 1), north = kDimensions == 3 ? Velocity(k, 1) : 0;
  GLOBAL real* const layer = up > 0 ? p->below : up < 0 ? p->above : p->here;
  return layer + ((north > 0 ? p->south : north < 0 ? p->north : p->row) + line * p->pitch);
}

FUNCTION GLOBAL real* SourceSlot(const Place* p, int k, int line) {
  return SourceLine(p, k, line) + (Velocity(k, 0) > 0   ? p->west
                                   : Velocity(k, 0) < 0 ? p->east
                                                        : p->x);
}

// The functions from here on are those that sparse.cl has too.

FUNCTION GLOBAL real* OwnSlot(const Place* p, int k) {
  return p->here + (p->row + k * p->pitch + p->x);
}

// The direction in which population k left its source.
FUNCTION int DirectionAtSource(const Place* p, int k) {
  return p->slips == 0 ? k : Unreflected(k, p->slips);
}

// Holds population k before the collision, and its opposite afterwards.
FUNCTION GLOBAL real* Slot(const Place* p, int k) {
  if ((p->blocked >> k) & 1) return OwnSlot(p, Opposite(k));
  return SourceSlot(p, k, DirectionAtSource(p, k));
}

// For a cell that touches no wall, Slot needs no test.
FUNCTION int IsInBulk(const Place* p) { return (p->blocked | p->slips) == 0; }
FUNCTION GLOBAL real* BulkSlot(const Place* p, int k) { return SourceSlot(p, k, k); }
// NOLINTEND(google-readability-casting,modernize-*)
