// Integer formulas in a kernel's indices and parameters: its subscripts, and the conditions under
// which it reaches them.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "kernels/jit/types.h"

namespace hetd::jit {

// Equal formulas have one number, which is above those of their operands.
using TermId = int;

struct Term {
  enum class Op : uint8_t {
    kConstant,   // `low`
    kIndex,      // The kernel's index number `low`
    kParameter,  // Its parameter number `low`
    kAny,        // Some one value from `low` to `high`
    kCounter,    // a, after any number of steps of b. If there is a c, it overflows if a step does
    kConvert,    // a
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kRemainder,
    kShiftLeft,
    kShiftRight,
    kBitAnd,
    kBitOr,
    kBitXor,
    kSelect,  // c ? a : b
    // These are of the type bool, as are the operands of the last three.
    kLess,
    kEqual,
    kNot,
    kAnd,
    kOr,
  };

  Op op;
  const Type* type;  // A result that it cannot hold may become any of its values.
  TermId a = -1, b = -1, c = -1;
  Int128 low = 0, high = 0;
  bool is_from_data = false;  // No launch can be expected to bound it.
  int depth = 0;
};

// Makes terms, and simplifies them as far as following a function's branches needs.
class Terms {
 public:
  static constexpr TermId kFalse = 0, kTrue = 1;

  Terms();

  const Term& operator[](TermId id) const { return terms_[id]; }
  TermId size() const { return static_cast<TermId>(terms_.size()); }

  TermId Constant(Int128 value, const Type* type);
  TermId Index(int axis);
  TermId Parameter(int number, const Type* type);
  // Each of these three is a new term, unrelated to any other.
  TermId Data(const Type* type);
  TermId Between(Int128 low, Int128 high, const Type* type);
  TermId Counter(TermId start, TermId step, const Type* type, TermId next = -1);

  TermId Convert(TermId a, const Type* type);
  TermId Arithmetic(Term::Op op, TermId a, TermId b, const Type* type);
  TermId Select(TermId condition, TermId a, TermId b, const Type* type);
  TermId Less(TermId a, TermId b);
  TermId Equal(TermId a, TermId b);
  TermId Not(TermId a);
  TermId And(TermId a, TermId b);
  TermId Or(TermId a, TermId b);

 private:
  TermId Add(Term term);
  TermId Intern(const Term& term);

  std::vector<Term> terms_;
  std::map<std::tuple<Term::Op, const Type*, TermId, TermId, TermId, Int128>, TermId> ids_;
};

}  // namespace hetd::jit
