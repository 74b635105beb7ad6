// The pivots of a factorisation so far, and what they foretell. These are forecasts that save time.
// No answer rests on them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/dense/primitives/block.h"
#include "kernels/dense/primitives/operations.h"

namespace hetd::dense {

class PivotLog {
 public:
  PivotLog(int64_t order, PivotRule rule) : order_(order), rule_(rule) {}

  // The next part of the factor's diagonal, on the host. It ends at the first bad pivot.
  void Add(const Block& diagonal);
  int64_t count() const { return std::ssize(sizes_); }
  bool has_bad() const { return bad_.has_value(); }

  // Whether the pivots of an LU in f32 are falling so far that refinement will not converge.
  bool IsHopeless() const;

  // Of a Cholesky factorisation in f32 that has not served: whether it met a pivot too far below
  // zero to be a rounding error, and whether one in f64 is a good bet. That takes half of an LU's
  // time, which is lost if it fails too.
  bool ShowsIndefinite() const;
  bool FavoursCholeskyInF64() const;

  // The least over the greatest.
  double Spread() const;

 private:
  // The median of the few pivots before `end`.
  double TypicalBefore(int64_t end) const;

  int64_t order_;
  PivotRule rule_;
  std::vector<double> sizes_;
  std::optional<double> bad_;  // Its real part.
};

}  // namespace hetd::dense
