#include "client/linear/spectrum_errors.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>

#include "client/formats/element.h"

namespace hetd::linear {
namespace {

// A multiple of a matrix or of its adjoint, which acts on vectors in double precision.
template <typename T>
struct ScaledOperator {
  using Wide = std::conditional_t<formats::kIsComplex<T>, std::complex<double>, double>;
  using Vector = std::vector<Wide>;

  static Wide Conj(Wide value) {
    if constexpr (formats::kIsComplex<T>) value = std::conj(value);
    return value;
  }

  // Calls visit(i, j, element) on all of the multiple of the matrix itself.
  void ForEach(const auto& visit) const {
    for (int64_t j = 0; j < matrix.cols; ++j) {
      if (is_hermitian) visit(j, j, Wide(scale * std::real(matrix(j, j))));
      for (int64_t i = is_hermitian ? j + 1 : 0; i < matrix.rows; ++i) {
        const Wide element = scale * static_cast<Wide>(matrix(i, j));
        visit(i, j, element);
        if (is_hermitian) visit(j, i, Conj(element));
      }
    }
  }

  Vector operator()(const Vector& x) const {
    Vector y(is_adjoint ? matrix.cols : matrix.rows);
    if (is_adjoint) {
      ForEach([&](int64_t i, int64_t j, Wide element) { y[j] += Conj(element) * x[i]; });
    } else {
      ForEach([&](int64_t i, int64_t j, Wide element) { y[i] += element * x[j]; });
    }
    return y;
  }

  ScaledOperator Adjoint() const { return {matrix, is_hermitian, !is_adjoint, scale}; }

  formats::StridedMatrix<const T> matrix;
  bool is_hermitian = false;  // And given by its lower triangle.
  bool is_adjoint = false;
  double scale = 1;
};

// With random signs x, the square of ‖E x‖₂ is on average that of E's Frobenius norm.
template <typename T>
class SpectrumProbe {
 public:
  using Operator = ScaledOperator<T>;
  using Vector = typename Operator::Vector;

  // A and the values are scaled by a power of two that brings them near 1, so no square overflows.
  SpectrumProbe(const Operator& a, absl::Span<const double> values) : a_(a) {
    double largest = std::numeric_limits<double>::min(), squares = 0;
    a_.ForEach([&](int64_t, int64_t, std::complex<double> element) {
      largest = std::max({largest, std::abs(element.real()), std::abs(element.imag())});
    });
    a_.scale = std::ldexp(1.0, -std::ilogb(largest));
    a_.ForEach([&](int64_t, int64_t, auto element) { squares += std::norm(element); });
    // Below the least normal number, rounding no longer shrinks with the values.
    norm_ = std::max(std::sqrt(squares), a_.scale * std::numeric_limits<Real>::min());

    std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): a report should repeat.
    for (const double value : values) {
      const double sign = random() % 2 == 0 ? 1 : -1, scaled = a_.scale * value;
      signs_.push_back(sign);
      times_values_.push_back(sign * scaled);
      times_squares_.push_back(sign * scaled * scaled);
    }
  }

  const Operator& a() const { return a_; }

  // b right = left diag(values), where b is a() or its adjoint.
  void CheckMaps(const Operator& b, const Operator& right, const Operator& left) {
    Note(Distance(b(right(signs_)), left(times_values_)) / norm_, errors_.residual);
  }
  // bᴴ b right = right diag(values)²
  void CheckMapsBack(const Operator& b, const Operator& right) {
    Note(Distance(b.Adjoint()(b(right(signs_))), right(times_squares_)) / norm_ / norm_,
         errors_.residual);
  }
  void CheckOrthonormal(const Operator& q) {
    const double length = std::sqrt(static_cast<double>(signs_.size()));
    Note(Distance(q.Adjoint()(q(signs_)), signs_) / length, errors_.orthogonality);
  }

  const SpectrumErrors& errors() const { return errors_; }

 private:
  using Real = decltype(std::abs(T()));

  static double Distance(const Vector& x, const Vector& y) {
    double squares = 0;
    for (size_t i = 0; i < x.size(); ++i) squares += std::norm(x[i] - y[i]);
    return std::sqrt(squares);
  }

  void Note(double error, double& worst) const {
    const auto n = static_cast<double>(std::max(a_.matrix.rows, a_.matrix.cols));
    error /= n * std::numeric_limits<Real>::epsilon() / 2;
    if (std::isnan(error) || error > worst) worst = error;
  }

  Operator a_;
  double norm_ = 0;
  Vector signs_, times_values_, times_squares_;
  SpectrumErrors errors_;
};

}  // namespace

template <typename T>
SpectrumErrors SpectrumCheck<T>::OfEigenvectors(const Matrix& a, absl::Span<const double> values,
                                                const Matrix& vectors) {
  SpectrumProbe<T> probe({.matrix = a, .is_hermitian = true}, values);
  probe.CheckMaps(probe.a(), {vectors}, {vectors});
  probe.CheckOrthonormal({vectors});
  return probe.errors();
}

template <typename T>
SpectrumErrors SpectrumCheck<T>::OfSingularVectors(const Matrix& a, absl::Span<const double> values,
                                                   const std::optional<Matrix>& u,
                                                   const std::optional<Matrix>& vh) {
  SpectrumProbe<T> probe({a}, values);
  const ScaledOperator<T> left{u.value_or(Matrix())};
  const ScaledOperator<T> right{.matrix = vh.value_or(Matrix()), .is_adjoint = true};
  if (u) probe.CheckOrthonormal(left);
  if (vh) probe.CheckOrthonormal(right);
  if (u && vh) {
    probe.CheckMaps(probe.a(), right, left);
    probe.CheckMaps(probe.a().Adjoint(), left, right);
  } else {
    probe.CheckMapsBack(u ? probe.a().Adjoint() : probe.a(), u ? left : right);
  }
  return probe.errors();
}

template struct SpectrumCheck<float>;
template struct SpectrumCheck<double>;
template struct SpectrumCheck<std::complex<float>>;
template struct SpectrumCheck<std::complex<double>>;

}  // namespace hetd::linear
