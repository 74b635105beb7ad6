// The types of the kernel dialect, which are C's.
#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "absl/strings/string_view.h"

namespace hetd::jit {

// Holds the values of all the integer types, and their sums.
using Int128 = __int128;

// Where an object lies. Only OpenCL tells them apart.
enum class Space : uint8_t { kPrivate, kGlobal, kConstant };

struct Qualifiers {
  auto operator<=>(const Qualifiers&) const = default;

  bool is_const = false;
  bool is_volatile = false;
  Space space = Space::kPrivate;
};

// Two types are the same only if they have one address.
struct Type {
  // kForeign is that of a name that the source does not declare, such as M_PI, and of a call of
  // one. It is some number, and the back end's compiler knows which.
  enum class Kind : uint8_t { kVoid, kInteger, kReal, kForeign, kPointer, kArray, kRecord };
  struct Member {
    absl::string_view name;
    const Type* type;
    Qualifiers qualifiers;
    bool is_anonymous = false;  // Its members count as the record's, and its name is a number.
  };

  // The member of that name, or the anonymous one that holds it. Null if there is none.
  const Member* FindMember(absl::string_view wanted) const;

  bool is_integer() const { return kind == Kind::kInteger; }
  bool is_number() const { return is_integer() || kind == Kind::kReal || kind == Kind::kForeign; }
  bool is_pointer() const { return kind == Kind::kPointer; }
  bool is_array() const { return kind == Kind::kArray; }
  bool is_record() const { return kind == Kind::kRecord; }
  bool is_aggregate() const { return is_array() || is_record(); }

  // Of an integer type.
  Int128 lowest() const { return is_signed ? -(Int128{1} << (bits - 1)) : 0; }
  Int128 highest() const { return (Int128{1} << (is_signed ? bits - 1 : bits)) - 1; }

  Kind kind;
  absl::string_view name;  // A number's spelling, or a record's tag.
  int64_t bytes = 0;       // 0 while it is incomplete.
  int64_t alignment = 1;
  int bits = 0;
  bool is_signed = false;
  bool holds_pointers = false;
  int depth = 0;  // Of the types that it is made of.

  const Type* element = nullptr;  // Of a pointer or an array.
  Qualifiers target;              // Of a pointer's element.
  int64_t length = 0;             // Of an array.

  bool is_union = false;
  std::vector<Member> members;
};

// The types that every source has.
const Type* VoidType();
const Type* ForeignType();
const Type* BoolType();
const Type* IntegerType(int bits, bool is_signed);
inline const Type* IntType() { return IntegerType(32, true); }
inline const Type* LongType() { return IntegerType(64, true); }
const Type* FloatType();
const Type* DoubleType();

// The type in which C computes on two numbers.
const Type* CommonType(const Type* a, const Type* b);

// `value` as C converts it to an integer type.
Int128 Wrap(Int128 value, const Type* type);

// Owns the types that one source derives.
class TypeTable {
 public:
  const Type* PointerTo(const Type* element, Qualifiers target);
  // A length of 0 is not known yet.
  const Type* ArrayOf(const Type* element, int64_t length);
  // It is incomplete until LayOut.
  Type* NewRecord(absl::string_view tag, bool is_union);
  static void LayOut(Type& record);

 private:
  std::map<std::tuple<const Type*, Qualifiers>, Type> pointers_;
  std::map<std::tuple<const Type*, int64_t>, Type> arrays_;
  std::deque<Type> records_;
};

}  // namespace hetd::jit
