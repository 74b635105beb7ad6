#include "kernels/dense/cpu/vectors.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/microkernels.h"

namespace hetd::dense::cpu {
namespace {

// Calls visit(x, y) on matching columns of two matrices of one shape; or on matching rows, if those
// are longer runs of y's memory.
template <typename X, typename Y, typename Visit>
void ForEachLine(Strided<X> x, Strided<Y> y, const Visit& visit) {
  if (y.cols > 1 && (y.row_stride != 1 || y.rows == 1)) {
    x = x.Transposed();
    y = y.Transposed();
  }
  for (int64_t j = 0; j < y.cols; ++j) visit(x.Cols(j, 1), y.Cols(j, 1));
}

// Calls visit(X& x, Y& y) on matching elements, as they are stored.
template <typename X, typename Y, typename Visit>
void ForEachElement(const Strided<X>& x, const Strided<Y>& y, const Visit& visit) {
  // In bands where the layouts differ, so that each cache line is used whole.
  constexpr int64_t kBand = 64;
  if (y.row_stride != 1 && y.cols > 1 && y.col_stride == 1) {
    ForEachElement(x.Transposed(), y.Transposed(), visit);
    return;
  }
  const int64_t band = x.row_stride == 1 || y.cols == 1 ? y.rows : kBand;
  for (int64_t row = 0; row < y.rows; row += band) {
    const int64_t count = std::min(band, y.rows - row);
    ForEachLine(x.Rows(row, count), y.Rows(row, count), [&](Strided<X> from, Strided<Y> to) {
      if (from.row_stride == 1 && to.row_stride == 1) {
        for (int64_t i = 0; i < to.rows; ++i) visit(from.data[i], to.data[i]);
      } else {
        for (int64_t i = 0; i < to.rows; ++i) visit(from(i), to(i));
      }
    });
  }
}

template <typename X, typename Y>
void Copy(const Strided<X>& x, const Strided<Y>& y) {
  if constexpr (std::is_same_v<X, Y> && kParts<X> == 1) {
    const auto transpose = [](const Strided<X>& from, const Strided<X>& to) {
      constexpr int64_t kBand = 64;
      for (int64_t row = 0; row < from.rows; row += kBand) {
        Microkernels<X>::Get().transpose(&from(row), from.col_stride,
                                         std::min(kBand, from.rows - row), from.cols, &to(row),
                                         to.row_stride);
      }
    };
    if (std::min(x.rows, x.cols) > 1 && x.row_stride == 1 && y.col_stride == 1)
      return transpose(x, y);
    if (std::min(x.rows, x.cols) > 1 && x.col_stride == 1 && y.row_stride == 1)
      return transpose(x.Transposed(), y.Transposed());
  }
  ForEachElement(x, y, [conjugated = x.conjugated](X from, Y& to) {
    to = static_cast<Y>(conjugated ? Conj(from) : from);
  });
}

template <typename T>
void Axpy(const Blas& blas, T alpha, const Strided<T>& x, const Strided<T>& y) {
  if (alpha == T(0)) return;
  ForEachLine(x, y, [&](Strided<T> from, Strided<T> to) {
    if constexpr (kParts<T> == 1) {
      blas.Axpy(alpha, ForLibrary(from), ForLibrary(to));
    } else if (from.row_stride == 1) {
      AddProduct(T(1), from, {&alpha, 1, 1, 1, 1}, to);
    } else {
      for (int64_t i = 0; i < to.rows; ++i) to(i) += Mul(alpha, from.Get(i));
    }
  });
}

template <typename T>
void MapAs(const Blas& blas, Mapping mapping, T alpha, T beta, const Strided<T>& x,
           const Strided<T>& y) {
  using Real = RealOf<T>;
  const auto by_place = [&](const auto& value) {
    for (int64_t j = 0; j < y.cols; ++j) {
      for (int64_t i = 0; i < y.rows; ++i) y(i, j) = value(i, j);
    }
  };
  switch (mapping) {
    case kFill:
      ForEachElement(y, y, [=](T, T& to) { to = alpha; });
      break;
    case kCopy:
      Copy(x, y);
      break;
    case kAxpy:
      Axpy(blas, alpha, x, y);
      break;
    case kScale:
      ForEachElement(y, y, [=](T, T& to) {
        to = std::imag(alpha) == 0 ? std::real(alpha) * to : Mul(alpha, to);
      });
      break;
    case kSwap:
      ForEachElement(x, y, [](T& one, T& other) { std::swap(one, other); });
      break;
    case kRotate:
      ForEachElement(x, y, [=](T& one, T& other) {
        const T turned = Mul(alpha, one) + Mul(beta, other);
        other = Mul(alpha, other) - Mul(Conj(beta), one);
        one = turned;
      });
      break;
    case kTimes:
      ForEachElement(x, y, [conjugated = x.conjugated](T from, T& to) {
        to = Mul(conjugated ? Conj(from) : from, to);
      });
      break;
    case kRealPart:
      by_place([&](int64_t i, int64_t j) { return std::real(y(i, j)); });
      break;
    case kUnitLower:
      by_place([&](int64_t i, int64_t j) { return i > j ? x.Get(i, j) : T(i == j ? 1 : 0); });
      break;
    case kSign:
      by_place([&](int64_t i, int64_t j) {
        const Real size = std::abs(y(i, j));
        if constexpr (kParts<T> == 1) return y(i, j) < 0 ? -alpha : alpha;
        return size > 0 ? Mul(alpha, y(i, j) / size) : alpha;
      });
      break;
    case kAlternate:
      by_place([&, last = static_cast<Real>(std::max<int64_t>(y.rows - 1, 1))](int64_t i, int64_t) {
        return (i % 2 == 0 ? alpha : -alpha) * (1 + static_cast<Real>(i) / last);
      });
      break;
    case kHead:
    case kTail:
      by_place([&](int64_t i, int64_t j) {
        const T whole = x.Get(i, j), large = Real(8192) * whole, head = (large + whole) - large;
        return mapping == kHead ? head : whole - head;
      });
      break;
  }
}

template <typename T>
Complex Dot(const Blas& blas, const Strided<T>& x, const Strided<T>& y) {
  if constexpr (kParts<T> == 1) {
    return blas.Dot(ForLibrary(x), ForLibrary(y));
  } else {
    T sum = 0;
    AddProduct(T(1), x.Transposed(), y, {&sum, 1, 1, 1, 1});
    return sum;
  }
}

// Of a column with no gaps.
template <typename T>
RealOf<T> MeasureOf(Measure measure, const T* x, int64_t size) {
  using Real = RealOf<T>;
  const auto& loops = RealLoops<Real>::Get();
  const auto* const parts = reinterpret_cast<const Real*>(x);
  if (measure == kSumOfParts || (measure == kSumOfModuli && kParts<T> == 1)) {
    return loops.sum_of_magnitudes(parts, size * kParts<T>);
  }
  if (measure == kLength) {
    const Real sum = loops.sum_of_squares(parts, size * kParts<T>, 1), scale = SafeScale(sum);
    return std::sqrt(scale == 1 ? sum : loops.sum_of_squares(parts, size * kParts<T>, scale)) /
           scale;
  }
  Real total = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (measure == kSumOfModuli) {
      const Real square = std::norm(x[i]);
      total += std::isnormal(square) || std::isnan(square) ? std::sqrt(square) : std::abs(x[i]);
    } else if (Abs1(x[i]) > total || std::isnan(Abs1(x[i]))) {
      total = Abs1(x[i]);
    }
  }
  return total;
}

template <typename T>
void MeasureColumnsAs(Measure measure, const Strided<T>& x, const Strided<RealOf<T>>& sizes) {
  Arena arena;
  if (x.row_stride == 1) {
    for (int64_t j = 0; j < x.cols; ++j) sizes(0, j) = MeasureOf(measure, &x(0, j), x.rows);
  } else if (kParts<T> == 1 && measure == kSumOfModuli && x.col_stride == 1) {
    auto* const sums = arena.Take<RealOf<T>>(x.cols);
    std::fill_n(sums, x.cols, 0);
    for (int64_t i = 0; i < x.rows; ++i) {
      for (int64_t j = 0; j < x.cols; ++j) sums[j] += Abs1((&x(i))[j]);
    }
    for (int64_t j = 0; j < x.cols; ++j) sizes(0, j) = sums[j];
  } else {
    constexpr int64_t kBand = 8;
    T* const storage = arena.Take<T>(x.rows * std::min(kBand, x.cols));
    for (int64_t j = 0; j < x.cols; j += kBand) {
      const Strided<T> copy{storage, x.rows, std::min(kBand, x.cols - j), 1, x.rows};
      Copy(x.Cols(j, copy.cols), copy);
      MeasureColumnsAs(measure, copy, sizes.Cols(j, copy.cols));
    }
  }
}

}  // namespace

