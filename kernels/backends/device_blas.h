// How a portable variant reaches a vendor's BLAS without naming the vendor.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "scheduler/launch.h"

namespace hetd::backends {

// BLAS checks the stride even of a single column, where it means nothing.
inline int64_t LeadingDimension(const scheduler::PlacedTile& tile) {
  return std::max(tile.stride, tile.transposed ? tile.cols : tile.rows);
}

// A back end's queue may implement this as well. The work is ordered with the queue's own.
class DeviceBlas {
 public:
  virtual ~DeviceBlas() = default;

  // c = alpha a b + beta c, for f32 or f64 tiles, c not being transposed. With beta = 0, c is not
  // read. Unimplemented means that c is untouched and the caller should use a kernel of its own:
  // the library is absent, or cannot take these operands.
  virtual absl::Status Gemm(double alpha, const scheduler::PlacedTile& a,
                            const scheduler::PlacedTile& b, double beta,
                            const scheduler::PlacedTile& c) = 0;

  // b = t⁻¹ b, for one triangle of t with ones for its diagonal, and declined likewise. There is no
  // form for a stored diagonal: libraries multiply by its reciprocals, which can overflow.
  virtual absl::Status UnitTrsm(bool /*upper*/, const scheduler::PlacedTile& /*t*/,
                                const scheduler::PlacedTile& /*b*/) {
    return absl::UnimplementedError("the library has no TRSM");
  }

  virtual bool HasGetrf() { return false; }
  // P a = L U as in LAPACK, for an a that is not transposed, or a = L U if `pivots` is null. It
  // waits for the queue, and reports no bad pivot: from one that is zero, subnormal or not finite
  // on, a and `pivots` may hold anything. It may also be declined, or find no room to work.
  virtual absl::Status Getrf(const scheduler::PlacedTile& /*a*/, scheduler::Memory* /*pivots*/) {
    return absl::UnimplementedError("the library has no GETRF");
  }
};

}  // namespace hetd::backends
