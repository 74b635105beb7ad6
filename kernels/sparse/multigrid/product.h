// The one kind of task in a cycle: out = scale (alpha M in + beta u + gamma v). The vectors that it
// reads have M's type, and `out` may have another.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "kernels/sparse/multigrid/packed_matrix.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/launch.h"

namespace hetd::sparse::multigrid {

struct Product {
  // The places of a task's tiles and scalars. A task with one of u and v has u.
  enum TileAt : uint8_t { kOutAt, kSlicesAt, kOffsetsAt, kValuesAt, kInAt, kUAt, kVAt };
  enum ScalarAt : uint8_t { kHeightAt, kWidthAt, kAlphaAt, kBetaAt, kGammaAt, kScaleAt };

  scheduler::Call Task() const;
  // For a step on the host, with buffers that no task has named.
  absl::Status RunNow(scheduler::Team& team) const;

  const PackedMatrix* m;
  scheduler::Tile in, out;
  double alpha = 1;
  std::optional<scheduler::Tile> u = {};
  double beta = 1;
  std::optional<scheduler::Tile> v = {};
  double gamma = 1;
  double scale = 1;
};

// The variants: product_on_host.cc and product_on_device.cc.
absl::Status MultiplyOnHost(absl::Span<const scheduler::PlacedTile> tiles,
                            absl::Span<const scheduler::Scalar> scalars, scheduler::Team& team);
absl::Status MultiplyOnDevice(const scheduler::Launch& launch);

std::string ProductSource(scheduler::ElementType type, scheduler::ElementType out);

}  // namespace hetd::sparse::multigrid