void Map(const Blas& blas, Mapping mapping, Complex alpha, Complex beta, const Block& x,
         const Block& y) {
  WithType(y.type, [&]<typename T>(T) {
    MapAs(blas, mapping, As<T>(alpha), As<T>(beta), Strided<T>::Of(x), Strided<T>::Of(y));
  });
}

void Convert(const Block& x, const Block& y) {
  WithType(x.type, [&]<typename X>(X) {
    using Part = std::conditional_t<std::is_same_v<RealOf<X>, float>, double, float>;
    using Y = std::conditional_t<kParts<X> == 1, Part, std::complex<Part>>;
    if (x.type == y.type) {
      Copy(Strided<X>::Of(x), Strided<X>::Of(y));
    } else {
      Copy(Strided<X>::Of(x), Strided<Y>::Of(y));
    }
  });
}

void Sum(const Blas& blas, const Block& x, const std::optional<Block>& y, const Block& result) {
  WithType(x.type, [&]<typename T>(T) {
    Complex sum = 0;
    ForEachLine(Strided<T>::Of(x), Strided<T>::Of(y.value_or(x)),
                [&](Strided<T> left, Strided<T> right) {
                  if (y) sum += Dot(blas, left, right);
                  for (int64_t i = 0; i < left.rows && !y; ++i) sum += left.Get(i);
                });
    Strided<T>::Of(result)(0) = As<T>(sum);
  });
}

void MeasureColumns(Measure measure, const Block& x, const Block& sizes) {
  WithType(x.type, [&]<typename T>(T) {
    MeasureColumnsAs(measure, Strided<T>::Of(x), Strided<RealOf<T>>::Of(sizes));
  });
}

int64_t Argmax(const Block& x) {
  return WithType(x.type, [&]<typename T>(T) {
    const auto column = Strided<T>::Of(x);
    int64_t best = 0;
    RealOf<T> largest = -1;
    for (int64_t i = 0; i < column.rows && !std::isinf(largest); ++i) {
      const RealOf<T> size = Abs1(column(i));
      if (size <= largest) continue;
      largest = std::isnan(size) ? INFINITY : size;
      best = i;
    }
    return best;
  });
}

}  // namespace hetd::dense::cpu
