#include "kernels/sparse/krylov.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace hetd::sparse {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::Group;
using scheduler::TaskStream;

constexpr uint64_t kFirstRebalance = 4, kUsualRebalance = 256;
// The iterations that are queued at once on an accelerator that steers. The host waits about three
// times for each batch, and the tasks that follow the last iteration cost a launch each.
constexpr int64_t kBatch = 48;
// For an operator or a preconditioner that cannot be told to do nothing after the last.
constexpr int64_t kShortBatch = 4;

// Whether the rows are placed anew somewhere after `before` iterations, up to `after`.
bool IsTimeToRebalance(uint64_t before, uint64_t after) {
  return after >= kFirstRebalance && (std::bit_width(before) != std::bit_width(after) ||
                                      before / kUsualRebalance != after / kUsualRebalance);
}

}  // namespace

const Breakdown* Krylov::breakdown() const {
  const auto code = static_cast<size_t>(state_[kBreakdown]);
  return code != 0 ? &setup_.method.breakdowns[code - 1] : nullptr;
}

const FusedMethod::Part& Krylov::Iteration(int64_t number) const {
  return setup_.method.iterations[number % setup_.method.iterations.size()];
}

scheduler::Tile Krylov::VectorAt(int place) const {
  return place == Recording::kSolution ? setup_.x : setup_.work.Cols(place - 1, 1);
}

TaskStream Krylov::Start(double scale) {
  state_ = setup_.method.state;
  state_[kReduction] = 1;
  state_[kScale] = scale;
  return Run(&setup_.method.start);
}

TaskStream Krylov::Continue(double min_reduction, int64_t max_iterations) {
  state_[kMaxIterations] = static_cast<double>(max_iterations);
  state_[kMinReduction] = min_reduction;
  state_[kEnded] = state_[kSkips] = 0;
  const prepared::HostSteps& steps = setup_.space.steps();
  while (steps.ok() && state_[kEnded] == 0) {
    const int64_t before = iterations();
    const std::optional<int> device = setup_.space.SteeringDevice();
    if (device && state_.size() <= kMaxDeviceState) {
      co_yield Group(IterateOnDevice(*device));
    } else {
      on_device_.reset();
      co_yield Group(Run(&Iteration(before)));
    }
    if (!steps.ok()) break;
    if (setup_.on_progress) setup_.on_progress(*this);
    if (IsTimeToRebalance(before, iterations())) setup_.a.Rebalance();
  }
  on_device_.reset();
}

TaskStream Krylov::End() {
  if (iterations() == 0) co_return;
  state_[kEnded] = state_[kSkips] = 0;
  co_yield Group(Run(&setup_.method.endings[(iterations() - 1) % setup_.method.endings.size()]));
}

// Queues a batch of iterations, and waits for the state that they leave.
TaskStream Krylov::IterateOnDevice(int device) {
  if (!on_device_) {
    on_device_.emplace();
    on_device_->state =
        Buffer::Scratch("state", scheduler::ElementType::kF64, std::ssize(state_), 1);
    on_device_->numbers = Buffer::Scratch("numbers", setup_.space.type(), setup_.method.numbers, 1);
    Call store = Store(Tile::Of(*on_device_->state), state_);
    co_yield std::move(store);
  }
  on_device_->device = device;
  const bool can_skip = setup_.a.can_fuse() && !std::holds_alternative<LinearMap*>(setup_.m);
  const auto count = static_cast<int64_t>(std::min<double>(
      state_[kMaxIterations] - state_[kIterations], can_skip ? kBatch : kShortBatch));
  for (int64_t i = 0; i < count; ++i) co_yield Group(Run(&Iteration(iterations() + i)));
  Call read = setup_.space.steps().Read(Tile::Of(*on_device_->state), [this](const std::byte* at) {
    std::memcpy(state_.data(), at, state_.size() * sizeof(double));
  });
  co_yield std::move(read);
}

TaskStream Krylov::Run(const FusedMethod::Part* part) {
  VectorSpace& space = setup_.space;
  // Until its first numbers are computed, an iteration has only the flag that the last one left.
  Field flag = kEnded;
  for (const FusedMethod::Step& step : *part) {
    if (!space.steps().ok() || state_[flag] != 0) break;
    if (const auto* pass = std::get_if<FusedMethod::PassStep>(&step)) {
      co_yield Group(Run(*pass, flag));
    } else if (const auto* map = std::get_if<FusedMethod::MapStep>(&step)) {
      co_yield Group(Run(*map, flag));
    } else if (on_device_) {
      Call call = SteeringTask(std::get<ScalarStep>(step), space.partial_sums(),
                               Tile::Of(*on_device_->state), Tile::Of(*on_device_->numbers));
      call.order.preferred = scheduler::Only(on_device_->device);
      co_yield std::move(call);
      flag = kSkips;
    } else {
      if (std::get<ScalarStep>(step).takes_sums) co_yield space.Total();
      Advance(std::get<ScalarStep>(step), space.sums(), state_.data());
      flag = kSkips;
    }
  }
}

TaskStream Krylov::Run(const FusedMethod::PassStep& step, Field flag) {
  Pass pass = step.pass;
  std::optional<Tile> numbers;
  if (on_device_) {
    numbers = Tile::Of(*on_device_->numbers);
    pass.skip_at = flag;
  } else {
    for (Pass::Update& update : pass.updates) {
      if (update.factor_at >= 0) update.factor = state_[std::exchange(update.factor_at, -1)];
    }
  }
  operands_.clear();
  for (const auto& [vector, access] : step.vectors) operands_.push_back({VectorAt(vector), access});
  return setup_.space.Run(pass, operands_, step.uses_diagonal ? DiagonalOf(setup_.m) : std::nullopt,
                          numbers);
}

TaskStream Krylov::Run(const FusedMethod::MapStep& step, Field flag) {
  const Tile in = VectorAt(step.in), out = VectorAt(step.out);
  if (step.map == Recording::MapKind::kPreconditioner)
    return std::get<LinearMap*>(setup_.m)->Apply(in, out);
  if (step.map == Recording::MapKind::kTurn) return setup_.turn->Apply(in, out);
  if (!setup_.a.can_fuse()) return setup_.a.Apply(in, out);
  FusedWork work;
  if (step.is_scaled) work.scales = DiagonalOf(setup_.m);
  if (step.against != Recording::kNone) work.against = VectorAt(step.against);
  if (step.has_sums) work.partial_sums = setup_.space.partial_sums();
  if (on_device_) work.steered = {Tile::Of(*on_device_->numbers), flag};
  return setup_.a.ApplyFused(in, out, work);
}

}  // namespace hetd::sparse
