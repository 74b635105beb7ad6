#include "client/linear/symmetry.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

namespace hetd::linear {
namespace {

constexpr double kRoundingsAllowed = 256;
constexpr int64_t kMirroredColumns = 32;  // Whose images share cache lines.

// Unlike the modulus, it cannot overflow.
double LargerPart(std::complex<double> value) {
  return std::max(std::abs(value.real()), std::abs(value.imag()));
}

}  // namespace

template <typename T>
std::optional<Asymmetry> FindAsymmetry(const formats::StridedMatrix<const T>& a, double epsilon) {
  const int64_t n = a.rows;
  std::vector<double> roots(n);  // Of each column's largest element.
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < n; ++i) roots[j] = std::max(roots[j], LargerPart(a(i, j)));
    roots[j] = std::sqrt(roots[j]);
  }
  const double tolerance = kRoundingsAllowed * epsilon, root = std::ranges::max(roots);

  std::optional<Asymmetry> negligible;
  for (int64_t first = 0; first < n; first += kMirroredColumns) {
    for (int64_t i = first; i < n; ++i) {
      for (int64_t j = first; j < std::min(first + kMirroredColumns, i + 1); ++j) {
        const std::complex<double> element = a(i, j), image = a(j, i);
        const double difference = LargerPart(element - std::conj(image));
        if (difference <= tolerance * roots[i] * roots[j]) continue;
        if (difference > tolerance * root * root) return Asymmetry{i, j};
        if (!negligible) negligible = {i, j, true};
      }
    }
  }
  return negligible;
}

template <typename T>
using Square = const formats::StridedMatrix<const T>&;
template std::optional<Asymmetry> FindAsymmetry(Square<float>, double);
template std::optional<Asymmetry> FindAsymmetry(Square<double>, double);
template std::optional<Asymmetry> FindAsymmetry(Square<std::complex<float>>, double);
template std::optional<Asymmetry> FindAsymmetry(Square<std::complex<double>>, double);

}  // namespace hetd::linear
