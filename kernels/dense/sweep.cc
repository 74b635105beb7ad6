#include "kernels/dense/sweep.h"

#include <array>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;
using scheduler::Machine;
using scheduler::Outline;

// How many block columns one update takes, when `left` lie beyond the panel. Each update reads the
// whole panel, so they are as wide as still leaves each core a few.
int64_t UpdateWidth(int64_t left, const Machine& machine) {
  constexpr int64_t kUpdatesEach = 2;
  int64_t width = 1;
  while (2 * width * kUpdatesEach * machine.cores <= left) width *= 2;
  return width;
}

// Where panels lie packed for their updates. A panel takes the place of an earlier one once that
// one's updates have ended, which also bounds the look-ahead.
class PackedPanels {
 public:
  // Nothing if packing ahead would not pay. A matrix stored by rows has its panel on the right.
  std::optional<Tile> Take(const Steps& steps, int64_t k, const Tile& below) {
    constexpr int64_t kLeastUpdates = 3, kLeastElements = 1 << 15;
    if (below.transposed || steps.count() - k - 1 < kLeastUpdates ||
        below.rect.size() < kLeastElements)
      return std::nullopt;
    const int64_t size = cpu::PackedElements(below.type(), below.rows(), below.cols());
    std::shared_ptr<Buffer>& buffer = buffers_[k % buffers_.size()];
    if (buffer == nullptr) {
      buffer = Buffer::Over("packed panel", {below.type(), size, 1, size},
                            cpu::AllocateHuge(size * SizeOf(below.type())), Buffer::Kind::kScratch);
    }
    return Tile::Of(*buffer).Rows(0, size);
  }

 private:
  std::array<std::shared_ptr<Buffer>, 3> buffers_;
};

Call UpdateInTurn(const Steps& steps, int64_t k, int64_t j, int64_t width,
                  const std::optional<Tile>& packed = std::nullopt) {
  Call call = WithPriority(j == k + 1 ? kFeedsPanel : 0, steps.Update(k, j, width));
  if (packed) call.operands.push_back({*packed, scheduler::Access::kRead});
  return call;
}

// So that an accelerator works on the columns that it has while the next are uploaded. Updates stay
// single, so that every step finds its columns in the same replicas.
TaskStream LookLeft(const Steps* steps) {
  for (int64_t j = 0; j < steps->count(); ++j) {
    for (int64_t k = 0; k < std::min(j, steps->panels()); ++k)
      co_yield UpdateInTurn(*steps, k, j, 1);
    if (j < steps->panels()) co_yield WithPriority(kPanel, steps->Panel(j));
  }
}

TaskStream LookRight(const Steps* steps, Machine machine) {
  PackedPanels room;
  const int64_t count = steps->count();
  for (int64_t k = 0; k < steps->panels(); ++k) {
    co_yield WithPriority(kPanel, steps->Panel(k));
    const Tile panel = steps->PanelOf(k);
    const Tile below = panel.Rows(panel.cols(), panel.rows() - panel.cols());
    const std::optional<Tile> packed = room.Take(*steps, k, below);
    if (packed) co_yield WithPriority(kPanel, Pack(below, *packed));
    // Groups end on multiples of their width, so each waits for one group of the step before.
    const int64_t group = UpdateWidth(count - k - 1, machine);
    for (int64_t j = k + 1, width = 1; j < count; j += width, width = group - j % group) {
      co_yield UpdateInTurn(*steps, k, j, width, packed);
    }
  }
}

Outline::Stage FirstStage(const Steps& steps, const Machine& machine) {
  Outline::Stage stage{.batches = {{steps.Panel(0), 1, 1}}};
  const int64_t left = steps.count() - 1;
  if (left == 0) return stage;
  stage.shared_bytes = static_cast<double>(steps.PanelOf(0).bytes());
  stage.batches.emplace_back(steps.Update(0, 1, 1), 1, 1);
  if (left == 1) return stage;
  const int64_t width = machine.accelerators > 0 ? 1 : UpdateWidth(left, machine);
  // From the middle, since Cholesky's updates shrink towards the right.
  const int64_t j = 2 + std::max<int64_t>(left - 2 - width, 0) / 2;
  const auto columns = static_cast<double>(steps.Start(j + width) - steps.Start(j));
  stage.batches.emplace_back(steps.Update(0, j, width),
                             static_cast<double>(steps.a().cols() - steps.Start(2)) / columns, 0);
  return stage;
}

}  // namespace

TaskStream Sweep(const Steps* steps, Machine machine) {
  return machine.accelerators > 0 ? LookLeft(steps) : LookRight(steps, machine);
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
  return ChoosePlan(machine, absl::StrCat(name, " of ", size), EdgesFor(a.cols(), edge),
                    [&](int64_t tile, const Machine& narrowed) {
                      return OutlineOfSteps(a, tile, [&](const Tile& rest) {
                        return FirstStage(*make(rest, tile), narrowed);
                      });
                    });
}

}  // namespace hetd::dense
