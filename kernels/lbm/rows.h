// Rows of cells on the CPU, in vectors as wide as the processor has.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace hetd::lbm {

// A row of a full box, or a layer of a sparse lattice.
template <typename Real>
struct Row {
  // For each direction, where the cell at x = 0 finds that population in a streaming step if no
  // wall is in the way. In a sparse lattice each chunk adds its own offsets. Vectors run past the
  // last cell and change nothing there, but no other thread may be using those elements.
  std::array<Real*, 19> slots;
  Real* own;  // The first line.
  const int32_t* flags;
  int64_t width;
  int64_t pitch;
};

// What a thread's collisions share.
template <typename Real>
struct Collider {
  // Has the next `cells` collisions prefetch `count` elements, evenly.
  void Fetch(const Real* first, int64_t count, int64_t cells) {
    ahead = reinterpret_cast<const std::byte*>(first);
    ahead_end = reinterpret_cast<const std::byte*>(first + count);
    bytes_for_each_cell = cells > 0 ? static_cast<double>(ahead_end - ahead) / cells : 0;
  }

  const Real* fluid = nullptr;
  Real datum = 0, shift = 0;  // As in a Relaxation.
  const std::byte *ahead = nullptr, *ahead_end = nullptr;
  double bytes_for_each_cell = 0;

  // A step that returns false leaves these, of a cell that is unstable.
  int64_t cell = 0;
  double density = 0, speed2 = 0;
};

template <typename Real>
struct RowKernels {
  bool (*local_step)(const Row<Real>& row, Collider<Real>& collider);
  bool (*streaming_step)(const Row<Real>& row, Collider<Real>& collider);
  bool (*streaming_chunks)(const Row<Real>& layer, const int32_t* chunks, int64_t count,
                           Collider<Real>& collider);
  void (*swap_pairs)(const Row<Real>& row);
};

// The collision is compiled for each of these. The second may have a force or two rates. The last
// two have rates that vary from cell to cell, and only the last may have a force or thin with
// shear.
enum class Variant : uint8_t { kBgk, kOtherFixedRates, kCumulant, kOtherLocalRates };

void ChooseKernels(int directions, Variant variant, RowKernels<float>& kernels);
void ChooseKernels(int directions, Variant variant, RowKernels<double>& kernels);

}  // namespace hetd::lbm
