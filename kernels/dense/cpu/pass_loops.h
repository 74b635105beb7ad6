// The loops of a refinement's passes over the whole matrix, compiled for each instruction set and
// chosen at run time. The size of a complex number is here |Re x| + |Im x|, unless it says modulus.
#pragma once

#include <cstdint>

#include "kernels/dense/cpu/strided.h"

namespace hetd::dense::cpu {

template <typename T>
struct PassLoops {
  using Real = RealOf<T>;
  // The lines of a block that `down` and `along` take at once.
  static constexpr int64_t kLines = 8;

  static const PassLoops& Get();

  // Of a line with no gaps. It also adds each element's modulus to `across`, and unless `single` is
  // null, stores the element there in single precision.
  struct Sums {
    double moduli, squares;
  };
  Sums (*survey)(const T* x, int64_t size, Real* across, float* single);

  // y += a x, and sizes += |a| |x| with an element for each real part of y, for an a of at most
  // kLines columns with no gaps. They fetch the block that lies `ahead` elements on.
  void (*down)(const Strided<T>& a, const T* x, T* y, Real* sizes, int64_t ahead);
  // The same for at most kLines rows with no gaps.
  void (*along)(const Strided<T>& a, const T* x, T* y, Real* sizes, int64_t ahead);
};

}  // namespace hetd::dense::cpu
