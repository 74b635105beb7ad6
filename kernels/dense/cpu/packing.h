// Copies operands into the order in which the microkernels read them.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>

#include "kernels/dense/cpu/microkernels.h"
#include "kernels/dense/cpu/strided.h"

namespace hetd::dense::cpu {

// Packs the rows of x in slivers of `size`, which start `step` apart. Zeros fill the last.
template <typename Real>
void PackSlivers(const Strided<Real>& x, int64_t size, Real* to, int64_t step) {
  const auto& kernels = Microkernels<Real>::Get();
  int64_t row = 0;
  if (x.row_stride == 1 && (size == kernels.height || size == kernels.width)) {
    const int64_t slivers = x.rows / size;
    if (slivers > 0) kernels.deal(x.data, x.col_stride, slivers, size, x.cols, to, step);
    row = slivers * size;
    to += slivers * step;
  }
  for (; row < x.rows; row += size, to += step) {
    const int64_t count = std::min(size, x.rows - row);
    if (count < size) std::fill_n(to, size * x.cols, 0);
    if (x.col_stride == 1) {
      kernels.transpose(&x(row), x.row_stride, x.cols, count, to, size);
      continue;
    }
    for (int64_t p = 0; p < x.cols; ++p) {
      if (x.row_stride == 1) {
        std::copy_n(&x(row, p), count, to + p * size);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) to[p * size + i] = x(row + i, p);
    }
  }
}

// A complex product is a real one with twice the rows and twice the depth, since
//
//   ⎡Re c⎤   ⎡Re a  -Im a⎤ ⎡Re b⎤
//   ⎣Im c⎦ = ⎣Im a   Re a⎦ ⎣Im b⎦
//
// So one kernel serves every type. This calls put(element, its place) for slivers of `count`
// complex rows, which take `size` reals at each step.
template <typename Real, typename Put>
void PackComplex(const Strided<std::complex<Real>>& x, int64_t count, int64_t size, Real* to,
                 int64_t step, const Put& put) {
  for (int64_t row = 0; row < x.rows; row += count, to += step) {
    const auto sliver = x.Rows(row, std::min(count, x.rows - row));
    if (sliver.rows < count) std::fill_n(to, 2 * size * x.cols, 0);
    for (int64_t p = 0; p < x.cols; ++p) {
      for (int64_t i = 0; i < sliver.rows; ++i) {
        put(sliver.Get(i, p), to + 2 * p * size + i * (size / count));
      }
    }
  }
}

template <typename T>
void PackLeftSlivers(const Strided<T>& a, int64_t height, RealOf<T>* to, int64_t step) {
  if constexpr (kParts<T> == 1) {
    PackSlivers(a, height, to, step);
  } else {
    PackComplex(a, height / 2, height, to, step, [height](T x, RealOf<T>* place) {
      place[0] = place[height + 1] = x.real();
      place[1] = x.imag();
      place[height] = -x.imag();
    });
  }
}

// A complex b is multiplied by `factor` on the way.
template <typename T>
void PackRightSlivers(const Strided<T>& b, T factor, int64_t width, RealOf<T>* to, int64_t step) {
  if constexpr (kParts<T> == 1) {
    PackSlivers(b.Transposed(), width, to, step);
  } else {
    PackComplex(b.Transposed(), width, width, to, step, [=](T x, RealOf<T>* place) {
      if (factor != T(1)) x = Mul(factor, x);
      place[0] = x.real();
      place[width] = x.imag();
    });
  }
}

}  // namespace hetd::dense::cpu
