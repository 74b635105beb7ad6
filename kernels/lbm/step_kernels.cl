// An accelerator's entries for the stages of a pass. It follows box_kernels.cl or
// sparse_kernels.cl, which say where a work-item's cell lies.

// Some of the run's links.
#define LINKS \
  GLOBAL const int *links, INDEX links_offset, GLOBAL real *values, INDEX values_offset, INDEX count

// The first step in which a cell is unstable leaves an Instability in `report`.
#define STEP FLUID, real datum, real shift, GLOBAL real *report, INDEX report_offset, int step
#define COLLIDE(g)                                                                \
  const Relaxation relaxation = RelaxationOf(fluid + fluid_offset, datum, shift); \
  real density;                                                                   \
  const real momentum2 = Collide(g, &relaxation, kHasLocalRates, &density);       \
  if (!(momentum2 < density * density && density > 0))                            \
  Report(report + report_offset, step, density, momentum2, along, across, origin + GROUP_ID(1))

FUNCTION void Report(GLOBAL real* report, int step, real density, real momentum2, int along,
                     int across, INDEX layer) {
  if (report[0] != 0) return;
  report[0] = step;
  report[1] = density;
  report[2] = momentum2 / (density * density);
  report[3] = along;
  report[4] = across;
  report[5] = layer;
}

// A cell that touches no wall takes one branch to its loads and one to its stores, and tests no
// link.
KERNEL void streaming_step(LAYERS, STEP) {
  FIND_CELL(GROUP_ID(1), 0);
  real g[kDirections];
  if (IsInBulk(&place)) {
    UNROLLED
    for (int k = 0; k < kDirections; ++k) g[k] = *BulkSlot(&place, k);
  } else {
    UNROLLED
    for (int k = 0; k < kDirections; ++k) g[k] = *Slot(&place, k);
  }
  COLLIDE(g);
  if (IsInBulk(&place)) {
    UNROLLED
    for (int k = 0; k < kDirections; ++k) *BulkSlot(&place, k) = g[Opposite(k)];
  } else {
    UNROLLED
    for (int k = 0; k < kDirections; ++k) *Slot(&place, k) = g[Opposite(k)];
  }
}

KERNEL void local_step(LAYERS, STEP) {
  FIND_CELL(GROUP_ID(1), ~0);
  real g[kDirections];
  UNROLLED
  for (int k = 0; k < kDirections; ++k) g[k] = *OwnSlot(&place, Opposite(k));
  COLLIDE(g);
  UNROLLED
  for (int k = 0; k < kDirections; ++k) *OwnSlot(&place, k) = g[k];
}

KERNEL void swap_pairs(LAYERS) {
  FIND_CELL(GROUP_ID(1), 0);
  (void)along;
  (void)across;
  SwapPairs(&place);
}

// The work-item of a cell's first link takes all that cell's links. `also_blocked` has every bit
// for a local step, and none for a streaming one.
#define FIND_LINK                                                                           \
  const INDEX i = MyItem();                                                                 \
  if (i >= count) return;                                                                   \
  GLOBAL const int* const link = links + (links_offset + kLinkInts * i);                    \
  const INDEX layer = link[2] - origin;                                                     \
  if (layer < 0 || layer >= layers || (i > 0 && ShareCell(link, link - kLinkInts))) return; \
  const Place place = PLACE_AT(layer, link[1], link[0], also_blocked)

KERNEL void start_reflection(LAYERS, LINKS, FLUID, int also_blocked, real inflow_factor, real datum,
                             real offset) {
  FIND_LINK;
  StartReflection(&place, link, values + (values_offset + kLinkValues * i), count - i,
                  inflow_factor, datum, offset, fluid + fluid_offset);
}

KERNEL void finish_reflection(LAYERS, LINKS, FLUID, int also_blocked, real datum, real offset) {
  FIND_LINK;
  FinishReflection(&place, link, values + (values_offset + kLinkValues * i), count - i, datum,
                   offset, fluid + fluid_offset);
}
