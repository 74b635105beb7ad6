// The one kind of step in a cycle: out = scale (alpha M in + beta u + gamma v). The vectors that it
// reads have M's type, and `out` may have another. A task is a chain of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "kernels/sparse/multigrid/packed_matrix.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/launch.h"

namespace hetd::sparse::multigrid {

struct Product {
  const PackedMatrix* m;
  scheduler::Tile in, out;
  double alpha = 1;
  std::optional<scheduler::Tile> u = {};
  double beta = 1;
  std::optional<scheduler::Tile> v = {};
  double gamma = 1;
  double scale = 1;
};

// Products with the same nodes for rows, in order. All but the first are square, and none
// overwrites the first one's `in`. Two tiles are the same or lie apart.
using Chain = absl::InlinedVector<Product, 4>;

scheduler::Call TaskOf(const Chain& chain);
// For a step on the host, with buffers that no task has named.
absl::Status RunNow(const Chain& chain, scheduler::Team& team);

// A product as a variant sees it.
struct PlacedProduct {
  using Tile = const scheduler::PlacedTile*;

  Tile out, slices, offsets, values, in;
  Tile u, v;  // Null if they are left out.
  int height, width;
  int64_t reach;
  double alpha, beta, gamma, scale;
};
using PlacedChain = absl::InlinedVector<PlacedProduct, 4>;

// From the tiles and scalars of a task.
PlacedChain ChainOf(absl::Span<const scheduler::PlacedTile> tiles,
                    absl::Span<const scheduler::Scalar> scalars);

// The variants: product_on_host.cc and product_on_device.cc.
absl::Status MultiplyOnHost(const PlacedChain& chain, scheduler::Team& team);
absl::Status MultiplyOnDevice(const PlacedProduct& product, const scheduler::Launch& launch);

std::string ProductSource(scheduler::ElementType type, scheduler::ElementType out);

}  // namespace hetd::sparse::multigrid
