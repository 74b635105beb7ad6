// How a portable variant reaches a vendor's BLAS without naming the vendor.
#pragma once

#include "absl/status/status.h"
#include "scheduler/launch.h"

namespace hetd::backends {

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
};

}  // namespace hetd::backends
