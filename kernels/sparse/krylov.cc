#include "kernels/sparse/krylov.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace hetd::sparse {
namespace {

using scheduler::Buffer;
using scheduler::Group;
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

}  // namespace

Krylov::Krylov(Method method, Blocks& blocks, const Blocks::Vectors& vectors,
               std::function<void(const Krylov&)> on_progress)
    : method_(method), blocks_(blocks), v_(vectors), on_progress_(std::move(on_progress)) {}

TaskStream Krylov::Start(double scale, int64_t most_iterations) {
  const Update start = method_ == Method::kCg ? kStartCg : kStartBicgstab;
  co_yield Group(blocks_.Apply(start, &v_, scale, 0));
  co_yield blocks_.Total();
  state_ = {};
  state_[kRho] = blocks_.sums()[1];
  state_[kResidualNorm] = 1;
  state_[kScale] = scale;
  state_[kFirstNorm] = std::sqrt(blocks_.sums()[0]);
  state_[kMaxIterations] = static_cast<double>(most_iterations);
}

TaskStream Krylov::Continue(double least) {
  state_[kMinNorm] = least;
  state_[kEnded] = state_[kSkips] = 0;
  while (is_running()) {
    if (!blocks_.CanSteer()) {
      numbers_ = nullptr;
    } else if (numbers_ == nullptr) {
      numbers_ = Buffer::Scratch("numbers", v_[kR]->type(), kNumbers, 1);
      device_state_ = Buffer::Scratch("state", scheduler::ElementType::kF64, kFields, 1);
      scheduler::Call store = Store(Tile::Of(*device_state_), {state_.begin(), state_.end()});
      co_yield std::move(store);
    }
    const int64_t before = iterations();
    const int64_t left =
        static_cast<int64_t>(std::min<double>(state_[kMaxIterations] - before, kBatch));
    for (int64_t i = 0; i < (numbers_ ? left : 1); ++i) {
      // GCC 12 miscompiles a conditional inside co_yield.
      TaskStream iteration = method_ == Method::kCg ? ConjugateGradients() : Bicgstab();
      co_yield Group(std::move(iteration));
    }
    if (numbers_) {
      scheduler::Call read = blocks_.Read(Tile::Of(*device_state_), [this](const std::byte* bytes) {
        std::memcpy(state_.data(), bytes, sizeof state_);
      });
      co_yield std::move(read);
    }
    if (blocks_.failed()) break;
    if (on_progress_) on_progress_(*this);
    if (PassesPlacement(before, iterations())) blocks_.Place();
  }
  numbers_ = nullptr;
}

TaskStream Krylov::ConjugateGradients() {
  co_yield Group(Multiply(kP, kQ, kP));
  co_yield Group(Step(kResidual));   // r −= α q
  co_yield Group(Step(kDirection));  // x += α p, p = z + β p
}

// Preconditioned on the left, so that with Jacobi the iterates do not depend on the rows' scales.
TaskStream Krylov::Bicgstab() {
  co_yield Group(Multiply(kP, kQ, kShadow));
  co_yield Group(Step(kHalfStep));  // x += α p, r −= α q
  co_yield Group(Multiply(kR, kT, kR));
  co_yield Group(Step(kFullStep));  // x += ω r, r −= ω t
  co_yield Group(Step(kSearch));    // p = r + β (p − ω q)
}

std::optional<Tile> Krylov::numbers() const {
  return numbers_ ? std::optional(Tile::Of(*numbers_)) : std::nullopt;
}

TaskStream Krylov::Multiply(Vector in, Vector out, Vector against) {
  if (!is_running()) co_return;
  Blocks::Factors factors{kPlain, *v_[in], *v_[out], v_[against]};
  if (method_ == Method::kBicgstab && v_[kD]) {
    factors.kind = kScaled;
    factors.scales = v_[kD];
  }
  co_yield Group(blocks_.Multiply(factors, numbers()));
}

// Steers by the latest sums, and updates the vectors.
TaskStream Krylov::Step(Update which) {
  if (!is_running()) co_return;
  if (numbers_) {
    co_yield blocks_.Steer(which, Tile::Of(*device_state_), Tile::Of(*numbers_));
  } else {
    co_yield blocks_.Total();
    Advance(which, blocks_.sums(), state_);
    if (blocks_.failed() || state_[kSkips] != 0) co_return;
  }
  co_yield Group(blocks_.Apply(which, &v_, state_[kNumberA], state_[kNumberB], numbers()));
}

}  // namespace hetd::sparse
