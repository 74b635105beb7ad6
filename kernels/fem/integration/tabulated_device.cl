// The entry for an accelerator, with a work-item for each cell. It follows tabulated.cl. The matrix
// is too large for registers, so it is summed where it is to end.

// As `integrate` in device.cl.
KERNEL void integrate(INDEX count, int point_count, int set_count, GLOBAL real* matrices,
                      INDEX matrices_at, GLOBAL real* loads, INDEX loads_at, GLOBAL real* volumes,
                      INDEX volumes_at, GLOBAL const real* points, INDEX points_at,
                      GLOBAL const int* cells, INDEX cells_at, GLOBAL const real* table,
                      INDEX table_at, GLOBAL const real* shapes, INDEX shapes_at,
                      GLOBAL const int* sets, INDEX sets_at) {
  const INDEX cell = GROUP_ID(0) * kGroupSize + LOCAL_ID(0);
  if (cell >= count) return;
  const INDEX set = sets_at >= 0 ? sets[sets_at + cell] : set_count > 1 ? cell : 0;
  GLOBAL const int* const nodes = cells + (cells_at + cell * NODES);
  int has_stray = set < 0 || set >= set_count;
  real edges[3 * NODES], coefficients[20], load[NODES];
  for (int i = 0; i < NODES; ++i) {
    const int point = nodes[i];
    has_stray |= point < 0 || point >= point_count;
    GLOBAL const real* const place = points + (points_at + 3 * (INDEX)(has_stray ? 0 : point));
    for (int m = 0; m < 3; ++m) edges[3 * i + m] = i == 0 ? place[m] : place[m] - edges[m];
  }
  for (int k = 0; k < 20; ++k) coefficients[k] = table[table_at + 20 * (has_stray ? 0 : set) + k];

  const real volume = IntegrateTabulated(edges, coefficients, shapes + shapes_at, kMaxSamples,
                                         matrices + (matrices_at + cell * (NODES * NODES)), load);
  volumes[volumes_at + cell] = has_stray ? -1 : volume;
  for (int i = 0; i < NODES; ++i) loads[loads_at + cell * NODES + i] = load[i];
}
