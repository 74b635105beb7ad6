// The entries for an accelerator, which follow links.cl. Work-items lie along a layer's flags, so a
// group reads and writes each direction's line in order.

// A run of `layers` layers, with the layers before and after it, which may lie elsewhere.
#define LAYERS                                                                                  \
  GLOBAL real *f, INDEX f_offset, GLOBAL real *before, INDEX before_offset, GLOBAL real *after, \
      INDEX after_offset, INDEX stride, GLOBAL const int *flags, INDEX flags_offset,            \
      INDEX flags_stride, INDEX layers, int rows, int width, int pitch
#define FLAGS_AT(layer, i) flags[flags_offset + (layer) * flags_stride + (i)]
#define LAYER_AT(layer) (f + (f_offset + (layer) * stride))
#define NEIGHBOURHOOD_AT(layer, row)                                                               \
  NeighbourhoodOf((layer) == 0 ? before + before_offset : LAYER_AT((layer) - 1), LAYER_AT(layer),  \
                  (layer) == layers - 1 ? after + after_offset : LAYER_AT((layer) + 1), row, rows, \
                  width, pitch)

// Some of the run's links. `origin` is its first layer's number in the lattice.
#define LINKS                                                                            \
  GLOBAL const int *links, INDEX links_offset, GLOBAL real *values, INDEX values_offset, \
      INDEX count, INDEX origin

FUNCTION INDEX MyItem() { return GROUP_ID(0) * kGroupSize + LOCAL_ID(0); }

// `also_blocked` has every bit for a local step, and none for a streaming one. The first step in
// which a cell is unstable leaves its number, the density and u² in `instability`.
KERNEL void collide(LAYERS, int also_blocked, real even_rate, real odd_rate, real datum, real shift,
                    real force_x, real force_y, real force_z, GLOBAL real* instability,
                    INDEX instability_offset, int step) {
  const int i = (int)MyItem();
  const INDEX layer = GROUP_ID(1);
  const int cell_flags = i < rows * pitch ? FLAGS_AT(layer, i) : (int)kSolid;
  if (cell_flags == kSolid) return;
  const Neighbourhood around = NEIGHBOURHOOD_AT(layer, i / pitch);
  const int x = i % pitch, blocked = cell_flags | also_blocked;
  Relaxation relaxation;
  relaxation.even_rate = even_rate;
  relaxation.odd_rate = odd_rate;
  relaxation.force[0] = force_x;
  relaxation.force[1] = force_y;
  relaxation.force[2] = force_z;
  relaxation.is_forced = force_x != 0 || force_y != 0 || force_z != 0;
  relaxation.datum = datum;
  relaxation.shift = shift;

  real g[kDirections], density;
  UNROLLED
  for (int k = 0; k < kDirections; ++k) g[k] = *Slot(&around, x, blocked, k);
  const real speed2 = Collide(g, &relaxation, &density);
  UNROLLED
  for (int k = 0; k < kDirections; ++k) *Slot(&around, x, blocked, k) = g[Opposite(k)];

  if (!(speed2 < 1 && density > 0) && instability[instability_offset] == 0) {
    instability[instability_offset] = step;
    instability[instability_offset + 1] = density;
    instability[instability_offset + 2] = speed2;
  }
}

KERNEL void swap_pairs(LAYERS) {
  const int i = (int)MyItem();
  const INDEX layer = GROUP_ID(1);
  const int cell_flags = i < rows * pitch ? FLAGS_AT(layer, i) : (int)kSolid;
  if (cell_flags == kSolid) return;
  const Neighbourhood around = NEIGHBOURHOOD_AT(layer, i / pitch);
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    GLOBAL real* const theirs = Slot(&around, i % pitch, cell_flags, k);
    GLOBAL real* const own = OwnLine(&around, k + 1) + i % pitch;
    const real arriving = *theirs;
    *theirs = *own;
    *own = arriving;
  }
}

// In this entry and the next, the work-item of a cell's first link takes all that cell's links.
KERNEL void start_reflection(LAYERS, LINKS, int also_blocked, real inflow_factor, real datum,
                             real offset) {
  const INDEX i = MyItem();
  if (i >= count) return;
  GLOBAL const int* const link = links + (links_offset + kLinkInts * i);
  const INDEX layer = link[2] - origin;
  if (layer < 0 || layer >= layers || (i > 0 && ShareCell(link, link - kLinkInts))) return;
  const Neighbourhood around = NEIGHBOURHOOD_AT(layer, link[1]);
  StartReflection(&around, FLAGS_AT(layer, link[1] * pitch + link[0]) | also_blocked, link,
                  values + (values_offset + kLinkValues * i), count - i, inflow_factor, datum,
                  offset);
}

KERNEL void finish_reflection(LAYERS, LINKS, int also_blocked, real offset) {
  const INDEX i = MyItem();
  if (i >= count) return;
  GLOBAL const int* const link = links + (links_offset + kLinkInts * i);
  const INDEX layer = link[2] - origin;
  if (layer < 0 || layer >= layers || (i > 0 && ShareCell(link, link - kLinkInts))) return;
  const Neighbourhood around = NEIGHBOURHOOD_AT(layer, link[1]);
  FinishReflection(&around, FLAGS_AT(layer, link[1] * pitch + link[0]) | also_blocked, link,
                   values + (values_offset + kLinkValues * i), count - i, offset);
}

KERNEL void measure(LAYERS, real datum, real force_x, real force_y, real force_z,
                    GLOBAL real* fields, INDEX fields_offset, INDEX fields_stride) {
  const int i = (int)MyItem(), row = i / pitch, x = i % pitch;
  if (row >= rows || x >= width) return;
  const INDEX layer = GROUP_ID(1);
  const Neighbourhood around = NEIGHBOURHOOD_AT(layer, row);
  real force[3];
  force[0] = force_x;
  force[1] = force_y;
  force[2] = force_z;
  Measure(&around, x, FLAGS_AT(layer, i), datum, force,
          fields + (fields_offset + layer * fields_stride + row * width + x), rows * width);
}
