#include "kernels/dense/automatic/refined_column.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <utility>

#include "kernels/dense/cpu/band_loops.h"

namespace hetd::dense {
namespace {

using cpu::Abs1;
using cpu::Mul;

// Backward errors in units of the roundoff. Rounding x itself costs up to one, and measuring the
// residual about as much.
constexpr double kWanted = 3.5, kAccepted = 7;
constexpr size_t kMaxDirections = 30;

template <typename T>
constexpr double kRoundoff = std::numeric_limits<cpu::RealOf<T>>::epsilon() / 2;

// NaN counts as infinite.
double Worse(double so_far, double x) { return std::isnan(x) ? HUGE_VAL : std::max(so_far, x); }

template <typename T>
double LargestSize(const std::vector<T>& x) {
  double largest = 0;
  for (const T element : x) largest = Worse(largest, Abs1(element));
  return largest;
}

template <typename T>
T DotOf(const std::vector<T>& x, const std::vector<T>& y) {
  return cpu::BandLoops<T>::Get().dot(std::ssize(x), x.data(), y.data());
}

template <typename T>
void AddMultiple(T alpha, const std::vector<T>& x, std::vector<T>& y) {
  for (size_t i = 0; i < y.size(); ++i) y[i] += Mul(alpha, x[i]);
}

}  // namespace

template <typename T>
RefinedColumn<T>::RefinedColumn(std::vector<T> b, Goal goal, double norm_infinity)
    : b_(std::move(b)),
      goal_(goal),
      norm_infinity_(norm_infinity),
      r_(b_),
      divisors_(b_.size(), 1) {
  if (!wants_norm()) return;
  if (goal.row_weights != nullptr) {
    for (size_t i = 0; i < goal.row_weights->size(); ++i) divisors_[i] = 1 / (*goal.row_weights)[i];
  }
  double largest = 0;
  for (size_t i = 0; i < b_.size(); ++i) largest = std::max(largest, Abs1(b_[i]) / divisors_[i]);
  for (double& divisor : divisors_) divisor *= largest;
}

template <typename T>
double RefinedColumn<T>::Distance() const {
  double total = 0;
  for (size_t i = 0; i < r_.size(); ++i) {
    const double part = Abs1(r_[i]) / divisors_[i];
    total = wants_norm() ? total + part * part : Worse(total, part);
  }
  return Worse(0,
               wants_norm() ? std::sqrt(total) / goal_.residual : total / (kWanted * kRoundoff<T>));
}

template <typename T>
void RefinedColumn<T>::Advance(const T* z, const T* product, const Real* sizes) {
  if (x_.empty()) x_.assign(z, z + b_.size());
  if (best_.empty() || phase_ == Phase::kMeasure) {
    Measure(product, sizes);
  } else {
    Step(z, product);
  }
}

template <typename T>
void RefinedColumn<T>::Measure(const T* product, const Real* sizes) {
  // What underflow may have left in r is no error of the solve.
  const auto n = static_cast<double>(b_.size());
  const double underflow = n * std::numeric_limits<Real>::denorm_min() / kRoundoff<T>;
  for (size_t i = 0; i < b_.size(); ++i) {
    r_[i] = b_[i] - product[i];
    // A size that has overflowed would excuse any residual.
    const double size = std::min<double>(double{sizes[i]} + Abs1(b_[i]) / cpu::kParts<T>,
                                         std::numeric_limits<Real>::max());
    if (!wants_norm()) divisors_[i] = size > 0 ? size + underflow : HUGE_VAL;
  }
  const double distance = Distance();
  const long double x = LargestSize(x_);
  const long double r = LargestSize(r_) - n * std::numeric_limits<Real>::min() * (1 + x);
  const auto residual =
      static_cast<double>(r / (norm_infinity_ * x + LargestSize(b_)) / (n * kRoundoff<T>));
  const Accuracy found{distance * kWanted * kRoundoff<T>,
                       std::isfinite(r) && residual > 0 ? residual : 0};

  // No gain in one element's error may cost the residual as a whole.
  const bool is_first = best_.empty();
  // The second cycle may clear zeros that the first has uncovered.
  const bool has_gained = distance < best_distance_ / 2 || ++stalls_ <= 2;
  if (is_first ||
      (distance < best_distance_ && found.residual <= std::max(accuracy_.residual, 1.0))) {
    best_ = x_;
    best_distance_ = distance;
    accuracy_ = found;
  }
  const bool goes_on = !has_met_goal() && std::isfinite(distance) && !is_stopping_ && has_gained;
  phase_ = goes_on ? Phase::kSolve : Phase::kDone;
  directions_.clear();
  if (goes_on) start_ = x_;
  distances_ = {distance};
}

template <typename T>
void RefinedColumn<T>::Step(const T* z, const T* product) {
  const auto weighted = [&](const T* x) {
    std::vector<T> y(b_.size());
    for (size_t i = 0; i < y.size(); ++i) y[i] = x[i] / static_cast<Real>(divisors_[i]);
    return y;
  };
  Direction next{{z, z + b_.size()}, weighted(product)};
  for (const Direction& earlier : directions_) {
    const T overlap = DotOf(earlier.q, next.q);
    AddMultiple(-overlap, earlier.q, next.q);
    AddMultiple(-overlap, earlier.z, next.z);
  }
  const Real length = std::sqrt(std::real(DotOf(next.q, next.q)));
  if (!std::isnormal(length)) {
    Stop();
    return;
  }
  for (T& element : next.q) element /= length;
  for (T& element : next.z) element /= length;
  const T alpha = DotOf(next.q, weighted(r_.data()));
  AddMultiple(alpha, next.z, x_);
  for (size_t i = 0; i < r_.size(); ++i) {
    if (std::isfinite(divisors_[i]))
      r_[i] -= Mul(alpha, next.q[i]) * static_cast<Real>(divisors_[i]);
  }
  directions_.push_back(std::move(next));
  const double distance = Distance();
  // So far below its start, a cycle is held up by its own rounding errors.
  const bool has_stalled = distance > 0.9 * distances_.back() && distance < 1e-10 * distances_[0];
  distances_.push_back(distance);
  // The rounding of x and of the measurement will add to what is left.
  if (distance <= 0.5 || has_stalled || directions_.size() == kMaxDirections) EndCycle();
}

// An element that should be zero has a backward error of 1 in a row that names only such elements,
// however small it is. So one that has cancelled down to its rounding errors is made zero, and one
// that was zero takes no noise from the other elements' corrections.
template <typename T>
void RefinedColumn<T>::EndCycle() {
  constexpr double kCancelled = sizeof(Real) == 4 ? 0x1p-16 : 0x1p-34, kNoise = 0x1p-12;
  double change = 0;
  for (size_t i = 0; i < x_.size(); ++i) change = std::max<double>(change, Abs1(x_[i] - start_[i]));
  for (size_t i = 0; i < x_.size(); ++i) {
    if (Abs1(x_[i]) <= (start_[i] == T(0) ? kNoise * change : kCancelled * Abs1(start_[i])))
      x_[i] = 0;
  }
  phase_ = Phase::kMeasure;
}

template <typename T>
void RefinedColumn<T>::Stop() {
  is_stopping_ = true;
  if (phase_ != Phase::kSolve) return;
  phase_ = Phase::kDone;
  if (!directions_.empty()) EndCycle();
}

template <typename T>
double RefinedColumn<T>::StepsLeft() const {
  if (phase_ != Phase::kSolve || distances_.size() < 2) return 0;
  const size_t steps = std::min<size_t>(distances_.size() - 1, 3);
  const double gain = std::log(distances_[distances_.size() - 1 - steps] / distances_.back());
  return gain > 0 ? std::log(2 * distances_.back()) / gain * static_cast<double>(steps) : HUGE_VAL;
}

template <typename T>
bool RefinedColumn<T>::has_met_goal() const {
  return !best_.empty() && best_distance_ <= kAccepted / kWanted;
}

template class RefinedColumn<float>;
template class RefinedColumn<double>;
template class RefinedColumn<std::complex<float>>;
template class RefinedColumn<std::complex<double>>;

}  // namespace hetd::dense
