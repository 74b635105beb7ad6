#include "kernels/sparse/krylov.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"

namespace hetd::sparse {
namespace {

using scheduler::Group;
using scheduler::Scalar;
using scheduler::TaskStream;
using scheduler::Tile;

constexpr uint64_t kFirstPlacement = 4, kUsualPlacement = 256;

absl::Status Unsound() { return absl::InvalidArgumentError("the table of slices is malformed"); }

// The residual that the recurrences carry drifts from b − A x. So a solve is a series of cycles,
// each of which starts from the true residual, and mostly there is one. The residual is scaled by a
// power of two that brings b near 1, so that its square neither overflows nor underflows.
class Solver {
 public:
  Solver(const Problem& problem, const scheduler::Machine& machine)
      : problem_(problem),
        machine_(machine),
        blocks_(problem.a, machine),
        epsilon_(problem.b.type() == scheduler::ElementType::kF32
                     ? std::numeric_limits<float>::epsilon()
                     : std::numeric_limits<double>::epsilon()) {
    v_[kB] = problem.b;
    v_[kX] = problem.x;
    v_[kD] = problem.inverse_diagonal;
    for (int column = 0; const Vector vector : {kR, kQ, kP, kShadow, kT, kY}) {
      if (column < problem.work.cols()) v_[vector] = problem.work.Cols(column++, 1);
    }
  }

  TaskStream Solve() {
    co_yield Group(blocks_.Survey());
    if (!blocks_.is_sound()) failure_ = Unsound();
    if (is_well()) co_yield Group(Cycles());
    for (int i = 0; i < 2 && !is_well(); ++i) {
      const Tile output = i == 0 ? problem_.x : problem_.outcome;
      scheduler::Call call =
          blocks_.failed() ? PassFailure(*blocks_.failed(), output) : Fail(output, failure_);
      co_yield std::move(call);
    }
    if (is_well()) co_yield Store(problem_.outcome, Outcome());
  }

 private:
  bool is_well() const { return failure_.ok() && !blocks_.failed(); }
  double sum(int k) const { return blocks_.sums()[k]; }
  std::vector<double> Outcome() const { return {static_cast<double>(iterations_), residual_}; }

  // Each waits for its sums.
  TaskStream Update(sparse::Update which, double a = 0, double b = 0) {
    co_yield Group(blocks_.Apply(which, &v_, a, b));
    co_yield blocks_.Total();
  }
  TaskStream Product(Vector in, Vector out, Vector against) {
    co_yield Group(blocks_.Multiply(*v_[in], *v_[out], v_[against]));
    co_yield blocks_.Total();
  }

  TaskStream Cycles() {
    const bool is_cg = problem_.method == Method::kCg;
    co_yield Group(blocks_.Reserve(*v_[is_cg ? kP : kY]));
    co_yield Group(Update(kMeasure));
    if (!std::isfinite(sum(0))) {
      failure_ = absl::InvalidArgumentError("b holds NaN or infinity, or its norm overflows");
    }
    if (!is_well()) co_return;
    if (sum(0) == 0) {
      co_yield Group(Update(kClear));
      co_return;
    }
    const int range = epsilon_ > 1e-10 ? 120 : 1000;
    scale_ = std::ldexp(
        1.0, std::clamp(-std::ilogb(sum(0) / std::sqrt(problem_.a.rows)), -range, range));

    for (double before = HUGE_VAL; is_well();) {
      co_yield Group(blocks_.Multiply(problem_.x, *v_[kQ], std::nullopt));
      co_yield Group(Update(is_cg ? kStartCg : kStartBicgstab, scale_));
      b_norm_ = std::sqrt(sum(2));
      NoteResidual();
      if (problem_.tolerance == 0 && residual_ == 0) iterations_ = problem_.most_iterations;
      if (!is_well() || residual_ <= problem_.tolerance ||
          iterations_ >= problem_.most_iterations) {
        break;
      }
      // Rounding sets a floor, and a tolerance below it would take every iteration allowed.
      if (problem_.tolerance > 0 && has_converged_ &&
          residual_ > 0.9 * std::exchange(before, residual_))
        break;
      // GCC 12 miscompiles a conditional inside co_yield.
      TaskStream cycle = is_cg ? ConjugateGradients() : Bicgstab();
      co_yield Group(std::move(cycle));
    }
  }

