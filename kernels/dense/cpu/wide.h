// Vectors of real or complex numbers, for loops that read alike in all four types. Complex numbers
// lie as they do in memory. Highway includes this again for each instruction set.
// NOLINTBEGIN(readability-identifier-naming): Highway's guard and namespace.
#if defined(HETD_WIDE_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HETD_WIDE_H
#undef HETD_WIDE_H
#else
#define HETD_WIDE_H
#endif

#include "kernels/backends/cpu/lanes.h"
#include "kernels/dense/cpu/strided.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::dense::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr bool kHas32Registers = HWY_TARGET <= HWY_AVX3 || HWY_TARGET == HWY_NEON;

#if HWY_TARGET == HWY_SCALAR

// This target's one lane cannot hold a complex number.
template <typename T>
struct Wide {
  using Vector = T;
  static constexpr int64_t kLanes = 1;

  static T Zero() { return 0; }
  static T Load(const T* from) { return *from; }
  static void Store(T x, T* to) { *to = x; }
  static T Add(T x, T y) { return x + y; }
  static T MulAdd(T s, T x, T y) { return Mul(s, x) + y; }
  static T NegMulAdd(T s, T x, T y) { return y - Mul(s, x); }
  static T ConjMulAdd(T s, T x, T y) { return Mul(Conj(s), x) + y; }
  static T ScaleAdd(RealOf<T> s, T x, T y) { return s * x + y; }
  static T Conjugate(T x) { return Conj(x); }
  static T SumOfParts(T x) { return As<T>({1, 1}) * (std::real(x) + std::imag(x)); }
  static T Magnitudes(T x) { return As<T>({std::abs(std::real(x)), std::abs(std::imag(x))}); }

  struct Dot {
    void Add(T x, T y) { sum += Mul(Conj(x), y); }
    T Total() const { return sum; }

    T sum;
  };
  static Dot NewDot() { return {0}; }
};

#else

template <typename T>
struct Wide {
  using Real = RealOf<T>;
  using Tag = hn::ScalableTag<Real>;
  using Vector = hn::Vec<Tag>;
  static constexpr bool kIsComplex = kParts<T> == 2;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag()) / kParts<T>;

  static HWY_INLINE Vector Zero() { return hn::Zero(Tag()); }
  static HWY_INLINE Vector Set(Real x) { return hn::Set(Tag(), x); }
  static HWY_INLINE Vector Load(const T* from) {
    return hn::LoadU(Tag(), reinterpret_cast<const Real*>(from));
  }
  static HWY_INLINE void Store(Vector x, T* to) {
    hn::StoreU(x, Tag(), reinterpret_cast<Real*>(to));
  }
  static HWY_INLINE Vector Add(Vector x, Vector y) { return hn::Add(x, y); }
  static HWY_INLINE Vector TimesI(Vector x) {
    return hn::Xor(hn::Reverse2(Tag(), x), hn::OddEven(Zero(), Set(-0.0)));
  }

  static HWY_INLINE Vector Conjugate(Vector x) {
    return kIsComplex ? hn::Xor(x, hn::OddEven(Set(-0.0), Zero())) : x;
  }
  // Re x + Im x in both parts, and each part's magnitude in its place.
  static HWY_INLINE Vector SumOfParts(Vector x) {
    return kIsComplex ? hn::Add(x, hn::Reverse2(Tag(), x)) : x;
  }
  static HWY_INLINE Vector Magnitudes(Vector x) { return hn::Abs(x); }

  static HWY_INLINE Vector ScaleAdd(Real s, Vector x, Vector y) { return hn::MulAdd(Set(s), x, y); }
  // y + s x, y - s x and y + conj(s) x, for a scalar s.
  static HWY_INLINE Vector MulAdd(T s, Vector x, Vector y) {
    if (kIsComplex) y = hn::MulAdd(Set(std::imag(s)), TimesI(x), y);
    return hn::MulAdd(Set(std::real(s)), x, y);
  }
  static HWY_INLINE Vector NegMulAdd(T s, Vector x, Vector y) {
    if (kIsComplex) y = hn::NegMulAdd(Set(std::imag(s)), TimesI(x), y);
    return hn::NegMulAdd(Set(std::real(s)), x, y);
  }
  static HWY_INLINE Vector ConjMulAdd(T s, Vector x, Vector y) {
    if (kIsComplex) y = hn::NegMulAdd(Set(std::imag(s)), TimesI(x), y);
    return hn::MulAdd(Set(std::real(s)), x, y);
  }

  // Σ conj(x) y
  struct Dot {
    HWY_INLINE void Add(Vector x, Vector y) {
      real = hn::MulAdd(x, y, real);
      if (kIsComplex) imag = hn::MulAdd(TimesI(x), y, imag);
    }
    HWY_INLINE T Total() const {
      if constexpr (kIsComplex) {
        return {hn::GetLane(hn::SumOfLanes(Tag(), real)), hn::GetLane(hn::SumOfLanes(Tag(), imag))};
      } else {
        return hn::GetLane(hn::SumOfLanes(Tag(), real));
      }
    }

    Vector real, imag;
  };
  static HWY_INLINE Dot NewDot() { return {Zero(), Zero()}; }
};

#endif

}  // namespace hetd::dense::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
// NOLINTEND(readability-identifier-naming)
