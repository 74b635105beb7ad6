// Bounds the values of terms over one launch's iterations, with intervals and linear forms.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "kernels/jit/loop_values.h"
#include "kernels/jit/terms.h"

namespace hetd::jit {

// Both ends belong to it.
struct Interval {
  bool operator==(const Interval&) const = default;

  bool is_empty() const { return low > high; }
  bool is_point() const { return low == high; }
  bool Contains(const Interval& other) const { return low <= other.low && other.high <= high; }

  Int128 low = 0;
  Int128 high = 0;
};

using Slopes = std::array<Int128, kMaxDimensions>;

// A value lies in `all`. Less the sum of each index times its slope, it lies in `rest`.
struct Range {
  Interval all;
  Slopes slopes = {};
  Interval rest;
  bool may_wrap = false;  // Its own operation may have overflowed.
  // It comes from signed arithmetic that may have overflowed. Compilers assume that none does and
  // may drop a test of it, so no test says anything.
  bool is_undefined = false;
};

// A set of iterations, with what is known of some terms in them.
struct Region {
  static Region Of(const Box& box);

  bool is_empty = false;
  std::array<Interval, kMaxDimensions> indices;
  absl::InlinedVector<std::pair<TermId, Interval>, 4> facts;
};

// Every answer is safe. After a fixed amount of work, they all become the widest.
class RangeFinder {
 public:
  // Without `parameters`, each may have any value.
  RangeFinder(const Terms& terms, absl::Span<const int64_t> parameters)
      : terms_(terms), parameters_(parameters) {}

  Range Find(TermId id, const Region& region);
  // Includes all of `region` in which the condition has that value.
  Region Where(TermId condition, bool value, Region region);

  // The `rest` that the range has with other slopes.
  static Interval RestWith(const Slopes& slopes, const Range& range, const Region& region);

 private:
  bool IsSpent();
  Range Compute(const Term& term, const Region& region);
  Range Select(const Term& term, const Region& region);
  void Compare(const Term& term, bool value, Region& region);
  void Narrow(TermId id, Interval limits, Region& region);

  const Terms& terms_;
  const absl::Span<const int64_t> parameters_;
  int64_t steps_ = 0;
};

}  // namespace hetd::jit
