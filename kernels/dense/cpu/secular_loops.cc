#include "kernels/dense/cpu/secular_loops.h"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense/cpu/secular_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::dense::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<double>;
using Vector = hn::Vec<Tag>;
constexpr int64_t kLanes = hn::MaxLanes(Tag());

HWY_INLINE Vector All(double x) { return hn::Set(Tag(), x); }
HWY_INLINE Vector Load(const double* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE double Total(Vector x) { return hn::GetLane(hn::SumOfLanes(Tag(), x)); }

HWY_INLINE Vector Gap(bool are_squared, Vector a, Vector b) {
  return are_squared ? hn::Mul(hn::Sub(a, b), hn::Add(a, b)) : hn::Sub(a, b);
}

// p(d) - λ
HWY_INLINE Vector Distance(bool are_squared, Vector d, Root root) {
  return hn::Sub(Gap(are_squared, d, All(root.base)), All(root.offset));
}

SecularLoops::Sums Sum(const Poles& poles, Root at) {
  Vector below = All(0), below_slope = All(0), above = All(0), above_slope = All(0);
  for (int64_t j = 0; j < poles.count; j += kLanes) {
    const Vector d = Load(poles.d + j), z = Load(poles.z + j);
    const Vector x = hn::Div(z, Distance(poles.are_squared, d, at));
    const Vector low = hn::IfThenElseZero(hn::Lt(d, All(at.base)), x);
    const Vector high = hn::IfThenElseZero(hn::Gt(d, All(at.base)), x);
    below = hn::MulAdd(low, z, below);
    below_slope = hn::MulAdd(low, low, below_slope);
    above = hn::MulAdd(high, z, above);
    above_slope = hn::MulAdd(high, high, above_slope);
  }
  return {Total(below), Total(below_slope), Total(above), Total(above_slope)};
}

// Löwner's formula. Each root is paired with the pole on its far side, so that no factor exceeds 1.
void Weigh(const Poles& poles, const Root* roots, int64_t first, int64_t end, double* squares) {
  for (int64_t j = first; j < end; j += kLanes) {
    const Vector d = Load(poles.d + j);
    Vector product = hn::Neg(Distance(poles.are_squared, d, roots[poles.count - 1]));
    for (int64_t i = 0; i + 1 < poles.count; ++i) {
      const Vector lower = All(poles.d[i]);
      const Vector far = hn::IfThenElse(hn::Lt(lower, d), lower, All(poles.d[i + 1]));
      product = hn::Mul(product, hn::Div(Distance(poles.are_squared, d, roots[i]),
                                         Gap(poles.are_squared, d, far)));
    }
    hn::StoreU(product, Tag(), squares + j);
  }
}

SecularLoops::Products Project(const Poles& poles, Root root, const double* one,
                               const double* other) {
  Vector squares = All(0), weighted = All(0), with_one = All(0), with_other = All(0);
  for (int64_t j = 0; j < poles.count; j += kLanes) {
    const Vector d = Load(poles.d + j);
    const Vector x = hn::Div(Load(poles.z + j), Distance(poles.are_squared, d, root));
    squares = hn::MulAdd(x, x, squares);
    weighted = hn::MulAdd(hn::Mul(d, x), hn::Mul(d, x), weighted);
    with_one = hn::MulAdd(x, Load(one + j), with_one);
    with_other = hn::MulAdd(x, Load(other + j), with_other);
  }
  return {Total(squares), Total(weighted), Total(with_one), Total(with_other)};
}

void Fill(const Poles& poles, Root root, double scale, bool is_weighted, int64_t first, int64_t end,
          double* to) {
  for (int64_t j = first; j < end; j += kLanes) {
    const Vector d = Load(poles.d + j);
    const Vector x = hn::Div(Load(poles.z + j), Distance(poles.are_squared, d, root));
    hn::StoreU(hn::Mul(is_weighted ? hn::Mul(d, x) : x, All(scale)), Tag(), to + j - first);
  }
}

void ListSecularLoops(SecularLoops& loops) { loops = {Sum, Weigh, Project, Fill}; }

}  // namespace
}  // namespace hetd::dense::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::dense::cpu {

HWY_EXPORT(ListSecularLoops);

const SecularLoops& SecularLoops::Get() {
  static const SecularLoops kTable = [] {
    SecularLoops loops{};
    HWY_DYNAMIC_DISPATCH(ListSecularLoops)(loops);
    return loops;
  }();
  return kTable;
}

}  // namespace hetd::dense::cpu
#endif
