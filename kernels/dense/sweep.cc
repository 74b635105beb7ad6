#include "kernels/dense/sweep.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/dense/core_sweep.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Outline;

// So that an accelerator works on the columns that it has while the next are uploaded. Updates stay
// single, so that every step finds its columns in the same replicas.
TaskStream LookLeft(const Steps* steps) {
  for (int64_t j = 0; j < steps->count(); ++j) {
    // The devices go on with the panel after the one that is watched.
    if (steps->is_watched() && j >= 2) co_yield steps->Watch(j - 2);
    if (steps->has_failed()) co_return;
    for (int64_t k = 0; k < std::min(j, steps->panels()); ++k)
      co_yield WithPriority(j == k + 1 ? kFeedsPanel : 0, steps->Update(k, j, 1));
    if (j < steps->panels()) co_yield WithPriority(kPanel, steps->Panel(j));
  }
}

Outline::Stage FirstStageLookingLeft(const Steps& steps) {
  Outline::Stage stage{.batches = {{steps.Panel(0), 1, 1}}};
  const int64_t left = steps.count() - 1;
  if (left == 0) return stage;
  stage.shared_bytes = static_cast<double>(steps.PanelOf(0).bytes());
  stage.batches.emplace_back(steps.Update(0, 1, 1), 1, 1);
  if (left == 1) return stage;
  // From the middle, since Cholesky's updates shrink towards the right.
  const int64_t j = 2 + std::max<int64_t>(left - 3, 0) / 2;
  const auto columns = static_cast<double>(steps.Start(j + 1) - steps.Start(j));
  stage.batches.emplace_back(steps.Update(0, j, 1),
                             static_cast<double>(steps.a().cols() - steps.Start(2)) / columns, 0);
  return stage;
}

}  // namespace

TaskStream Sweep(const Steps* steps, Machine machine) {
  return IsOnCores(machine) ? SweepOnCores(steps, machine) : LookLeft(steps);
}

Outline OutlineOfSteps(const Tile& a, int64_t edge,
                       absl::FunctionRef<Outline::Stage(const Tile&)> sample) {
  constexpr int64_t kSamples = 8;
  const int64_t n = std::min(a.rows(), a.cols());
  const auto bytes = static_cast<double>(a.bytes());
  Outline outline{.bytes_in = bytes, .bytes_out = bytes};
  const bool has_few = n <= kSamples * edge;
  for (int64_t i = 0; i < kSamples && i * edge < n; ++i) {
    const int64_t done = has_few ? i * edge : (2 * i + 1) * n / (2 * kSamples) - edge / 2;
    outline.stages.push_back(sample({a.buffer, {0, 0, a.rows() - done, a.cols() - done}}));
    outline.stages.back().times = has_few ? 1 : static_cast<double>(n) / (kSamples * edge);
  }
  return outline;
}

scheduler::Plan PlanSweep(const std::string& name, const Tile& a, int64_t edge,
                          const Machine& machine,
                          absl::FunctionRef<std::unique_ptr<Steps>(const Tile&, int64_t)> make) {
  const std::string size = a.rows() == a.cols() ? absl::StrCat("order ", a.cols())
                                                : absl::StrCat(a.rows(), " x ", a.cols());
  const auto is_unsuited = [&](int64_t tile) { return edge == 0 && !SuitsCores(a, tile); };
  const auto outline = [&](int64_t tile, const Machine& narrowed) -> std::optional<Outline> {
    const bool on_cores = IsOnCores(narrowed);
    if (on_cores && is_unsuited(tile)) return std::nullopt;
    Outline steps = OutlineOfSteps(a, tile, [&](const Tile& rest) {
      return on_cores ? FirstStageOnCores(*make(rest, tile), narrowed)
                      : FirstStageLookingLeft(*make(rest, tile));
    });
    if (on_cores) steps.opening = OpeningOnCores(*make(a, tile), narrowed);
    return steps;
  };
  std::vector<int64_t> tiles = EdgesFor(a.cols(), edge);
  if (IsOnCores(machine) && std::has_single_bit(machine.usable)) std::erase_if(tiles, is_unsuited);
  return ChoosePlan(machine, absl::StrCat(name, " of ", size), tiles, outline);
}

}  // namespace hetd::dense
