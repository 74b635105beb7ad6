// Where one cell's populations lie in a lattice that stores only its fluid, and the rule for its
// plain curved walls. It follows moments.cl, with `lanes` being `real`, and the constants of
// sparse_index.h.
// NOLINTBEGIN(google-readability-casting,modernize-*): this is C.

// The index gives a place in the layer below from that layer's end, and any other from its start.
typedef struct {
  GLOBAL real *below, *here, *above;
  int pitch;
  int axis;  // That counts the layers.
} Layers;

// The layer from which a streaming step takes population k.
FUNCTION GLOBAL real* SourceLayer(const Layers* layers, int k) {
  const int up = Velocity(k, layers->axis);
  return up > 0 ? layers->below : up < 0 ? layers->above : layers->here;
}

FUNCTION GLOBAL real* OwnLine(const Layers* layers, int k) {
  return layers->here + (kChunk + k * layers->pitch);
}

FUNCTION int SizeOfLayer(int pitch) { return kDirections * pitch + 2 * kChunk; }

// What a step finds at a WallValue's place.
FUNCTION real ValueAt(const Layers* layers, int place) {
  const int size = SizeOfLayer(layers->pitch);
  return *(place < 0      ? layers->below + place
           : place < size ? layers->here + place
                          : layers->above + (place - size));
}

// Linear interpolation at a wall (Bouzidi, Firdaouss and Lallemand, 2001). What returns along a
// link is what went out, moved part of the way towards the cell's `other` population on that line.
// A near wall's rule precedes the collision, and a far one's follows it.
//
// It returns the mass that it has made. Along an oblique wall, most of that stands for the flow
// past the steps of the cells, and cancels within a few cells. Taking it from the cell itself would
// roughen the wall, and lower its shear stress by 2%. So the layer's rest populations share the
// sum.
FUNCTION real Interpolate(GLOBAL real* layer, GLOBAL const int* wall, real other) {
  GLOBAL real* const slot = layer + wall[kWallSlot];
  const real change = (real)wall[kWallWeight] * ((real)1 / (int)kWholeWeight) * (other - *slot);
  *slot += change;
  return change;
}

typedef struct {
  Layers layers;
  GLOBAL const int* chunk;
  int cell;     // In its layer.
  int blocked;  // For a local step, and between passes, every link counts as blocked.
} Place;

// The functions from here on are those that box.cl has too.

FUNCTION GLOBAL real* OwnSlot(const Place* p, int k) { return OwnLine(&p->layers, k) + p->cell; }

FUNCTION int DirectionAtSource(const Place* p, int k) {
  (void)p;
  return k;
}

FUNCTION GLOBAL real* BulkSlot(const Place* p, int k) {
  if (k == 0) return OwnSlot(p, 0);
  return SourceLayer(&p->layers, k) + (p->chunk[kChunkSources + k - 1] + p->cell);
}

FUNCTION GLOBAL real* Slot(const Place* p, int k) {
  return (p->blocked >> k) & 1 ? OwnSlot(p, Opposite(k)) : BulkSlot(p, k);
}

// Most groups of cells touch a wall, so they all take Slot, which selects and does not branch.
FUNCTION int IsInBulk(const Place* p) {
  (void)p;
  return 0;
}
// NOLINTEND(google-readability-casting,modernize-*)
