// Which elements a kernel reaches, as formulas in its indices and parameters. They are found once,
// by following the kernel and its helpers with symbols for values.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "kernels/jit/terms.h"
#include "kernels/jit/tree.h"

namespace hetd::jit {

// An array is one of these, or the number of one of the kernel's parameters after its indices.
inline constexpr int kOwnArray = -1;  // A table, or one of a function's variables.
inline constexpr int kAnyArray = -2;

// An iteration for which `guard` holds reaches element `index`.
struct ElementAccess {
  const Expression* site = nullptr;  // A kElement, or a kForeignCall that is given a pointer.
  int array = kAnyArray;
  int64_t length = 0;  // Of a kOwnArray.
  TermId index = 0;
  TermId guard = Terms::kTrue;
  bool reads = false;
  bool writes = false;
  bool only_updates = false;  // What it reads goes nowhere else, as in the statement `y[i] += a;`.
  bool adds = false;          // It is `+=`, `-=`, `++` or `--`.
};

// A loop whose counter starts or ends where the data says.
struct DataLoop {
  const Statement* statement;
  std::vector<const Variable*> assigned;  // One for each assignment in it.
};

struct AccessPattern {
  // Whether a launch can prove the site's index beforehand. The others are checked as they run.
  bool IsForeseen(const Expression* site) const { return foreseen.contains(site); }

  Terms terms;
  // All that an iteration may do, in its order. A helper's site has one for each call.
  std::vector<ElementAccess> accesses;
  absl::flat_hash_set<const Expression*> foreseen;
  // Each operator on integers that was reached, with its result. A helper's has one for each call.
  std::vector<std::pair<const Expression*, TermId>> operators;
  // It has no loop and calls no costly function, so an iteration takes nanoseconds.
  bool is_straight = true;
  // Each loop counts towards a limit, so bad data is not likely to keep it from ending.
  bool has_only_counted_loops = true;
  // No loop's length and no integer's divisor comes from data.
  bool ends_on_any_data = true;
  std::vector<DataLoop> data_loops;
};

// A kernel that has a goto, recurses or is too large to follow is taken to reach anything.
AccessPattern FindAccesses(const Function& kernel);

}  // namespace hetd::jit
