#include "kernels/jit/terms.h"

#include <algorithm>

namespace hetd::jit {
namespace {

using Op = Term::Op;

// Proofs recurse through terms. A deeper one counts as data.
constexpr int kMaxTermDepth = 200;

}  // namespace

Terms::Terms() {
  Constant(0, BoolType());
  Constant(1, BoolType());
}

TermId Terms::Add(Term term) {
  for (const TermId operand : {term.a, term.b, term.c}) {
    if (operand >= 0) term.depth = std::max(term.depth, terms_[operand].depth + 1);
  }
  if (term.depth > kMaxTermDepth) return Data(term.type);
  // Whichever way a selection goes, and however far a counter, their operands bound them.
  term.is_from_data |= term.a >= 0 && terms_[term.a].is_from_data;
  term.is_from_data |= term.b >= 0 && terms_[term.b].is_from_data && term.op != Op::kCounter;
  terms_.push_back(term);
  return size() - 1;
}

TermId Terms::Intern(const Term& term) {
  const auto [place, is_new] =
      ids_.try_emplace({term.op, term.type, term.a, term.b, term.c, term.low});
  if (is_new) place->second = Add(term);
  return place->second;
}

TermId Terms::Constant(Int128 value, const Type* type) {
  return Intern({.op = Op::kConstant, .type = type, .low = Wrap(value, type)});
}

TermId Terms::Index(int axis) {
  return Intern({.op = Op::kIndex, .type = LongType(), .low = axis});
}

TermId Terms::Parameter(int number, const Type* type) {
  return Intern({.op = Op::kParameter, .type = type, .low = number});
}

TermId Terms::Data(const Type* type) {
  const TermId id = Between(type->lowest(), type->highest(), type);
  terms_[id].is_from_data = true;
  return id;
}

TermId Terms::Between(Int128 low, Int128 high, const Type* type) {
  return Add({.op = Op::kAny, .type = type, .low = low, .high = high});
}

TermId Terms::Counter(TermId start, TermId step, const Type* type, TermId next) {
  return Add({Op::kCounter, type, start, step, next});
}

TermId Terms::Convert(TermId a, const Type* type) {
  const Term term = terms_[a];
  if (term.op == Op::kConstant) return Constant(term.low, type);
  if (term.type->lowest() >= type->lowest() && term.type->highest() <= type->highest()) return a;
  if (type == BoolType()) return Not(Equal(a, kFalse));
  return Intern({Op::kConvert, type, a});
}

TermId Terms::Arithmetic(Op op, TermId a, TermId b, const Type* type) {
  if (terms_[a].type == BoolType() && terms_[b].type == BoolType()) {
    if (op == Op::kBitAnd) return And(a, b);
    if (op == Op::kBitOr) return Or(a, b);
  }
  const auto is_zero = [&](TermId id) {
    return terms_[id].op == Op::kConstant && terms_[id].low == 0;
  };
  if ((op == Op::kAdd || op == Op::kSubtract) && is_zero(b)) return a;
  if (op == Op::kAdd && is_zero(a)) return b;
  return Intern({op, type, a, b});
}

TermId Terms::Select(TermId condition, TermId a, TermId b, const Type* type) {
  if (condition == kTrue || a == b) return a;
  if (condition == kFalse) return b;
  return Intern({Op::kSelect, type, a, b, condition});
}

TermId Terms::Less(TermId a, TermId b) { return Intern({Op::kLess, BoolType(), a, b}); }
TermId Terms::Equal(TermId a, TermId b) { return Intern({Op::kEqual, BoolType(), a, b}); }

TermId Terms::Not(TermId a) {
  if (a == kTrue || a == kFalse) return a == kTrue ? kFalse : kTrue;
  return terms_[a].op == Op::kNot ? terms_[a].a : Intern({Op::kNot, BoolType(), a});
}

TermId Terms::And(TermId a, TermId b) {
  if (a == kFalse || b == kTrue || a == b) return a;
  if (b == kFalse || a == kTrue) return b;
  return Intern({Op::kAnd, BoolType(), a, b});
}

TermId Terms::Or(TermId a, TermId b) {
  if (a == kTrue || b == kFalse || a == b) return a;
  if (b == kTrue || a == kFalse) return b;
  if (a == Not(b)) return kTrue;
  // Where the two sides of a branch meet again.
  const Term left = terms_[a], right = terms_[b];
  if (left.op == Op::kAnd && right.op == Op::kAnd && left.a == right.a && left.b == Not(right.b)) {
    return left.a;
  }
  return Intern({Op::kOr, BoolType(), a, b});
}

}  // namespace hetd::jit
