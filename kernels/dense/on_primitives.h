// The adapter of the dense tile kernels. Each is written once, on Primitives, for every device.
//
// A kernel may rely on the types and shapes that it declares, but on nothing that its tiles hold.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/declared/adapter.h"
#include "kernels/dense/primitives/primitives.h"

namespace hetd::dense {

// One of a task's tiles.
struct PlacedBlock : Block {
  int64_t origin_col = 0;  // Its place in its buffer, for messages.
};

struct OnPrimitives : declared::Direct {
  using Tile = PlacedBlock;
  using Context = Primitives;
  using Result = void;  // A kernel fails through its Primitives.
  using Body = void (*)(absl::Span<const Tile>, absl::Span<const scheduler::Scalar>, Primitives&);

  static absl::Status Start(const scheduler::Launch& launch, Body body);
  // The same with other tiles than the launch's.
  static absl::Status StartOn(absl::Span<const Tile> tiles, const scheduler::Launch& launch,
                              Body body);
};

// Refuses a tile whose stride does not fit in the integers of BLAS.
absl::Status CheckStrides(const scheduler::Call& call);
// Also refuses one whose size does not.
absl::Status CheckFitsBlas(const scheduler::Call& call);

// Fails the task with BadPivot() at the first element of the factor's diagonal that breaks the
// rule.
void CheckPivots(Primitives& on, const PlacedBlock& factor, PivotRule rule);
// The failure for a buffer's column `col`, counted from 0.
absl::Status BadPivot(int64_t col, PivotRule rule, bool is_finite);

}  // namespace hetd::dense
