// How an accelerator's work-items find their cells in a lattice that stores only its fluid. It
// follows sparse.cl. Sixteen neighbouring work-items take a chunk, so they read and write each
// direction's line in order.

// A run of `layers` layers of a part that has `part_layers`, from its layer `skipped` on. `origin`
// is the run's first layer's number in the lattice. The offsets of `f` and `index` are those that
// the lattice's first layer would have. `before` ends the layer below the part, and `after` begins
// the one above it.
#define LAYERS                                                                                     \
  GLOBAL real *f, INDEX f_offset, GLOBAL real *before, INDEX before_offset, GLOBAL real *after,    \
      INDEX after_offset, GLOBAL const int *index, INDEX index_offset, INDEX layers, INDEX origin, \
      GLOBAL const INDEX *directory, INDEX directory_offset, INDEX skipped, INDEX part_layers,     \
      int axis
#define ENTRY(layer, name) directory[directory_offset + (skipped + (layer)) * kEntryValues + (name)]
#define TABLE(layer, name) (index + (index_offset + ENTRY(layer, name)))

FUNCTION Layers LayersOf(GLOBAL real* here, int pitch, int axis, GLOBAL real* before,
                         GLOBAL real* after, INDEX layer, INDEX layers) {
  Layers around;
  around.below = layer == 0 ? before : here;
  around.here = here;
  around.above = layer == layers - 1 ? after : here + SizeOfLayer(pitch);
  around.pitch = pitch;
  around.axis = axis;
  return around;
}
#define LAYERS_AT(layer)                                                           \
  LayersOf(f + (f_offset + ENTRY(layer, kStart)), (int)ENTRY(layer, kPitch), axis, \
           before + before_offset, after + after_offset, skipped + (layer), part_layers)

FUNCTION Place PlaceOf(Layers layers, GLOBAL const int* chunk, int cell, int blocked) {
  Place place;
  place.layers = layers;
  place.chunk = chunk;
  place.cell = cell;
  place.blocked = blocked;
  return place;
}
// A cell of a layer and its chunk, as a Link has them.
#define PLACE_AT(layer, chunk, cell, also_blocked)                              \
  PlaceOf(LAYERS_AT(layer), TABLE(layer, kChunks) + (chunk) * kChunkInts, cell, \
          TABLE(layer, kFlags)[cell] | (also_blocked))

// Sets `place`, and the cell's coordinates `along` and `across`, or returns if there is no cell.
#define FIND_CELL(layer, also_blocked)                                          \
  const int number = (int)(MyItem() / kChunk), lane = (int)(MyItem() % kChunk); \
  if (number >= ENTRY(layer, kChunkCount)) return;                              \
  GLOBAL const int* const chunk = TABLE(layer, kChunks) + number * kChunkInts;  \
  if (lane >= chunk[kChunkCells]) return;                                       \
  const int along = chunk[kChunkAlong] + lane, across = chunk[kChunkRow];       \
  const Place place = PLACE_AT(layer, number, chunk[kChunkFirst] + lane, also_blocked)

// A group takes a layer.
KERNEL void interpolate(LAYERS, int is_local, int is_far) {
  LOCAL_ARRAY real sums[kGroupSize];
  const int me = LOCAL_ID(0);
  const INDEX layer = GROUP_ID(1), count = ENTRY(layer, is_far ? kFarCount : kNearCount);
  GLOBAL const int* const walls = TABLE(layer, is_far ? kFarWalls : kNearWalls);
  const Layers around = LAYERS_AT(layer);
  real made = 0;
  for (INDEX i = me; i < count; i += kGroupSize) {
    GLOBAL const int* const wall = walls + i * kWallInts;
    made += Interpolate(around.here, wall,
                        ValueAt(&around, wall[is_local ? kWallLocalSource : kWallSource]));
  }
  sums[me] = made;
  for (int width = kGroupSize / 2; width > 0; width /= 2) {
    BARRIER();
    if (me < width) sums[me] += sums[me + width];
  }
  BARRIER();
  const INDEX cells = count > 0 ? ENTRY(layer, kCellCount) : 0;
  for (INDEX i = me; i < cells; i += kGroupSize) OwnLine(&around, 0)[i] -= sums[0] / (real)cells;
}

// `fields_offset` is that which the lattice's first cell would have.
KERNEL void measure(LAYERS, FLUID, real datum, GLOBAL real* fields, INDEX fields_offset,
                    INDEX fields_stride) {
  const INDEX layer = GROUP_ID(1), cell = MyItem();
  if (cell >= ENTRY(layer, kCellCount)) return;
  const Place place = PLACE_AT(layer, 0, (int)cell, 0);
  Measure(&place, 0, datum, fluid + fluid_offset,
          fields + (fields_offset + (ENTRY(layer, kFirstCell) + cell) * fields_stride), 1);
}
