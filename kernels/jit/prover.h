// What can be proved of a kernel's accesses once a launch's range, integers and sizes are known.
#pragma once

#include <bitset>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/jit/accesses.h"
#include "kernels/jit/loop_values.h"
#include "kernels/jit/signature.h"

namespace hetd::jit {

struct Proof {
  // One iteration is sure to read an element that another writes, with no atomic operation.
  struct Race {
    int line;
    int array;
  };

  // The iterations whose last index is in [first, end) need no checks at their foreseen sites.
  int64_t first = 0;
  int64_t end = 0;
  // The OUT arrays of which every element is written, and none is read before that.
  std::bitset<kMaxParameters> overwritten;
  std::optional<Race> race;
};

// Thread-safe.
class Prover {
 public:
  Prover(Signature kernel, AccessPattern pattern);

  // It remembers the last few, so a loop that is repeated is proved once.
  Proof Prove(LoopValues values) const;
  // Whether a proof can depend on the value of that parameter.
  bool DependsOn(size_t parameter) const { return relevant_integers_[parameter]; }

 private:
  class Attempt;

  const Signature kernel_;
  AccessPattern pattern_;
  // One for each subscript of a parameter that is written. Its guard joins those of all its writes,
  // and it `reads` if the element may have been read before.
  std::vector<ElementAccess> stores_;
  std::bitset<kMaxParameters> read_first_;
  std::bitset<kMaxParameters> relevant_integers_;

  mutable std::mutex mutex_;
  mutable std::deque<std::pair<LoopValues, Proof>> recent_;
};

}  // namespace hetd::jit
