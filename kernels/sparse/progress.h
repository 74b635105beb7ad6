// Tells when a method that can diverge has done so. Its residual may well rise by 1e18 and come
// back, or stand still for thousands of iterations, but not both.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace hetd::sparse {

class Progress {
 public:
  void Note(int64_t iteration, double residual) {
    latest_ = residual;
    if (residual < best_) {
      best_ = residual;
      best_at_ = iteration;
    }
    idle_ = iteration - best_at_;
  }
  bool has_diverged() const { return idle_ >= kMaxRise && latest_ > kMaxGrowth * best_; }
  // A change may need an iteration for each row to cross the matrix.
  bool has_stagnated(int64_t rows) const { return idle_ >= std::max(kMaxStandstill, rows); }
  int64_t idle() const { return idle_; }

 private:
  static constexpr int64_t kMaxRise = 2000, kMaxStandstill = 10'000;
  static constexpr double kMaxGrowth = 1e10;

  double best_ = HUGE_VAL, latest_ = 0;
  int64_t best_at_ = 0, idle_ = 0;
};

}  // namespace hetd::sparse
