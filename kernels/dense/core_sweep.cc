#include "kernels/dense/core_sweep.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/panel_task.h"
#include "scheduler/memory/page_homes.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;
using scheduler::Outline;
using scheduler::Work;

// Each core gets at least so many of a step's updates, so that steps can overlap.
constexpr int64_t kUpdatesEach = 2;
constexpr int64_t kMinBlockFlops = 4'000'000;
// A panel should take at most this part of a step's time, since its gang gathers only as the
// running updates end.
constexpr double kPanelShare = 0.8;
constexpr double kWakingSeconds = 5e-5;  // For each doubling of a gang.
constexpr double kMinGain = 1.02;        // That a larger gang must promise.
// The critical path runs from panel to panel, or through updates, so a step waits for only part of
// each. These are fitted to simulations.
constexpr double kPanelOnPath = 0.6;
constexpr double kUpdateOnPath = 0.3;

// The size of the updates by one panel.
struct Blocking {
  int64_t width = 1;  // In block columns.
  int64_t height = 0;
};

// Updates are as large as still leaves each core a few. A block packs its right operand and only
// streams its left one, so rows are cut only when single block columns are too few.
Blocking BlockingOf(const Steps& steps, int64_t k, const Machine& machine) {
  const int64_t edge = steps.PanelOf(k).cols(), left = steps.count() - k - 1;
  const int64_t rows = steps.a().rows() - steps.Start(k + 1), tasks = kUpdatesEach * machine.cores;
  const std::vector<int>& nodes = machine.model->info(machine.model->host()).worker_nodes;
  int64_t widest = left / tasks;
  // A wider update would lie on several NUMA nodes.
  if (!nodes.empty() && nodes.front() != nodes.back()) {
    widest = std::min(widest, scheduler::kStripeColumns / edge);
  }
  // A triangle's blocks are fewer than they seem, so its count is rounded up.
  const int64_t wanted =
      steps.form() == Steps::Form::kTriangle ? CeilDiv(tasks, left) : (tasks + left / 2) / left;
  const int64_t least = std::max(edge, kMinBlockFlops / (2 * edge * edge));
  return {static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(widest, 1))),
          CeilDiv(rows, std::max<int64_t>(std::min(wanted, rows / least), 1))};
}

// BlockUpdate::cuts for block columns from j on. They fall between the packed panel's slivers.
std::vector<int64_t> CutRows(const Steps& steps, int64_t k, int64_t j, int64_t width,
                             int64_t height) {
  const int64_t origin = steps.Start(k + 1), end = steps.a().rows();
  const bool is_triangle = steps.form() == Steps::Form::kTriangle;
  std::vector<int64_t> cuts = {is_triangle ? steps.Start(j) : origin};
  const int64_t rows = end - cuts.front();
  if (rows > height) {
    const int64_t each = std::max(CeilDiv(rows, CeilDiv(rows, height)),
                                  is_triangle ? steps.Start(j + width) - steps.Start(j) : 0);
    // What would be left for a last, thin block joins the one before.
    while (cuts.back() + each + each / 4 + cpu::kSliverMultiple < end) {
      cuts.push_back(origin + RoundUp(cuts.back() + each - origin, cpu::kSliverMultiple));
    }
  }
  cuts.push_back(end);
  return cuts;
}

Tile Below(const Steps& steps, int64_t k) {
  const Tile panel = steps.PanelOf(k);
  return panel.Rows(panel.cols(), panel.rows() - panel.cols());
}

// The elements of panel k's packed copy, or 0 if packing ahead would not pay. A matrix stored by
// rows has its panel on the right.
int64_t PackedSize(const Steps& steps, int64_t k) {
  constexpr int64_t kMinUpdates = 3, kMinElements = 1 << 15;
  const Tile below = Below(steps, k);
  const bool pays = !below.transposed && steps.count() - k - 1 >= kMinUpdates &&
                    below.rect.size() >= kMinElements;
  return pays ? cpu::PackedElements(below.type(), below.rows(), below.cols(), steps.rounding()) : 0;
}

