// How an accelerator's work-items find their cells in a full box. It follows box.cl. They lie along
// a layer's flags, so a group reads and writes each direction's line in order.

// A run of `layers` layers, with the layers before and after it, which may lie elsewhere. `origin`
// is its first layer's number in the lattice, and `depth` the lattice's count.
#define LAYERS                                                                                     \
  GLOBAL real *f, INDEX f_offset, GLOBAL real *before, INDEX before_offset, GLOBAL real *after,    \
      INDEX after_offset, GLOBAL const int *flags, INDEX flags_offset, INDEX layers, INDEX origin, \
      INDEX stride, INDEX flags_stride, INDEX depth, int rows, int width, int pitch, int slips
#define LAYER_AT(layer) (f + (f_offset + (layer) * stride))
#define FLAGS_AT(layer, i) flags[flags_offset + (layer) * flags_stride + (i)]

// The cell at `x` in a row, as a Link has them.
#define PLACE_AT(layer, row, x, also_blocked)                                                 \
  PlaceOf((layer) == 0 ? before + before_offset : LAYER_AT((layer) - 1), LAYER_AT(layer),     \
          (layer) == layers - 1 ? after + after_offset : LAYER_AT((layer) + 1), row, rows, x, \
          width, pitch, SlipsOfLayer(slips, origin + (layer), depth),                         \
          FLAGS_AT(layer, (row) * pitch + (x)) | (also_blocked))

// Sets `place`, and the cell's coordinates `along` and `across`, or returns if it has no fluid.
#define FIND_CELL(layer, also_blocked)                                     \
  const int along = (int)MyItem() % pitch, across = (int)MyItem() / pitch; \
  if (across >= rows || FLAGS_AT(layer, MyItem()) == kSolid) return;       \
  const Place place = PLACE_AT(layer, across, along, also_blocked)

KERNEL void measure(LAYERS, FLUID, real datum, GLOBAL real* fields, INDEX fields_offset,
                    INDEX fields_stride) {
  const int row = (int)MyItem() / pitch, x = (int)MyItem() % pitch;
  if (row >= rows || x >= width) return;
  const INDEX layer = GROUP_ID(1);
  const Place place = PLACE_AT(layer, row, x, 0);
  Measure(&place, place.blocked == kSolid, datum, fluid + fluid_offset,
          fields + (fields_offset + layer * fields_stride + row * width + x), rows * width);
}
