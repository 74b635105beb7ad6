// The entry for an accelerator, with a work-item for each cell. It follows prism.cl and
// integrate.cl, which is given `edges` and `coefficients`: each the work-item's own, in registers
// or in local memory.

// A tile's columns are compact. `sets` is absent if its place is negative.
KERNEL void integrate(INDEX count, int point_count, int set_count, GLOBAL real* matrices,
                      INDEX matrices_at, GLOBAL real* loads, INDEX loads_at, GLOBAL real* volumes,
                      INDEX volumes_at, GLOBAL const real* points, INDEX points_at,
                      GLOBAL const int* cells, INDEX cells_at, GLOBAL const real* table,
                      INDEX table_at, GLOBAL const int* sets, INDEX sets_at) {
  // Odd strides keep a group's accesses in different banks.
  LOCAL_ARRAY real shared_edges[LOCAL_GEOMETRY ? kGroupSize * kEdgeStride : 1];
  LOCAL_ARRAY real shared[LOCAL_COEFFICIENTS || kIsStaged ? kGroupSize * 21 : 1];
  const int me = LOCAL_ID(0);
  const INDEX first = GROUP_ID(0) * kGroupSize;
  const int present = (int)(count - first < kGroupSize ? count - first : kGroupSize);
  const INDEX cell = first + (me < present ? me : 0);

#if LOCAL_GEOMETRY
  LOCAL real* const edges = shared_edges + me * kEdgeStride;
#else
  real edges[3 * kNodes];
#endif
  int is_in_range = 1;
  real origin[3];
  UNROLLED
  for (int i = 0; i < kNodes; ++i) {
    const int point = cells[cells_at + cell * kNodes + i];
    is_in_range &= point >= 0 && point < point_count;
    UNROLLED
    for (int m = 0; m < 3; ++m) {
      const real x = points[points_at + 3 * (INDEX)(is_in_range ? point : 0) + m];
      if (i == 0) origin[m] = x;
      edges[3 * i + m] = x - origin[m];
    }
  }

  const INDEX set = sets_at >= 0 ? sets[sets_at + cell] : set_count > 1 ? cell : 0;
  is_in_range &= set >= 0 && set < set_count;
  GLOBAL const real* const own = table + (table_at + 20 * (is_in_range ? set : 0));
#if LOCAL_COEFFICIENTS
  LOCAL real* const coefficients = shared + me * 21;
  if (sets_at < 0 && set_count > 1) {
    for (int k = me; k < 20 * present; k += kGroupSize) {
      shared[k + k / 20] = table[table_at + 20 * first + k];
    }
  }
  for (int k = 0; k < 20 && (sets_at >= 0 || set_count == 1 || me >= present); ++k) {
    coefficients[k] = own[k];
  }
  BARRIER();
#else
  real coefficients[20];
  UNROLLED
  for (int k = 0; k < 20; ++k) coefficients[k] = own[k];
#endif

  real matrix[kNodes * kNodes], load[kNodes];
  const real volume = IntegrateInOrder(edges, coefficients, kOrder, matrix, load);

  if (me < present) {
    volumes[volumes_at + cell] = is_in_range ? volume : -1;
    UNROLLED
    for (int i = 0; i < kNodes; ++i) loads[loads_at + cell * kNodes + i] = load[i];
    UNROLLED
    for (int k = 0; k < kNodes * kNodes && !kIsStaged; ++k) {
      matrices[matrices_at + cell * (kNodes * kNodes) + k] = matrix[k];
    }
  }
  // Neighbouring work-items then write neighbouring entries.
  enum { kRun = kNodes == 6 ? 18 : 16 };
  UNROLLED
  for (int done = 0; done < kNodes * kNodes && kIsStaged; done += kRun) {
    BARRIER();
    UNROLLED
    for (int k = 0; k < kRun; ++k) shared[me * 21 + k] = matrix[done + k];
    BARRIER();
    for (int k = me; k < kRun * present; k += kGroupSize) {
      matrices[matrices_at + (first + k / kRun) * (kNodes * kNodes) + done + k % kRun] =
          shared[k / kRun * 21 + k % kRun];
    }
  }
}