  void NoteResidual() {
    residual_ = std::sqrt(sum(0)) / b_norm_;
    has_converged_ = has_converged_ || residual_ <= problem_.tolerance;
    if (!std::isfinite(residual_) && is_well()) {
      failure_ = absl::FailedPreconditionError(
          absl::StrFormat("the residual is not finite at iteration %d", iterations_));
    }
    machine_.Announce("solver.iterations", Scalar::Integer(iterations_));
    machine_.Announce("solver.relative_residual", Scalar::Real(residual_));
  }

  // Whether the cycle ends. Far below the floor, the recurrences would underflow.
  bool CountIteration() {
    const auto done = static_cast<uint64_t>(++iterations_);
    NoteResidual();
    if (is_well() && done >= kFirstPlacement &&
        (std::has_single_bit(done) || done % kUsualPlacement == 0)) {
      blocks_.Place();
    }
    return !is_well() || residual_ <= std::max(problem_.tolerance, epsilon_ * epsilon_) ||
           iterations_ >= problem_.most_iterations;
  }

  TaskStream ConjugateGradients() {
    for (double rz = sum(1);;) {
      co_yield Group(Product(kP, kQ, kP));
      if (!(sum(0) > 0 && rz > 0) && is_well()) {
        failure_ = absl::FailedPreconditionError(absl::StrFormat(
            "the matrix is not positive definite: %s at iteration %d",
            rz > 0 ? "p'Ap is not above 0" : "its diagonal is not positive, as shows",
            iterations_ + 1));
      }
      if (!is_well()) co_return;
      const double alpha = rz / sum(0);
      co_yield Group(Update(kResidual, alpha));  // r −= α q
      const double beta = sum(1) / std::exchange(rz, sum(1));
      const bool is_last = CountIteration();
      co_yield Group(
          blocks_.Apply(kDirection, &v_, alpha / scale_, beta));  // x += α p, p = z + β p
      if (is_last) co_return;
    }
  }

  // Preconditioned on the right, so that r is the system's own residual. A breakdown ends the
  // cycle, and the next has another shadow.
  TaskStream Bicgstab() {
    const int64_t first = iterations_;
    for (double rho = sum(0);;) {
      co_yield Group(Product(kY, kQ, kShadow));
      const double alpha = rho / sum(0);
      if (!std::isfinite(alpha) && iterations_ == first && is_well()) {
        failure_ = absl::FailedPreconditionError(
            absl::StrFormat("BiCGStab broke down at iteration %d", iterations_ + 1));
      }
      if (!std::isfinite(alpha) || !is_well()) co_return;
      co_yield Group(blocks_.Apply(kHalfStep, &v_, alpha, alpha / scale_));  // r −= α q, x += α y
      co_yield Group(Product(kY, kT, kR));
      const double omega = sum(1) > 0 ? sum(0) / sum(1) : 0;
      co_yield Group(Update(kFullStep, omega, omega / scale_));  // r −= ω t, x += ω y
      const double beta = sum(1) / std::exchange(rho, sum(1)) * alpha / omega;
      if (CountIteration() || beta == 0 || !std::isfinite(beta)) co_return;
      co_yield Group(blocks_.Apply(kSearch, &v_, beta, omega));  // p = r + β (p − ω q)
    }
  }

  const Problem problem_;
  const scheduler::Machine machine_;
  Blocks blocks_;
  Blocks::Vectors v_;
  const double epsilon_;
  double scale_ = 1;
  double b_norm_ = 0;
  double residual_ = 0;
  int64_t iterations_ = 0;
  bool has_converged_ = false;  // By the recurrences, in some cycle.
  absl::Status failure_;
};

}  // namespace

TaskStream Iterate(Problem problem, scheduler::Machine machine) {
  Solver solver(problem, machine);
  co_yield Group(solver.Solve());
}

TaskStream Multiply(SlicedMatrix a, Tile x, Tile y, scheduler::Machine machine) {
  Blocks blocks(a, machine);
  co_yield Group(blocks.Survey());
  if (blocks.failed()) {
    co_yield PassFailure(*blocks.failed(), y);
  } else if (!blocks.is_sound()) {
    co_yield Fail(y, Unsound());
  } else {
    co_yield Group(blocks.Multiply(x, y, std::nullopt));
  }
}

}  // namespace hetd::sparse
