// One right-hand side's part in a refinement: its best solution so far, and the GMRES that improves
// it.
//
// The GMRES is in the form of conjugate residuals, which keeps x and r up to date and lets the
// preconditioner vary, as rounding to f32 makes it. Each row of r is weighted by 1 / (|a| |x| +
// |b|), so that it minimises the componentwise backward error.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/dense/cpu/strided.h"

namespace hetd::dense {

struct Goal {
  // If above 0, it is enough that ‖b - a x‖₂ is this part of ‖b‖₂, with the rows weighted by
  // `row_weights`, if there are any. Otherwise the goal is a backward error of a few ε.
  double residual = 0;
  const std::vector<double>* row_weights = nullptr;
};

struct Accuracy {
  double backward_error = 0;  // Componentwise.
  double residual = 0;        // HPL's measure.
};

template <typename T>
class RefinedColumn {
 public:
  using Real = cpu::RealOf<T>;

  enum class Phase : uint8_t {
    kSolve,    // It wants M⁻¹ of its vector, and then a times that.
    kMeasure,  // It wants a times its vector.
    kDone,
  };

  RefinedColumn(std::vector<T> b, Goal goal, double norm_infinity);

  Phase phase() const { return phase_; }
  const std::vector<T>& vector() const { return phase_ == Phase::kSolve ? r_ : x_; }
  // Takes what it wanted: z is the vector or its solve, with a z and |a| |z|.
  void Advance(const T* z, const T* product, const Real* sizes);
  // Ends the iteration, after measuring what it has found since it last did.
  void Stop();

  // How many more steps it needs at its recent rate.
  double StepsLeft() const;
  bool has_met_goal() const;
  // Whether the goal is a norm of the residual, and not a backward error.
  bool wants_norm() const { return goal_.residual > 0; }
  const std::vector<T>& best() const { return best_; }
  const Accuracy& accuracy() const { return accuracy_; }

 private:
  struct Direction {
    std::vector<T> z, q;  // q is a z with its rows weighted, and has length 1.
  };

  void Measure(const T* product, const Real* sizes);
  void Step(const T* z, const T* product);
  void EndCycle();
  // The weighted residual, as a multiple of the goal.
  double Distance() const;

  const std::vector<T> b_;
  const Goal goal_;
  const double norm_infinity_;
  Phase phase_ = Phase::kSolve;
  bool is_stopping_ = false;
  int stalls_ = 0;  // Measurements that have not halved the best distance, with the first.
  std::vector<T> x_, r_, best_;
  std::vector<T> start_;  // x when the cycle began.
  Accuracy accuracy_;
  double best_distance_ = 0;
  std::vector<double> divisors_;  // Of the rows, or infinity for one that is left out.
  std::vector<Direction> directions_;
  std::vector<double> distances_;  // Since the cycle began.
};

}  // namespace hetd::dense
