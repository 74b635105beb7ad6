// The eigenproblem of diag(d) + z zᵀ, or the SVD of diag(d) with z for its first row and d(0) = 0.
//
// z is recomputed from the roots as Gu and Eisenstat showed, so that the vectors are orthogonal
// however close the roots are. No vector is stored: each follows from z and its root.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kernels/dense/cpu/secular_loops.h"
#include "scheduler/operation/team.h"

namespace hetd::dense {

// An eigenproblem has only right vectors.
enum class Side : uint8_t { kLeft, kRight };

class Secular {
 public:
  Secular() = default;
  // d ascends strictly, no z is 0, and neither exceeds a small number.
  Secular(std::vector<double> d, std::vector<double> z, bool is_svd);

  // Also multiplies two rows, which have an element for each pole, by the right vectors. `team` may
  // be null, and has no effect on the result.
  absl::Status Solve(std::vector<double>& one, std::vector<double>& other, scheduler::Team* team);

  int64_t size() const { return size_; }
  // They ascend.
  double Value(int64_t i) const;
  // The elements [first, end) of unit vector i. `first` is a multiple of cpu::kPoleMultiple, and
  // `to` has room for one.
  void FillVector(Side side, int64_t i, int64_t first, int64_t end, double* to) const;

 private:
  cpu::Poles poles() const { return {d_.data(), z_.data(), size_, is_svd_}; }
  cpu::Root FindRoot(int64_t i) const;

  int64_t size_ = 0;
  bool is_svd_ = false;
  std::vector<double> d_, z_;
  std::vector<cpu::Root> roots_;
  std::vector<double> left_scales_, right_scales_;
};

}  // namespace hetd::dense