// Where panels lie packed, and where reflections keep their sums. For the planner it has only
// shapes.
class Workspace {
 public:
  enum class Use : uint8_t { kRun, kPlan };
  Workspace(const Steps& steps, Use use) : steps_(steps), use_(use) {}

  // A panel takes the place of an earlier one once that one's updates have ended, which also bounds
  // the look-ahead.
  std::optional<Tile> Packed(int64_t k) {
    const int64_t size = PackedSize(steps_, k);
    if (size == 0) return std::nullopt;
    if (use_ == Use::kPlan) return Tile{steps_.a().buffer, {0, 0, size, 1}};
    const ElementType type = steps_.a().type();
    std::shared_ptr<Buffer>& buffer = panels_[k % panels_.size()];
    if (buffer == nullptr) {
      buffer = Buffer::Over("packed panel", {type, size, 1, size},
                            cpu::AllocateHuge(size * SizeOf(type)), Buffer::Kind::kScratch);
    }
    return Tile::Of(*buffer).Rows(0, size);
  }

  // Each column of the matrix has its own, counted from the right so that a taller buffer can be a
  // narrower one.
  Tile Sums(const BlockUpdate& u) {
    const Tile top = steps_.Top(u.k, u.j, u.width);
    const int64_t rows = u.blocks() * top.rows(), cols = steps_.a().cols();
    if (use_ == Use::kPlan) return {top.buffer, {0, 0, rows, top.cols()}};
    if (sums_ == nullptr || sums_->bounds().rows < rows) {
      sums_ = Buffer::Scratch("sums", top.type(), rows + rows / 2, cols - steps_.Start(u.k + 1));
    }
    return Tile::Of(*sums_).Block(0, cols - steps_.Start(u.j + u.width), rows, top.cols());
  }

 private:
  const Steps& steps_;
  const Use use_;
  std::array<std::shared_ptr<Buffer>, 3> panels_;
  std::shared_ptr<Buffer> sums_;
};

// The gang that ends a step soonest, while the other cores do `others`: seconds of one core.
int GangFor(const Work& panel, double others, const Machine& machine) {
  const scheduler::Rates& rates = machine.model->rates(machine.model->host());
  int best = 1;
  double least = HUGE_VAL;
  for (int cores = 1;; cores = std::min(cores + std::max(cores / 3, 1), machine.cores)) {
    const double seconds =
        GangSeconds(panel, rates, 1.0 / machine.cores, cores) + kWakingSeconds * std::log2(cores);
    const double step = std::max(seconds / kPanelShare, (others + cores * seconds) / machine.cores);
    if (step * kMinGain < least) {
      least = step;
      best = cores;
    }
    if (cores == machine.cores) return best;
  }
}

// Panel k, with the update that it waits for, which overlaps the rest of the step before.
Call CriticalStep(const Steps& steps, int64_t k, Workspace& room, const Machine& machine) {
  PanelCalls calls{.factor = steps.Panel(k)};
  if (k > 0) calls.update = WithPacked(room.Packed(k - 1), steps.Update(k - 1, k, 1));
  if (const auto packed = room.Packed(k))
    calls.pack = Pack(Below(steps, k), *packed, static_cast<int64_t>(steps.rounding()));
  Call task = PanelTask(calls, 1);
  if (machine.cores > 1) {
    double others = 0;
    if (k > 0 && k + 1 < steps.count()) {
      const Work rest = WorkOf(steps.Update(k - 1, k + 1, steps.count() - k - 1));
      others =
          GangSeconds(rest, machine.model->rates(machine.model->host()), 1.0 / machine.cores, 1);
    }
    task = PanelTask(calls, GangFor(WorkOf(task), others, machine));
  }
  return WithPriority(kPanel, std::move(task));
}

