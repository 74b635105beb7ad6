#include "kernels/jit/check_plan.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "kernels/jit/ranges.h"

namespace hetd::jit {
namespace {

using Kind = Expression::Kind;
using Sites = absl::flat_hash_set<const Expression*>;

// The sites at which every access passes the test.
template <typename Test>
Sites SitesWhere(const AccessPattern& pattern, Test test) {
  Sites passed, failed;
  for (const ElementAccess& access : pattern.accesses) {
    if (!failed.contains(access.site) && test(access)) {
      passed.insert(access.site);
    } else {
      passed.erase(access.site);
      failed.insert(access.site);
    }
  }
  return passed;
}

Sites AlwaysInside(const AccessPattern& pattern) {
  RangeFinder finder(pattern.terms, /*parameters=*/{});
  const Region anywhere = {.indices = {{{0, INT64_MAX}, {0, INT64_MAX}, {0, INT64_MAX}}}};
  return SitesWhere(pattern, [&](const ElementAccess& access) {
    if (access.array != kOwnArray || !pattern.IsForeseen(access.site)) return false;
    const Region guarded = finder.Where(access.guard, true, anywhere);
    return guarded.is_empty ||
           Interval{0, access.length - 1}.Contains(finder.Find(access.index, guarded).all);
  });
}

// Whether iterations can go on after a read from the wrong place, and a second run of them will
// make the same accesses.
bool CanClamp(const AccessPattern& pattern) {
  std::bitset<kMaxParameters> loaded, written;
  for (const ElementAccess& access : pattern.accesses) {
    if (access.array == kAnyArray) return false;
    if (!pattern.IsForeseen(access.site) && access.writes) return false;
    if (access.array == kOwnArray) continue;
    if (access.reads && !access.only_updates) loaded.set(access.array);
    if (access.writes) written.set(access.array);
  }
  return pattern.ends_on_any_data && (loaded & written).none();
}

// For each term, whether iterations may well share its value. A counter that starts where the data
// says is taken to be the iteration's own, as in a CSR row.
std::vector<bool> SharedTerms(const Terms& terms, int dimensions) {
  using enum Term::Op;
  std::vector<bool> is_shared(terms.size());
  std::vector<std::bitset<kMaxDimensions>> axes(terms.size());
  for (TermId id = 0; id < terms.size(); ++id) {
    const Term& term = terms[id];
    if (term.op == kIndex) axes[id].set(static_cast<size_t>(term.low));
    bool has_shared_data = false;
    for (const TermId operand : {term.a, term.b, term.c}) {
      if (operand < 0) continue;
      axes[id] |= axes[operand];
      has_shared_data |= terms[operand].is_from_data && is_shared[operand];
    }
    const bool is_linear =
        term.op == kConvert || term.op == kAdd || term.op == kSubtract || term.op == kMultiply;
    is_shared[id] = term.is_from_data ? term.op != kCounter && (!is_linear || has_shared_data)
                                      : std::cmp_less(axes[id].count(), dimensions);
  }
  return is_shared;
}

// Those that make a foreseen index or step one of its counters, so that its proof covers them. An
// overflow in any other, such as a hash of the counter, would let a compiler drop the loop's exit.
Sites ProvedOperators(const AccessPattern& pattern) {
  const Terms& terms = pattern.terms;
  std::vector<bool> is_in_index(terms.size());
  for (const ElementAccess& access : pattern.accesses) {
    if (pattern.IsForeseen(access.site)) is_in_index[access.index] = true;
  }
  for (TermId id = terms.size() - 1; id >= 0; --id) {
    for (const TermId operand : {terms[id].a, terms[id].b}) {
      if (is_in_index[id] && operand >= 0) is_in_index[operand] = true;
    }
  }
  Sites proved, others;
  for (const auto& [operation, id] : pattern.operators) {
    const Term& term = terms[id];
    const bool steps = operation->kind != Kind::kBinary && term.a >= 0 && !term.is_from_data &&
                       terms[term.a].op == Term::Op::kCounter && is_in_index[term.a];
    (is_in_index[id] || steps ? proved : others).insert(operation);
  }
  absl::erase_if(proved, [&](const Expression* operation) { return others.contains(operation); });
  return proved;
}

bool HasJump(const Statement::List& list) {
  return std::ranges::any_of(list, [](const Statement* s) {
    using enum Statement::Kind;
    return s->kind == kBreak || s->kind == kContinue || s->kind == kReturn || HasJump(s->body) ||
           HasJump(s->otherwise);
  });
}

// Finds the sites that a loop's two ends bound.
class Hoister {
 public:
  // `inputs` are the sites that read only IN arrays.
  Hoister(const DataLoop& loop, const Sites& inputs)
      : loop_(*loop.statement),
        changed_(loop.assigned.begin(), loop.assigned.end()),
        inputs_(inputs) {
    if (!CountsUp(loop)) return;
    for (const Statement* statement : loop_.body) {
      if (statement->kind == Statement::Kind::kExpression) Collect(statement->value);
      if (statement->kind != Statement::Kind::kDeclaration) continue;
      changed_.insert(statement->variable);
      Collect(statement->variable->initial);
    }
  }

