#include "client/blas/checks.h"

#include <algorithm>
#include <cmath>
#include <complex>

namespace hetd::blas {

using enum Routine;

int32_t InfoOf(const Call& call, const Array& factors) {
  const Routine routine = call.operation.routine;
  const bool is_cholesky = routine == kPotrf || routine == kPosv;
  if (!is_cholesky && routine != kGetrf && routine != kGesv && routine != kGels) return 0;
  for (int32_t j = 0; j < call.k; ++j) {
    const std::complex<double> pivot = ElementOf(factors, call.type, j, j);
    if (is_cholesky ? !(pivot.real() > 0) : pivot == 0.0) return j + 1;
  }
  return 0;
}

bool PivotsOnNan(const Call& call, const Array& factors) {
  if (call.operation.routine != kGetrf && call.operation.routine != kGesv) return false;
  for (int32_t j = 0; j < call.k; ++j) {
    const std::complex<double> pivot = ElementOf(factors, call.type, j, j);
    if (std::isnan(pivot.real()) || std::isnan(pivot.imag())) return true;
  }
  return false;
}

bool PivotsOnNoise(const Call& call, const Array& factors) {
  if (call.operation.routine != kSolve && call.operation.routine != kInvert) return false;
  const double epsilon = PartOf(call.type) == ElementType::kF32 ? 0x1p-24 : 0x1p-53;
  const auto size = [&](int64_t i, int64_t j) {
    const std::complex<double> element = ElementOf(factors, call.type, i, j);
    return std::abs(element.real()) + std::abs(element.imag());
  };
  double largest = 0;
  for (int64_t j = 0; j < call.n; ++j) {
    const double pivot = size(j, j);
    largest = std::max(largest, pivot);
    if (pivot > std::sqrt(epsilon) * largest) continue;
    // A pivot may also be small because of its row's scale, but then so was what it lost.
    double lost = 0;
    for (int64_t k = 0; k < j; ++k) lost += size(j, k) * size(k, j);
    if (pivot <= 16 * epsilon * lost) return true;
  }
  return false;
}

bool NeedsScaling(const Call& call) {
  const double least = PartOf(call.type) == ElementType::kF32 ? 0x1p-103 : 0x1p-970;
  const auto largest = [&](const Array& array, int64_t rows, int64_t cols) {
    double size = 0;
    for (int64_t j = 0; j < cols; ++j) {
      for (int64_t i = 0; i < rows; ++i) {
        const std::complex<double> element = ElementOf(array, call.type, i, j);
        size = std::max({size, std::abs(element.real()), std::abs(element.imag())});
      }
    }
    return size;
  };
  const double a = largest(call.a, call.m, call.n);
  const double b =
      largest(call.b, call.operation.trans_a == 'N' ? call.m : call.n, call.right_hand_sides);
  return a < least || (b > 0 && b < least) || std::max(a, b) > 1 / least;
}

}  // namespace hetd::blas
