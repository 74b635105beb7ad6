#include "scheduler/simulator/lower_bound.h"

#include <limits>

namespace hetd::simulator {

// Give each device any weight. The weighted sum of their busy times is at most the run's time by
// the sum of the weights, and each task adds at least its least weighted load to it. Peak rates as
// weights make that close.
void BoundFinder::Add(const scheduler::Call& call) {
  if (call.kernel == nullptr) return;
  const scheduler::Work work = WorkOf(call);
  scheduler::CostModel::Costs& costs = truth_.Of(*call.kernel);
  double fastest = std::numeric_limits<double>::infinity(), lightest = fastest, weights = 0;
  for (const int device : scheduler::Each(devices_)) {
    const scheduler::Rates& rates = truth_.rates(device);
    const double weight = work.is_f64 ? rates.f64_flops : rates.f32_flops;
    weights += weight;
    lightest = std::min(lightest, weight * truth_.Load(costs, work, device));
    fastest = std::min(fastest, truth_.Seconds(costs, work, device));
  }
  bound_.work += lightest / weights;

  const auto times = [this](const scheduler::Tile& tile) -> auto& {
    return written_at_.try_emplace(tile.buffer->weak_from_this(), tile.buffer->bounds(), 0.0)
        .first->second;
  };
  double start = 0;
  for (const auto& [tile, access] : call.operands) {
    if (!Reads(access)) continue;
    times(tile).Read(tile.rect, [&](const auto&, double time) { start = std::max(start, time); });
  }
  for (const auto& [tile, access] : call.operands) {
    if (Writes(access)) times(tile).Assign(tile.rect, start + fastest, [](double) {});
  }
  bound_.path = std::max(bound_.path, start + fastest);
}

}  // namespace hetd::simulator
