// A row of cells on the CPU, in vectors as wide as the processor has.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/lbm/layout.h"
#include "kernels/lbm/pass.h"

namespace hetd::lbm {

template <typename Real>
struct Row {
  // For each direction, where the cell at x = 0 finds that population if no wall is in the way.
  // Vectors run past the row's end, and change nothing there.
  std::array<Real*, 19> slots;
  Real* own;  // The row's first line.
  const int32_t* flags;
  int32_t flag_mask;  // The bits of the flags that count.
  int64_t width;
  int64_t pitch;
  Real datum, shift;  // As in a Relaxation.
  // Lines to prefetch meanwhile: half of a row's, from this one on.
  const Real* ahead;
};

template <typename Real>
struct RowKernels {
  // Returns false, having set the density and the speed in `instability`, if a cell is unstable.
  bool (*collide)(const Row<Real>& row, const Fluid& fluid, Instability& instability);
  void (*swap_pairs)(const Row<Real>& row);
};

void ChooseKernels(int directions, RowKernels<float>& kernels);
void ChooseKernels(int directions, RowKernels<double>& kernels);

}  // namespace hetd::lbm
