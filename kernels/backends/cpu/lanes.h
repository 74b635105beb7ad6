// Lets pointwise mathematics in a .cl file be compiled for vectors of the processor's width.
// Highway includes this again for each instruction set, after "hwy/highway.h".
// NOLINTBEGIN(readability-identifier-naming): Highway's guard and namespace.
#if defined(HETD_LANES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HETD_LANES_H
#undef HETD_LANES_H
#else
#define HETD_LANES_H
#endif

#include "hwy/highway.h"

#define FUNCTION static HWY_INLINE
#define UNROLLED _Pragma("GCC unroll 64")

HWY_BEFORE_NAMESPACE();
namespace hetd::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A vector that mixes with plain numbers. It is a member, so the targets of unknown width are out.
template <typename Real>
struct Lanes {
  using Tag = hn::ScalableTag<Real>;
  static constexpr int kCount = hn::MaxLanes(Tag());

  Lanes() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  HWY_INLINE Lanes(hn::Vec<Tag> vector) : v(vector) {}
  HWY_INLINE Lanes(Real value) : v(hn::Set(Tag(), value)) {}
  // NOLINTEND(google-explicit-constructor)

  HWY_INLINE Lanes operator+(Lanes other) const { return hn::Add(v, other.v); }
  HWY_INLINE Lanes operator-(Lanes other) const { return hn::Sub(v, other.v); }
  HWY_INLINE Lanes operator*(Lanes other) const { return hn::Mul(v, other.v); }
  HWY_INLINE Lanes operator/(Lanes other) const { return hn::Div(v, other.v); }

  hn::Vec<Tag> v;
};

// What a .cl file may use, once these are in scope. On a device, RealPrelude gives the same.
#define HETD_LANES_PRELUDE(Real)                                                      \
  using real = Real;                                                                  \
  using lanes = cpu::HWY_NAMESPACE::Lanes<Real>;                                      \
  FUNCTION lanes Fma(lanes a, lanes b, lanes c) { return hn::MulAdd(a.v, b.v, c.v); } \
  FUNCTION lanes Fms(lanes a, lanes b, lanes c) { return hn::MulSub(a.v, b.v, c.v); } \
  FUNCTION lanes Abs(lanes a) { return hn::Abs(a.v); }                                \
  FUNCTION lanes Sqrt(lanes a) { return hn::Sqrt(a.v); }                              \
  FUNCTION lanes IfAbove(lanes a, lanes b, lanes then) {                              \
    return hn::IfThenElseZero(hn::Gt(a.v, b.v), then.v);                              \
  }

}  // namespace hetd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
// NOLINTEND(readability-identifier-naming)