TaskStream UpdateColumns(const Steps* steps, Workspace* room, BlockUpdate u) {
  u.packed = room->Packed(u.k);
  if (u.blocks() == 1) {
    return scheduler::StreamOf(WithPacked(u.packed, steps->Update(u.k, u.j, u.width)));
  }
  if (steps->form() == Steps::Form::kReflected) u.sums = room->Sums(u);
  return steps->UpdateInBlocks(u);
}

}  // namespace

// Weighing an edge takes some tens of microseconds, so a small factorisation is left with one.
bool SuitsCores(const Tile& a, int64_t edge) {
  // Below the first, a task's fixed costs rule. A core's products gain nothing beyond the second,
  // and a gang would share a panel's square top badly.
  constexpr int64_t kNarrowest = 64, kWidest = 512;
  constexpr int64_t kMaxPanels = 160, kMinPanels = 10;
  return edge >= std::clamp(a.cols() / kMaxPanels, kNarrowest, kWidest) &&
         edge <= std::clamp(std::max(a.rows(), a.cols()) / kMinPanels, kNarrowest, kWidest);
}

TaskStream SweepOnCores(const Steps* steps, Machine machine) {
  Workspace room(*steps, Workspace::Use::kRun);
  co_yield CriticalStep(*steps, 0, room, machine);
  for (int64_t k = 0; k < steps->panels() && k + 1 < steps->count(); ++k) {
    // The next panel needs this one anyway, and the cores have the updates of the step before.
    if (steps->is_watched()) co_yield steps->Watch(k);
    if (steps->has_failed()) co_return;
    int64_t j = k + 1;
    if (j < steps->panels()) co_yield CriticalStep(*steps, j++, room, machine);
    // Groups end on multiples of their width, so each waits for one group of the step before.
    const Blocking blocking = BlockingOf(*steps, k, machine);
    for (int64_t width = 0; j < steps->count(); j += width) {
      width = blocking.width - j % blocking.width;
      const std::vector<int64_t> cuts = CutRows(*steps, k, j, width, blocking.height);
      const BlockUpdate update{k, j, width, cuts};
      const scheduler::Order order{.priority = j == k + 2 ? kFeedsPanel : 0};
      co_yield scheduler::Group(UpdateColumns(steps, &room, update), order);
    }
  }
}

Outline::Batch OpeningOnCores(const Steps& steps, const Machine& machine) {
  Workspace room(steps, Workspace::Use::kPlan);
  return {CriticalStep(steps, 0, room, machine), 1, 1};
}

Outline::Stage FirstStageOnCores(const Steps& steps, const Machine& machine) {
  Outline::Stage stage{};
  Workspace room(steps, Workspace::Use::kPlan);
  const int64_t first = steps.panels() > 1 ? 2 : 1;
  if (first == 2)
    stage.batches.emplace_back(CriticalStep(steps, 1, room, machine), 1, kPanelOnPath);
  if (first >= steps.count()) return stage;

  // From the middle, since a triangle's updates shrink towards the right.
  const auto [width, height] = BlockingOf(steps, 0, machine);
  const int64_t j = first + std::max<int64_t>(steps.count() - first - width, 0) / 2;
  const std::vector<int64_t> cuts = CutRows(steps, 0, j, width, height);
  TaskStream calls = UpdateColumns(&steps, &room, {0, j, width, cuts});
  // The first of each run of calls to one kernel stands for it.
  const size_t updates = stage.batches.size();
  double sampled = 0;
  while (const Call* call = calls.Next().call) {
    if (stage.batches.empty() || stage.batches.back().kernel != call->kernel) {
      stage.batches.emplace_back(*call, 0, kUpdateOnPath);
    }
    const double flops = WorkOf(*call).flops;
    stage.batches.back().count += flops / stage.batches.back().work.flops;
    sampled += flops;
  }
  const double groups = WorkOf(steps.Update(0, first, steps.count() - first)).flops / sampled;
  for (size_t i = updates; i < stage.batches.size(); ++i) stage.batches[i].count *= groups;
  return stage;
}

}  // namespace hetd::dense
