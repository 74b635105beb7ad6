// Chooses the cheapest sound way to check each of a kernel's subscripts.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "kernels/jit/accesses.h"
#include "kernels/jit/signature.h"
#include "kernels/jit/tree.h"

namespace hetd::jit {

// How a site is checked in iterations that the Prover has cleared. In any other, all but the first
// kind are checked at each access.
enum class CheckKind : uint8_t {
  kNeedless,  // It is inside a local array or a table in every launch.
  kProved,    // It is foreseen, so the proof covers it.
  kHoisted,   // It is `p[k]` in each pass of `for (; k < limit; ++k)`, whose ends are checked once.
  // The host reads at the index clamped to the array, and notes whether that changed it. Without a
  // branch the loop still vectorises. If one did change, the iterations run again to find it.
  kClamped,
  kBranch,  // A comparison and a branch at each access.
};

struct CheckPlan {
  CheckKind KindOf(const Expression* site) const {
    const auto found = sites.find(site);
    return found != sites.end() ? found->second : CheckKind::kBranch;
  }
  // Of a kernel that could not be followed, any subscript of a parameter may be.
  bool IsShared(const Expression* site) const {
    return sites.contains(site) ? shared.contains(site) : site->qualifiers.space == Space::kGlobal;
  }

  absl::flat_hash_map<const Expression*, CheckKind> sites;
  // The kHoisted sites of each loop that has any.
  absl::flat_hash_map<const Statement*, std::vector<const Expression*>> hoisted;
  // Signed arithmetic wraps round, so that an index that overflows is the same on every device.
  // These operators do so only beside all the checks. Elsewhere the proof has shown that they do
  // not overflow, and compilers make better loops if they may assume as much.
  absl::flat_hash_set<const Expression*> foreseen_operators;
  // Subscripts of parameters at which iterations may meet: the data gives the index, as in a
  // histogram, or it leaves out one of the kernel's. Adding to them is atomic.
  absl::flat_hash_set<const Expression*> shared;
};

CheckPlan PlanChecks(const Signature& kernel, const AccessPattern& pattern);

}  // namespace hetd::jit
