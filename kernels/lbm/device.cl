// The entries for an accelerator, which follow links.cl. Work-items lie along a layer's words, so a
// group reads and writes each direction's line in order.

// A run of `layers` layers, with the layers before and after it, which may lie elsewhere.
#define LAYERS                                                                                  \
  GLOBAL real *f, INDEX f_offset, GLOBAL real *before, INDEX before_offset, GLOBAL real *after, \
      INDEX after_offset, INDEX stride, GLOBAL const int *words, INDEX words_offset,            \
      INDEX words_stride, INDEX layers, int rows, int width, int pitch
#define WORD_AT(layer, i) words[words_offset + (layer) * words_stride + (i)]
#define LAYER_AT(layer) (f + (f_offset + (layer) * stride))
#define PLACE_AT(layer, row)                                                                      \
  PlaceOf((layer) == 0 ? before + before_offset : LAYER_AT((layer) - 1), LAYER_AT(layer),         \
          (layer) == layers - 1 ? after + after_offset : LAYER_AT((layer) + 1), row, rows, width, \
          pitch)

// Some of the run's links. `origin` is its first layer's number in the lattice.
#define LINKS                                                                            \
  GLOBAL const int *links, INDEX links_offset, GLOBAL real *values, INDEX values_offset, \
      INDEX count, INDEX origin

FUNCTION INDEX MyItem() { return GROUP_ID(0) * kGroupSize + LOCAL_ID(0); }

// `also_blocked` has every bit for a near step, and none for a far one. The first step in which a
// cell goes wrong leaves its number, density and u² in `alarm`.
KERNEL void collide(LAYERS, int also_blocked, real even_rate, real odd_rate, real datum, real shift,
                    real force_x, real force_y, real force_z, GLOBAL real* alarm,
                    INDEX alarm_offset, int step) {
  const int i = (int)MyItem();
  const INDEX layer = GROUP_ID(1);
  const int word = i < rows * pitch ? WORD_AT(layer, i) : (int)kSolid;
  if (word == kSolid) return;
  const Place place = PLACE_AT(layer, i / pitch);
  const int x = i % pitch, blocked = word | also_blocked;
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
  for (int k = 0; k < kDirections; ++k) g[k] = *Slot(&place, x, blocked, k);
  const real speed2 = Collide(g, &relaxation, &density);
  UNROLLED
  for (int k = 0; k < kDirections; ++k) *Slot(&place, x, blocked, k) = g[Opposite(k)];

  if (!(speed2 < 1 && density > 0) && alarm[alarm_offset] == 0) {
    alarm[alarm_offset] = step;
    alarm[alarm_offset + 1] = density;
    alarm[alarm_offset + 2] = speed2;
  }
}

KERNEL void swap_pairs(LAYERS) {
  const int i = (int)MyItem();
  const INDEX layer = GROUP_ID(1);
  const int word = i < rows * pitch ? WORD_AT(layer, i) : (int)kSolid;
  if (word == kSolid) return;
  const Place place = PLACE_AT(layer, i / pitch);
  UNROLLED
  for (int k = 1; k < kDirections; k += 2) {
    GLOBAL real* const theirs = Slot(&place, i % pitch, word, k);
    GLOBAL real* const own = OwnLine(&place, k + 1) + i % pitch;
    const real arriving = *theirs;
    *theirs = *own;
    *own = arriving;
  }
}

// In this and the next, a cell's first link does the work of all.
KERNEL void reflect(LAYERS, LINKS, int also_blocked, real drive, real datum, real offset) {
  const INDEX i = MyItem();
  if (i >= count) return;
  GLOBAL const int* const link = links + (links_offset + 4 * i);
  const INDEX layer = link[2] - origin;
  if (layer < 0 || layer >= layers || (i > 0 && AreOfOneCell(link, link - 4))) return;
  const Place place = PLACE_AT(layer, link[1]);
  Reflect(&place, WORD_AT(layer, link[1] * pitch + link[0]) | also_blocked, link,
          values + (values_offset + kLinkValues * i), count - i, drive, datum, offset);
}

KERNEL void admit(LAYERS, LINKS, int also_blocked, real offset) {
  const INDEX i = MyItem();
  if (i >= count) return;
  GLOBAL const int* const link = links + (links_offset + 4 * i);
  const INDEX layer = link[2] - origin;
  if (layer < 0 || layer >= layers || (i > 0 && AreOfOneCell(link, link - 4))) return;
  const Place place = PLACE_AT(layer, link[1]);
  Admit(&place, WORD_AT(layer, link[1] * pitch + link[0]) | also_blocked, link,
        values + (values_offset + kLinkValues * i), count - i, offset);
}

KERNEL void measure(LAYERS, real datum, real force_x, real force_y, real force_z,
                    GLOBAL real* fields, INDEX fields_offset, INDEX fields_stride) {
  const int i = (int)MyItem(), row = i / pitch, x = i % pitch;
  if (row >= rows || x >= width) return;
  const INDEX layer = GROUP_ID(1);
  const Place place = PLACE_AT(layer, row);
  real force[3];
  force[0] = force_x;
  force[1] = force_y;
  force[2] = force_z;
  Measure(&place, x, WORD_AT(layer, i), datum, force,
          fields + (fields_offset + layer * fields_stride + row * width + x), rows * width);
}
