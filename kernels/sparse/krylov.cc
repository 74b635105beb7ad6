#include "kernels/sparse/krylov.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"

namespace hetd::sparse {
namespace {

using scheduler::Buffer;
using scheduler::Group;
using scheduler::Scalar;
using scheduler::TaskStream;
using scheduler::Tile;

constexpr uint64_t kFirstPlacement = 4, kUsualPlacement = 256;
// The iterations that are queued at once on an accelerator that steers. The host waits about three
// times for each batch, and the tasks that follow the last iteration cost a launch each.
constexpr int64_t kBatch = 48;

// Whether the blocks are placed anew somewhere after `before` iterations, up to `after`.
bool PassesPlacement(uint64_t before, uint64_t after) {
  return after >= kFirstPlacement && (std::bit_width(before) != std::bit_width(after) ||
                                      before / kUsualPlacement != after / kUsualPlacement);
}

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
      scheduler::Call call = failed() ? PassFailure(*failed(), output) : Fail(output, failure_);
      co_yield std::move(call);
    }
    if (is_well()) co_yield Store(problem_.outcome, Outcome());
  }

 private:
  const std::optional<Tile>& failed() const {
    return failed_state_ ? failed_state_ : blocks_.failed();
  }
  bool is_well() const { return failure_.ok() && !failed(); }
  double sum(int k) const { return blocks_.sums()[k]; }
  std::vector<double> Outcome() const { return {static_cast<double>(iterations_), residual_}; }

  // It waits for its sums.
  TaskStream Update(sparse::Update which, double a = 0, double b = 0) {
    co_yield Group(blocks_.Apply(which, &v_, a, b));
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
      NoteResidual(std::sqrt(sum(0)) / b_norm_);
      if (problem_.tolerance == 0 && residual_ == 0) iterations_ = problem_.most_iterations;
      if (!is_well() || residual_ <= problem_.tolerance ||
          iterations_ >= problem_.most_iterations) {
        break;
      }
      // Rounding sets a floor, and a tolerance below it would take every iteration allowed.
      if (problem_.tolerance > 0 && has_converged_ &&
          residual_ > 0.9 * std::exchange(before, residual_))
        break;
      co_yield Group(Cycle());
    }
  }

  void NoteResidual(double residual) {
    residual_ = residual;
    has_converged_ = has_converged_ || residual_ <= problem_.tolerance;
    if (!std::isfinite(residual_) && is_well()) {
      failure_ = absl::FailedPreconditionError(
          absl::StrFormat("the residual is not finite at iteration %d", iterations_));
    }
    machine_.Announce("solver.iterations", Scalar::Integer(iterations_));
    machine_.Announce("solver.relative_residual", Scalar::Real(residual_));
  }

  TaskStream Cycle() {
    const bool is_cg = problem_.method == Method::kCg;
    const int64_t first = iterations_;
    state_ = {};
    state_[kRho] = sum(is_cg ? 1 : 0);
    state_[kIterations] = static_cast<double>(iterations_);
    state_[kResidualNorm] = residual_;
    state_[kScale] = scale_;
    state_[kNormOfB] = b_norm_;
    state_[kLeastNorm] = std::max(problem_.tolerance, epsilon_ * epsilon_);
    state_[kMostIterations] = static_cast<double>(problem_.most_iterations);

    while (is_well() && state_[kEnded] == 0) {
      if (!blocks_.CanSteer()) {
        numbers_ = nullptr;
      } else if (numbers_ == nullptr) {
        numbers_ = Buffer::Scratch("numbers", problem_.b.type(), kNumbers, 1);
        device_state_ = Buffer::Scratch("state", scheduler::ElementType::kF64, kFields, 1);
        scheduler::Call store = Store(Tile::Of(*device_state_), {state_.begin(), state_.end()});
        co_yield std::move(store);
      }
      const int64_t count = numbers_ ? std::min(kBatch, problem_.most_iterations - iterations_) : 1;
      for (int64_t i = 0; i < count; ++i) {
        // GCC 12 miscompiles a conditional inside co_yield.
        TaskStream iteration = is_cg ? ConjugateGradients() : Bicgstab();
        co_yield Group(std::move(iteration));
      }
      if (numbers_) co_yield ReadState();
      if (!is_well()) break;

      const int64_t before = std::exchange(iterations_, static_cast<int64_t>(state_[kIterations]));
      NoteResidual(state_[kResidualNorm]);
      NoteBreakdown(iterations_ == first);
      if (is_well() && PassesPlacement(before, iterations_)) blocks_.Place();
    }
    numbers_ = nullptr;
  }

  TaskStream ConjugateGradients() {
    co_yield Group(Product(kP, kQ, kP));
    co_yield Group(Step(kResidual));   // r −= α q
    co_yield Group(Step(kDirection));  // x += α p, p = z + β p
  }

  // Preconditioned on the right, so that r is the system's own residual. A breakdown ends the
  // cycle, and the next has another shadow.
  TaskStream Bicgstab() {
    co_yield Group(Product(kY, kQ, kShadow));
    co_yield Group(Step(kHalfStep));  // r −= α q, x += α y
    co_yield Group(Product(kY, kT, kR));
    co_yield Group(Step(kFullStep));  // r −= ω t, x += ω y
    co_yield Group(Step(kSearch));    // p = r + β (p − ω q)
  }

  std::optional<Tile> numbers() const {
    return numbers_ ? std::optional(Tile::Of(*numbers_)) : std::nullopt;
  }

  TaskStream Product(Vector in, Vector out, Vector against) {
    if (!is_well() || state_[kEnded] != 0) co_return;
    co_yield Group(blocks_.Multiply(*v_[in], *v_[out], v_[against], numbers()));
  }

  // Steers by the latest sums, and updates the vectors.
  TaskStream Step(sparse::Update which) {
    if (!is_well() || state_[kEnded] != 0) co_return;
    if (numbers_) {
      co_yield blocks_.Steer(which, Tile::Of(*device_state_), Tile::Of(*numbers_));
    } else {
      co_yield blocks_.Total();
      Advance(which, blocks_.sums(), state_);
      if (!is_well() || state_[kSkips] != 0) co_return;
    }
    co_yield Group(blocks_.Apply(which, &v_, state_[kNumberA], state_[kNumberB], numbers()));
  }

  scheduler::Call ReadState() {
    const Tile tile = Tile::Of(*device_state_);
    return Inspect(tile, [this, tile](const absl::StatusOr<std::byte*>& address) {
      if (address.ok()) {
        std::memcpy(state_.data(), *address, sizeof state_);
      } else {
        failed_state_ = tile;
      }
    });
  }

  void NoteBreakdown(bool is_at_start) {
    const auto cause = static_cast<Breakdown>(static_cast<int>(state_[kBreakdown]));
    if (cause == kIndefinite || cause == kBadDiagonal) {
      failure_.Update(absl::FailedPreconditionError(absl::StrFormat(
          "the matrix is not positive definite: %s at iteration %d",
          cause == kIndefinite ? "p'Ap is not above 0" : "its diagonal is not positive, as shows",
          iterations_ + 1)));
    } else if (cause == kNoStep && is_at_start) {
      failure_.Update(absl::FailedPreconditionError(
          absl::StrFormat("BiCGStab broke down at iteration %d", iterations_ + 1)));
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
  State state_ = {};
  // While an accelerator steers, `state_` is as it was before the batch.
  std::shared_ptr<Buffer> device_state_;
  std::shared_ptr<Buffer> numbers_;
  std::optional<Tile> failed_state_;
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