  const std::vector<const Expression*>& sites() const { return sites_; }

 private:
  const Variable* counter() const { return (*loop_.value)[0].variable; }

  // By ones to a fixed limit, which it is sure to reach.
  bool CountsUp(const DataLoop& loop) const {
    const Expression *test = loop_.value, *step = loop_.step;
    if (step == nullptr || test->kind != Kind::kBinary || test->text != "<") return false;
    const bool adds_one =
        (step->kind == Kind::kPostfix && step->text == "++") ||
        (step->kind == Kind::kAssign && step->text == "+=" && (*step)[1].constant == 1);
    if (!adds_one || counter() == nullptr || (*step)[0].variable != counter()) return false;
    const Type* type = counter()->type;
    return type->is_integer() && type->is_signed && CommonType(type, (*test)[1].type) == type &&
           counter()->IsFollowed() && std::ranges::count(loop.assigned, counter()) == 1 &&
           IsInvariant((*test)[1]) && !HasJump(loop_.body);
  }

  bool IsInvariant(const Expression& e) const {
    if (e.constant) return true;
    if (e.kind == Kind::kVariable)
      return e.variable->IsFollowed() && !changed_.contains(e.variable);
    if (e.kind == Kind::kBinary) {
      const std::vector<const Expression*> spine = LeftSpine(e);
      return IsInvariant((*spine.front())[0]) &&
             std::ranges::all_of(spine,
                                 [&](const Expression* link) { return IsInvariant((*link)[1]); });
    }
    return (e.kind == Kind::kCast || inputs_.contains(&e)) &&
           std::ranges::all_of(e.operands, [&](const Expression* a) { return IsInvariant(*a); });
  }

  // Leaves out the operands that may not be evaluated.
  void Collect(const Expression* root) {
    for (std::vector<const Expression*> rest = {root}; !rest.empty();) {
      const Expression* e = rest.back();
      rest.pop_back();
      if (e == nullptr || e->constant) continue;
      if (e->kind == Kind::kElement && (*e)[1].variable == counter() &&
          (*e)[0].kind == Kind::kVariable && (*e)[0].type->is_pointer() && IsInvariant((*e)[0])) {
        sites_.push_back(e);
      }
      if (e->kind == Kind::kConditional || e->text == "&&" || e->text == "||") {
        rest.push_back(e->operands[0]);
      } else {
        rest.insert(rest.end(), e->operands.rbegin(), e->operands.rend());
      }
    }
  }

  const Statement& loop_;
  absl::flat_hash_set<const Variable*> changed_;
  const Sites& inputs_;
  std::vector<const Expression*> sites_;
};

}  // namespace

CheckPlan PlanChecks(const Signature& kernel, const AccessPattern& pattern) {
  CheckPlan plan;
  const Sites needless = AlwaysInside(pattern);
  const CheckKind unforeseen = CanClamp(pattern) ? CheckKind::kClamped : CheckKind::kBranch;
  for (const ElementAccess& access : pattern.accesses) {
    plan.sites[access.site] = needless.contains(access.site)    ? CheckKind::kNeedless
                              : pattern.IsForeseen(access.site) ? CheckKind::kProved
                                                                : unforeseen;
  }
  const Sites inputs = SitesWhere(pattern, [&](const ElementAccess& access) {
    return access.array >= 0 && access.site->kind == Kind::kElement &&
           kernel.parameters[access.array].access == scheduler::Access::kRead;
  });
  for (const DataLoop& loop : pattern.data_loops) {
    const Hoister hoister(loop, inputs);
    for (const Expression* site : hoister.sites()) {
      if (plan.KindOf(site) != CheckKind::kBranch) continue;
      plan.sites[site] = CheckKind::kHoisted;
      plan.hoisted[loop.statement].push_back(site);
      plan.foreseen_operators.insert(loop.statement->step);
    }
  }
  const Sites proved = ProvedOperators(pattern);
  plan.foreseen_operators.insert(proved.begin(), proved.end());
  const std::vector<bool> is_shared = SharedTerms(pattern.terms, kernel.dimensions);
  for (const ElementAccess& access : pattern.accesses) {
    if (access.adds && is_shared[access.index] &&
        (access.array >= 0 || access.site->qualifiers.space == Space::kGlobal)) {
      plan.shared.insert(access.site);
    }
  }
  return plan;
}

}  // namespace hetd::jit
